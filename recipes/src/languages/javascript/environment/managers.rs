//! The package manager that a project's lock file needs.

use crate::base::tree::{FileTree, below};
use crate::languages::javascript::manifests::{PNPM_WORKSPACE, Workspace};
use crate::pattern;

pub const NPM_LOCK: &str = "package-lock.json";
pub const LOCKS: [&str; 4] = [NPM_LOCK, "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"];

pub struct Manager {
    pub lock: &'static str,
    /// As `modules.py` takes it.
    pub words: String,
    pub least_node: u32,
}

impl Manager {
    pub fn npm() -> Self {
        Self { lock: NPM_LOCK, words: "npm".into(), least_node: 0 }
    }

    /// `None` if the project has no lock file that one of them reads.
    pub fn of(tree: &FileTree, workspace: &Workspace) -> Option<Self> {
        let top = &workspace.top;
        let declared = pattern!(r"^(\w+)@((\d+)\.\d+\.\d+)")
            .captures(top.json["packageManager"].as_str().unwrap_or(""));
        let mut locks = LOCKS.into_iter().filter(|name| tree.get(&top.path(name)).is_some());
        let lock = locks
            .clone()
            .find(|lock| declared.as_ref().is_some_and(|own| lock.starts_with(&own[1])))
            .or(locks.next())?;
        let declared = declared.as_ref().filter(|own| lock.starts_with(&own[1]));
        let declared =
            declared.and_then(|own| Some((own[3].parse::<u32>().ok()?, own[2].to_owned())));
        let text = tree.text(&top.path(lock))?;
        let (words, least_node) = match lock {
            "pnpm-lock.yaml" => {
                // Only from release 10 may that file hold settings alone.
                let has_settings = tree
                    .text(&top.path(PNPM_WORKSPACE))
                    .is_some_and(|own| !own.contains("packages:"));
                let (package, least_node) =
                    pnpm(&text, declared.or(has_settings.then(|| (10, "10.18.3".into()))));
                let aside = workspace
                    .members
                    .iter()
                    .filter(|own| workspace.main_members().all(|main| main.folder != own.folder));
                let folders = aside
                    .filter_map(|own| below(&top.folder, &own.folder))
                    .filter(|own| !own.contains(' '));
                (
                    folders.fold(package, |words, folder| format!("{words} --filter=!./{folder}")),
                    least_node,
                )
            }
            "yarn.lock" => {
                yarn(&text, declared, &tree.text(&top.path(".yarnrc.yml")).unwrap_or_default())
            }
            // A later npm would first ask the registry for all that this format lacks.
            _ if pattern!(r#""lockfileVersion": *1\b"#).is_match(&text) => {
                ("npm@6.14.18".into(), 0)
            }
            _ => ("npm".into(), 0),
        };
        Some(Self { lock, words, least_node })
    }
}

/// Of the older lines the last release is taken, since the first ones fail on later releases of Node.
fn pnpm(lock: &str, declared: Option<(u32, String)>) -> (String, u32) {
    let format = pattern!(r"lockfileVersion: '?(\d+\.?\d*)")
        .captures(lock)
        .and_then(|own| own[1].parse().ok())
        .unwrap_or(9.0);
    let (release, least_node) = match declared {
        Some((11.., release)) => (release, 22),
        Some((10, release)) => (release, 18),
        _ if format >= 9.0 => ("9.15.9".into(), 18),
        _ if format >= 6.0 => ("8.15.9".into(), 0),
        _ if format >= 5.4 => ("7.33.7".into(), 0),
        _ => ("6.35.1".into(), 0),
    };
    (format!("pnpm@{release}"), least_node)
}

/// A later Yarn's lock file holds the hashes of that very release's own patches.
fn yarn(lock: &str, declared: Option<(u32, String)>, settings: &str) -> (String, u32) {
    let Some(format) = pattern!(r"__metadata:\s+version: (\d+)").captures(lock) else {
        return ("yarn@1.22.22".into(), 0);
    };
    let named = pattern!(r"yarn-((\d+)\.\d+\.\d+)\.c?js")
        .captures(settings)
        .and_then(|own| Some((own[2].parse().ok()?, own[1].to_owned())));
    let (release, least_node) = match (declared.or(named), format[1].parse().unwrap_or(8)) {
        (Some((4.., release)), _) => (release, 18),
        (Some((3, release)), _) => (release, 0),
        (_, 7..) => ("4.9.4".into(), 18),
        (_, 5..) => ("3.8.7".into(), 0),
        _ => ("2.4.2".into(), 0),
    };
    (format!("@yarnpkg/cli-dist@{release}"), least_node)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn the_lock_file_and_the_manifest_choose_the_release() {
        let words = |manifest: &str, locks: &[(&str, &str)]| {
            let tree = tree_of(&[&[("package.json", manifest)], locks].concat());
            Manager::of(&tree, &Workspace::of(&tree, ".")).map(|own| own.words).unwrap_or_default()
        };
        let both = [(NPM_LOCK, "{}"), ("pnpm-lock.yaml", "lockfileVersion: '6.0'")];
        assert_eq!(words("{}", &both), "npm");
        assert_eq!(words(r#"{"packageManager": "pnpm@8.1.0"}"#, &both), "pnpm@8.15.9");
        assert_eq!(
            words(r#"{"packageManager": "pnpm@10.4.1+sha512.0; rm"}"#, &both),
            "pnpm@10.4.1"
        );
        assert_eq!(words("{}", &[("yarn.lock", "# yarn lockfile v1")]), "yarn@1.22.22");
        assert_eq!(
            words("{}", &[("yarn.lock", "__metadata:\n  version: 6")]),
            "@yarnpkg/cli-dist@3.8.7"
        );
        let settings = [("pnpm-lock.yaml", ""), (PNPM_WORKSPACE, "allowBuilds: {}")];
        assert_eq!(words("{}", &settings), "pnpm@10.18.3");
        assert_eq!(words("{}", &[("bun.lockb", "")]), "");
    }
}
