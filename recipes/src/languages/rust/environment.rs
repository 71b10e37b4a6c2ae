//! The builds of a Cargo project: locking its dependencies, and their vendored, compiled layer.

use chrono::NaiveDate;
use toml::{Table, Value};

use super::layout::MANIFEST;
use crate::base::toml_file::Toml;
use crate::base::tree::{File, FileTree, file_name, folder_of, join};
use crate::builds::environment::{
    Environment, Origin, PINS_FILE, Resolution, Toolchain, Trees, quarter_of,
};
use crate::builds::plan::{BuildPlan, VENV};
use crate::builds::steps::{SKELETON, compiler_base, online, with_own_command, write_skeleton};
use crate::vocabulary::language::Language;
use crate::vocabulary::rules::Profile;

/// Rust keeps old code compiling, so one release serves every commit.
const IMAGE: &str = "rust:1.95-slim";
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

    /// The project's own lock file, then a new one as of the quarter's start, then as of the commit.
    /// Never later: a dependency may depend on a release of the project, which would hold the fix.
    fn resolutions(&self, trees: &Trees, profile: &Profile, origin: &Origin) -> Vec<Resolution> {
        let lock = trees.solved.get(LOCK);
        let skeleton = write_skeleton(&skeleton(trees.solved, lock.is_some()));
        let install = format!(
            "cp {SKELETON}/{LOCK} . && TASK_CARGO_STATE={VENV}/seed cargo metadata --format-version 1 >/dev/null"
        );
        let unpinned = Environment {
            language: Language::Rust,
            base_image: profile.base_image.clone().unwrap_or(IMAGE.into()),
            as_of: None,
            layer: skeleton,
            install: with_own_command(install, profile),
        };
        let locked = lock.map(|lock| {
            let layer = [unpinned.layer.clone(), build_dependencies(&lock.text())].concat();
            Resolution::pinned(self, Environment { layer, ..unpinned.clone() })
        });
        let mut days = vec![quarter_of(origin.committed), origin.committed];
        days.iter_mut().for_each(|day| *day = origin.cutoff.min(*day));
        days.dedup();
        locked.into_iter().chain(days.into_iter().map(|day| dated(unpinned.clone(), day))).collect()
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

    fn resolve(files: &[(&str, &str)]) -> Vec<Resolution> {
        let (cutoff, committed) = ("2026-12-01".parse().unwrap(), "2021-05-06".parse().unwrap());
        let origin = Origin { default_image: "", cutoff, committed, tag: None };
        let tree = tree_of(files);
        let trees = Trees { layout: &Default::default(), start: &tree, solved: &tree };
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
    fn nothing_released_after_the_commit_is_ever_taken() {
        let days = resolve(&[(MANIFEST, ""), (LOCK, "")]).into_iter().map(|r| r.unpinned.as_of);
        assert_eq!(
            Vec::from_iter(days),
            [None, "2021-04-01".parse().ok(), "2021-05-06".parse().ok()]
        );
    }
}
