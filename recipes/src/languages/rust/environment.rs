//! The builds of a Cargo project: locking its dependencies, and their vendored, compiled layer.

use std::sync::LazyLock;

use toml::{Table, Value};

use super::gates::{self, Gates};
use super::layout::MANIFEST;
use crate::base::digest::Digest;
use crate::base::text::shell_word;
use crate::base::toml_file::Toml;
use crate::base::tree::{File, FileTree, ancestors, file_name, folder_of, join};
use crate::builds::cause::{Cause, Diagnoses, Diagnosis};
use crate::builds::compiler::{Release, versions_to_try};
use crate::builds::environment::{
    Environment, Origin, PINS_FILE, Resolution, Toolchain, Trees, quarter_of,
};
use crate::builds::plan::{BuildPlan, VENV, WORKSPACE};
use crate::builds::spec::{Change, EnvironmentSpec};
use crate::builds::steps::{
    SKELETON, compiler_base, entering, online, with_own_command, write_skeleton,
};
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

    /// The project's own lock file, then a new one as of the quarter's start, then as of the commit.
    /// Never later: a dependency may depend on a release of the project, which would hold the fix.
    fn guesses(&self, trees: &Trees, profile: &Profile, origin: &Origin) -> Vec<EnvironmentSpec> {
        let images = profile.base_image.clone().map_or_else(|| images(trees), |image| vec![image]);
        let is_locked = trees.solved.get(&join(trees.layout.project_dir(), LOCK)).is_some();
        let days = [quarter_of(origin.committed), origin.committed]
            .map(|day| Some(day.min(origin.cutoff)));
        let mut days = Vec::from_iter(is_locked.then_some(None).into_iter().chain(days));
        days.dedup();
        let mut plain = EnvironmentSpec::given(trees.layout, profile, String::new());
        plain.features.extend(profile.features.iter().flatten().cloned());
        let mut needed = plain.clone();
        if profile.features.is_none() {
            let Gates { features, flags } = Gates::of_change(trees);
            needed.features = features;
            if let Some(flags) = flags {
                needed.test_env.entry("RUSTFLAGS".into()).or_insert(flags);
            }
        }
        let choices = Vec::from_iter(
            images.iter().flat_map(|image| days.iter().map(move |day| (image, *day))),
        );
        let on = |spec: &EnvironmentSpec, (image, as_of): &(&String, _)| EnvironmentSpec {
            base_image: image.to_string(),
            as_of: *as_of,
            ..spec.clone()
        };
        // A feature may need a nightly compiler, while other changed tests need no feature.
        let without = (needed != plain).then(|| on(&plain, &choices[0]));
        choices.iter().map(|choice| on(&needed, choice)).chain(without).collect()
    }

    fn resolution(&self, spec: &EnvironmentSpec, trees: &Trees, _: &Origin) -> Resolution {
        let lock = trees.solved.text(&join(&spec.project_dir, LOCK));
        let skeleton = write_skeleton(&skeleton(trees.solved, lock.is_some()));
        let install = format!(
            "{}cp {SKELETON}/{LOCK} . && TASK_CARGO_STATE={VENV}/seed cargo metadata --format-version 1 >/dev/null",
            entering(WORKSPACE, spec)
        );
        let unpinned =
            Environment::new(Language::Rust, spec, skeleton, with_own_command(install, spec));
        let own_lock = lock.filter(|_| spec.as_of.is_none());
        match own_lock {
            Some(lock) if spec.package_dates.is_empty() => {
                let layer = [unpinned.layer.clone(), build_dependencies(spec, &lock)].concat();
                Resolution::pinned(self, Environment { layer, ..unpinned })
            }
            lock => resolved(unpinned, spec.clone(), lock.as_deref()),
        }
    }

    fn causes(&self, log: &str, trees: &Trees) -> Vec<Cause> {
        static ALL: LazyLock<Diagnoses> = LazyLock::new(|| {
            Diagnoses::new(&[
                Diagnosis(
                    r"could not compile `([\w-]+)`|custom build command for `([\w-]+) v",
                    Cause::Unbuildable,
                ),
                Diagnosis(r"gated behind the `([\w-]+)` feature", Cause::Feature),
                Diagnosis(
                    r"The system library `(?:lib)?([\w+.-]+)` required by crate",
                    Cause::Library,
                ),
                Diagnosis(r"Could not find directory of (OpenSSL)", |_| {
                    Cause::Library("ssl".into())
                }),
            ])
        });
        let mut causes = ALL.causes(log);
        causes.retain(|cause| !matches!(cause, Cause::Unbuildable(name) if is_own_package(name, trees.solved)));
        causes
    }

    fn remedies(
        &self,
        cause: &Cause,
        _: &EnvironmentSpec,
        trees: &Trees,
        origin: &Origin,
    ) -> Vec<Change> {
        match cause {
            Cause::Feature(name) => {
                gates::declaring(name, trees).into_iter().map(Change::Feature).collect()
            }
            // Now and then a new compiler refuses an old release, and a later one mends that.
            Cause::Unbuildable(name) => vec![Change::DatePackage(name.clone(), origin.cutoff)],
            _ => Vec::new(),
        }
    }
}

/// Cargo's option for these features, with a space before it, or nothing.
pub fn feature_option<'a>(features: impl IntoIterator<Item = &'a String>) -> String {
    let list = Vec::from_iter(features.into_iter().map(String::as_str)).join(",");
    if list.is_empty() { list } else { format!(" --features {}", shell_word(&list)) }
}

fn is_own_package(name: &str, tree: &FileTree) -> bool {
    let mut manifests = tree.paths().filter(|path| file_name(path) == MANIFEST);
    manifests.any(|path| {
        Toml::read(tree, path).get("package.name").and_then(Value::as_str) == Some(name)
    })
}

fn images(trees: &Trees) -> Vec<String> {
    let sides = [trees.start, trees.solved];
    // Not every manifest counts: one among test data may ask for anything.
    let sources = trees.layout.source_roots.iter().map(String::as_str);
    let packages =
        sources.flat_map(|root| ancestors(root).chain([root])).chain([trees.layout.project_dir()]);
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

/// Starts from the project's own `lock`, or else from a new one as of the spec's day.
fn resolved(unpinned: Environment, spec: EnvironmentSpec, lock: Option<&str>) -> Resolution {
    let script =
        format!("python3 -c {}", shell_word(include_str!("../../../assets/dated_index.py")));
    let first = match spec.as_of {
        // Cargo has this option only among its unstable ones, and refuses what has since been yanked.
        Some(day) => format!(
            "(RUSTC_BOOTSTRAP=1 cargo generate-lockfile -Zunstable-options --publish-time {day}T00:00:00Z || {script} {day})"
        ),
        None => "cargo update --workspace --dry-run".into(),
    };
    let update = |(name, day)| format!(" && {script} {day} {}", shell_word(name));
    let updates: String =
        spec.package_dates.iter().map(|(name, day)| update((name.as_str(), day))).collect();
    let command = format!(
        "{}export TASK_CARGO_STATE=/tmp/cargo && {first}{updates} && cp {LOCK} {VENV}/{PINS_FILE}",
        entering(SKELETON, &spec)
    );
    let own = lock.map(|lock| write_lock(&spec, lock)).unwrap_or_default();
    let plan = unpinned.layer_with(&RustToolchain).then(online([own, vec![command]].concat()));
    let key = match feature_option(&spec.features) {
        none if none.is_empty() => plan.key(),
        features => Digest::of_parts([plan.key().to_string(), features]),
    };
    let layer_from_pins = Box::new(move |lock: &str| build_dependencies(&spec, lock));
    Resolution { key, plan: Some(plan), runs_project: false, unpinned, layer_from_pins }
}

fn write_lock(spec: &EnvironmentSpec, lock: &str) -> Vec<String> {
    // The verifier looks for it at the top, wherever the project is.
    let places = [LOCK.to_owned(), join(&spec.project_dir, LOCK)];
    write_skeleton(&FileTree::from_iter(
        places.map(|place| (place, File::regular(lock.to_owned()))),
    ))
}

fn build_dependencies(spec: &EnvironmentSpec, lock: &str) -> Vec<String> {
    let (entering, features) = (entering(SKELETON, spec), feature_option(&spec.features));
    // The empty packages are cleaned away, or cargo might take them for the real ones.
    let build = format!(
        "{entering}TASK_CARGO_STATE=/tmp/cargo cargo vendor --locked {VENV}/vendor >/tmp/sources \
         && printf '\\n[net]\\noffline = true\\n' | cat /tmp/sources - >{VENV}/seed/config.toml \
         && export TASK_CARGO_STATE={VENV}/seed && cargo build --workspace{features} && cargo build --workspace --tests{features} \
         && cargo clean --workspace && rm -rf /tmp/cargo && chmod -R a+rX {VENV}"
    );
    write_lock(spec, lock).into_iter().chain([build]).collect()
}

/// Each package as an empty library. Its manifest keeps only what affects the dependencies, so
/// that more commits share a layer.
pub fn skeleton(tree: &FileTree, is_locked: bool) -> FileTree {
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
