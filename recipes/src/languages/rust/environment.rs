//! The builds of a Cargo project: locking its dependencies, and their vendored, compiled layer.

use chrono::NaiveDate;
use toml::{Table, Value};

use super::layout::MANIFEST;
use crate::base::toml_file::Toml;
use crate::base::tree::{File, FileTree, ancestors, file_name, folder_of, join};
use crate::builds::compiler::{Release, versions_to_try};
use crate::builds::environment::{
    Environment, Origin, PINS_FILE, Resolution, Toolchain, Trees, quarter_of,
};
use crate::builds::plan::{BuildPlan, VENV};
use crate::builds::steps::{SKELETON, compiler_base, online, with_own_command, write_skeleton};
use crate::vocabulary::language::Language;
use crate::vocabulary::rules::Profile;

/// Rust keeps old code compiling, so 1.95 serves every commit that asks for nothing later.
const DEFAULT_MINOR: u32 = 95;
const LOCK: &str = "Cargo.lock";

/// The parts of a manifest that affect the dependencies.
const KEPT: [&str; 12] = [
    "dependencies",
    "dev-dependencies",
    "dev_dependencies",
    "build-dependencies",
    "build_dependencies",
    "target",
    "features",
    "workspace",
    "patch",
    "replace",
    "profile",
    "package",
];
const KEPT_OF_PACKAGE: [&str; 5] = ["name", "version", "edition", "resolver", "workspace"];

/// Replaces `cargo`, so that any user builds offline, from a copy of what the layer compiled. A
/// newer compiler's lints must not stop an older commit.
const WRAPPER: &str = r#"#!/bin/sh
state=${TASK_CARGO_STATE:-$HOME/.task-cargo}
[ -d "$state" ] || { cp -a /opt/venv/seed "$state.$$" && mv -T "$state.$$" "$state"; }
export CARGO_HOME="$state" CARGO_TARGET_DIR="$state/target" CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0
export RUSTFLAGS="--cap-lints=warn $RUSTFLAGS" RUSTDOCFLAGS="--cap-lints=warn $RUSTDOCFLAGS"
exec /opt/venv/cargo "$@"
"#;

pub struct RustToolchain;

impl Toolchain for RustToolchain {
    fn base(&self, image: &str) -> BuildPlan {
        // Bypasses rustup, which would obey a project's toolchain file and need a network.
        let link = format!(
            "tools=$(rustc --print sysroot)/bin && ln -s $tools/rustc $tools/rustdoc {VENV}/bin \
         && ln -s $tools/cargo {VENV}/cargo"
        );
        compiler_base(image, "/usr/local/cargo/bin", &link, ("cargo", WRAPPER))
    }

    fn resolutions(&self, trees: &Trees, profile: &Profile, origin: &Origin) -> Vec<Resolution> {
        let images = profile.base_image.clone().map_or_else(|| images(trees), |image| vec![image]);
        images.into_iter().flat_map(|image| resolutions_on(image, trees, profile, origin)).collect()
    }
}

/// The project's own lock file, then a new one as of the quarter's start, then as of the commit.
/// Never later: a dependency may depend on a release of the project, which would hold the fix.
fn resolutions_on(
    base_image: String,
    trees: &Trees,
    profile: &Profile,
    origin: &Origin,
) -> Vec<Resolution> {
    let lock = trees.solved.get(LOCK);
    let skeleton = write_skeleton(&skeleton(trees.solved, lock.is_some()));
    let install = format!(
        "cp {SKELETON}/{LOCK} . && TASK_CARGO_STATE={VENV}/seed cargo metadata --format-version 1 >/dev/null"
    );
    let unpinned = Environment {
        language: Language::Rust,
        base_image,
        as_of: None,
        layer: skeleton,
        install: with_own_command(install, profile),
    };
    let locked = lock.map(|lock| {
        let layer = [unpinned.layer.clone(), build_dependencies(&lock.text())].concat();
        Resolution::pinned(&RustToolchain, Environment { layer, ..unpinned.clone() })
    });
    let mut days = vec![quarter_of(origin.committed), origin.committed];
    days.iter_mut().for_each(|day| *day = origin.cutoff.min(*day));
    days.dedup();
    locked.into_iter().chain(days.into_iter().map(|day| dated(unpinned.clone(), day))).collect()
}

fn images(trees: &Trees) -> Vec<String> {
    let sides = [trees.start, trees.solved];
    // Not every manifest counts: one among test data may ask for anything.
    let sources = trees.layout.source_roots.iter().map(String::as_str);
    let packages = sources.flat_map(|root| ancestors(root).chain([root])).chain(["."]);
    let required = packages.flat_map(|folder| sides.map(|tree| rust_version(tree, folder)));
    let pinned = sides.into_iter().filter_map(|tree| Release::parse(&pinned_channel(tree)?));
    let versions = versions_to_try(DEFAULT_MINOR, required.flatten(), pinned);
    versions.iter().map(|version| format!("rust:{version}-slim")).collect()
}

fn rust_version(tree: &FileTree, folder: &str) -> Option<Release> {
    let manifest = Toml::read(tree, &join(folder, MANIFEST));
    let keys = ["package.rust-version", "workspace.package.rust-version"];
    keys.iter().filter_map(|key| Release::parse(manifest.get(key)?.as_str()?)).max()
}

/// As rustup reads it: the bare file comes first, and holds either TOML or the channel alone.
fn pinned_channel(tree: &FileTree) -> Option<String> {
    let text = tree.text("rust-toolchain").or_else(|| tree.text("rust-toolchain.toml"))?;
    let text = text.trim_start_matches('\u{feff}').trim();
    match text.parse() {
        Ok(table) => Some(Toml(table).get("toolchain.channel")?.as_str()?.into()),
        Err(_) => Some(text.into()),
    }
}

fn dated(unpinned: Environment, day: NaiveDate) -> Resolution {
    // Cargo has this option only among its unstable ones.
    let command = format!(
        "cd {SKELETON} && RUSTC_BOOTSTRAP=1 TASK_CARGO_STATE=/tmp/cargo cargo generate-lockfile \
         -Zunstable-options --publish-time {day}T00:00:00Z && cp {LOCK} {VENV}/{PINS_FILE}"
    );
    let plan = unpinned.layer_with(&RustToolchain).then(online(vec![command]));
    Resolution {
        key: plan.key(),
        plan: Some(plan),
        runs_project: false,
        unpinned: Environment { as_of: Some(day), ..unpinned },
        layer_from_pins: Box::new(build_dependencies),
    }
}

fn build_dependencies(lock: &str) -> Vec<String> {
    let lock = FileTree::from_iter([(LOCK, File::regular(lock.to_owned()))]);
    // The empty packages are cleaned away, or cargo might take them for the real ones.
    let build = format!(
        "cd {SKELETON} && TASK_CARGO_STATE=/tmp/cargo cargo vendor --locked {VENV}/vendor >/tmp/sources \
         && printf '\\n[net]\\noffline = true\\n' | cat /tmp/sources - >{VENV}/seed/config.toml \
         && export TASK_CARGO_STATE={VENV}/seed && cargo build --workspace && cargo build --workspace --tests \
         && cargo clean --workspace && rm -rf /tmp/cargo && chmod -R a+rX {VENV}"
    );
    write_skeleton(&lock).into_iter().chain([build]).collect()
}

/// Each package as an empty library. Its manifest keeps only what affects the dependencies, so
/// that more commits share a layer.
fn skeleton(tree: &FileTree, is_locked: bool) -> FileTree {
    let manifests: Vec<&str> = tree.paths().filter(|path| file_name(path) == MANIFEST).collect();
    let mut skeleton = FileTree::default();
    for path in &manifests {
        let Toml(mut manifest) = Toml::read(tree, path);
        let library = manifest.get("lib").and_then(|library| library.get("proc-macro")).cloned();
        manifest.retain(|key, _| KEPT.contains(&key));
        if let Some(Value::Table(package)) = manifest.get_mut("package") {
            package.retain(|key, _| KEPT_OF_PACKAGE.contains(&key));
            if manifests.len() == 1 && !is_locked {
                package.remove("version");
            }
            skeleton.insert(join(folder_of(path), "src/lib.rs"), File::regular(""));
        }
        if manifest.contains_key("build-dependencies") {
            skeleton.insert(join(folder_of(path), "build.rs"), File::regular("fn main() {}"));
        }
        let library = library.map(|is_macro| Table::from_iter([("proc-macro".into(), is_macro)]));
        manifest.extend(library.map(|library| ("lib".into(), library.into())));
        skeleton.insert(*path, File::regular(manifest.to_string()));
    }
    skeleton
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;
    use crate::languages::rust::layout::RustLayout;
    use crate::project::layout::LayoutRules;

    fn resolve(files: &[(&str, &str)]) -> Vec<Resolution> {
        let (cutoff, committed) = ("2026-12-01".parse().unwrap(), "2021-05-06".parse().unwrap());
        let origin = Origin { default_image: "", cutoff, committed, tag: None };
        let tree = tree_of(files);
        let layout = RustLayout.detect(&Vec::from_iter(tree.paths()), &tree, &Profile::default());
        let trees = Trees { layout: &layout, start: &tree, solved: &tree };
        RustToolchain.resolutions(&trees, &Profile::default(), &origin)
    }

    #[test]
    fn the_key_follows_the_dependencies_alone() {
        let key =
            |more: &str| resolve(&[(MANIFEST, &format!("[package]\nname = 'a'\n{more}"))])[0].key;
        assert_eq!(key(""), key("version = '2.0.0'\ndescription = 'b'\n[[bench]]\nname = 'c'"));
        assert_ne!(key(""), key("[dev-dependencies]\nitoa = '1'"));
    }

    #[test]
    fn the_compiler_is_the_default_unless_the_project_asks_for_a_later_one() {
        let later = "[package]\nrust-version = '1.97'";
        for (path, text, versions) in [
            (MANIFEST, later, "1.97"),
            (MANIFEST, "[package]\nrust-version = '1.96.1'", "1.96 1.96.1"),
            (MANIFEST, "[workspace.package]\nrust-version = '1.100.0'", "1.100"),
            ("crates/a/Cargo.toml", later, "1.97"),
            ("rust-toolchain.toml", "[toolchain]\r\nchannel = '1.96.0'\r\n", "1.95 1.96"),
            ("rust-toolchain", "[toolchain]\nchannel = '1.96'", "1.95 1.96"),
            ("rust-toolchain", "\u{feff}1.98.0-x86_64-unknown-linux-gnu\r\n", "1.95 1.98"),
            (MANIFEST, "[package]\nrust-version = '1.56.1'", "1.95"),
            (MANIFEST, "[package]\nrust-version.workspace = true", "1.95"),
            ("tests/fixture/Cargo.toml", later, "1.95"),
            ("rust-toolchain", "1.31.0", "1.95"),
            ("rust-toolchain", "nightly-2021-01-01", "1.95"),
            ("rust-toolchain.toml", "[toolchain]\nchannel = 'stable'", "1.95"),
        ] {
            let sources = [("crates/a/src/lib.rs", ""), ("tests/fixture/src/lib.rs", "")];
            let found = resolve(&[sources[0], sources[1], (path, text)]).into_iter();
            let mut images = Vec::from_iter(found.map(|found| found.unpinned.base_image));
            images.dedup();
            let expected = versions.split(' ').map(|version| format!("rust:{version}-slim"));
            assert_eq!(images, Vec::from_iter(expected), "{text}");
        }
    }

    #[test]
    fn nothing_released_after_the_commit_is_ever_taken() {
        let days = resolve(&[(MANIFEST, ""), (LOCK, "")]).into_iter().map(|r| r.unpinned.as_of);
        assert_eq!(
            Vec::from_iter(days),
            [None, "2021-04-01".parse().ok(), "2021-05-06".parse().ok()]
        );
    }
}
