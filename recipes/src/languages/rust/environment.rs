//! The builds of a Cargo project: locking its dependencies, and their vendored, compiled layer.

use std::sync::LazyLock;

use super::gates::{self, Gates};
use super::layout::RUST;
use super::manifests::{MANIFEST, feature_option, is_own_package, skeleton};
use super::runners::cargo::CARGO;
use super::tools::REGISTRY;
use crate::base::digest::Digest;
use crate::base::text::{decode, shell_word};
use crate::base::toml_file::Toml;
use crate::base::tree::{File, FileTree, ancestors, join};
use crate::builds::cause::{Cause, Diagnoses, Diagnosis};
use crate::builds::plan::{BuildPlan, VENV, WORKSPACE};
use crate::builds::runtime;
use crate::builds::spec::{Adjustment, EnvironmentSpec};
use crate::builds::steps::{
    SKELETON, compiler_base, entering, online, with_own_command, write_skeleton,
};
use crate::language::compiler::{Release, versions_to_try};
use crate::language::toolchain::{
    Environment, Origin, PINS_FILE, Resolution, Toolchain, Trees, Wish, quarter_of,
};
use crate::vocabulary::{Part, Profile};

/// Rust keeps old code compiling, so 1.95 serves every commit that asks for nothing later.
const DEFAULT_MINOR: u32 = 95;
const LOCK: &str = "Cargo.lock";

/// Replaces `cargo`, so that any user builds offline, from a copy of what the layer compiled. A
/// newer compiler's lints must not stop an older commit.
const WRAPPER: &str = r#"#!/bin/sh
state=${TASK_CARGO_STATE:-$HOME/.task-cargo}
[ -d "$state" ] || { cp -a /opt/venv/seed "$state.$$" && mv -T "$state.$$" "$state"; }
export CARGO_HOME="$state" CARGO_TARGET_DIR="$state/target" CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0
export RUSTFLAGS="--cap-lints=warn $RUSTFLAGS" RUSTDOCFLAGS="--cap-lints=warn $RUSTDOCFLAGS"
exec /opt/venv/cargo "$@"
"#;

pub const TOOLCHAIN: Part<Toolchain> = Part(
    RUST,
    &Toolchain {
        base,
        guesses,
        resolution,
        runners: &[CARGO],
        causes,
        remedies,
        is_build_file: |path| {
            [MANIFEST, LOCK, "rust-toolchain", "rust-toolchain.toml"].contains(&path)
        },
        blames_commit: |_| true,
        is_dependency: |_| false,
        repair_notes: include_str!("repair.md"),
        granted,
    },
);

fn base(image: &str) -> BuildPlan {
    // Bypasses rustup, which would obey a project's toolchain file and need a network.
    let link = format!(
        "tools=$(rustc --print sysroot)/bin && ln -s $tools/rustc $tools/rustdoc {VENV}/bin \
         && ln -s $tools/cargo {VENV}/cargo"
    );
    compiler_base(image, &REGISTRY, "/usr/local/cargo/bin", &link, Some(("cargo", WRAPPER)))
}

/// The project's own lock file, then a new one as of the quarter's start, then as of the commit.
/// Never later: a dependency may depend on a release of the project, which would hold the fix.
fn guesses(trees: &Trees, profile: &Profile, origin: &Origin) -> Vec<EnvironmentSpec> {
    let images = profile.base_image.clone().map_or_else(|| images(trees), |image| vec![image]);
    let is_locked = trees.solved.get(&join(trees.layout.project_dir(), LOCK)).is_some();
    let days =
        [quarter_of(origin.committed), origin.committed].map(|day| Some(day.min(origin.cutoff)));
    let mut days = Vec::from_iter(is_locked.then_some(None).into_iter().chain(days));
    days.dedup();
    let mut plain = EnvironmentSpec::given(trees.layout.project_dir(), profile);
    plain.features.extend(profile.features.iter().flatten().cloned());
    let mut needed = plain.clone();
    if profile.features.is_none() {
        let Gates { features, flags } = Gates::of_change(trees);
        needed.features = features;
        if let Some(flags) = flags {
            needed.test_env.entry("RUSTFLAGS".into()).or_insert(flags);
        }
    }
    let choices =
        Vec::from_iter(images.iter().flat_map(|image| days.iter().map(move |day| (image, *day))));
    let on = |spec: &EnvironmentSpec, (image, as_of): &(&String, _)| EnvironmentSpec {
        base_image: image.to_string(),
        as_of: *as_of,
        ..spec.clone()
    };
    // A feature may need a nightly compiler, while other changed tests need no feature.
    let without = (needed != plain).then(|| on(&plain, &choices[0]));
    choices.iter().map(|choice| on(&needed, choice)).chain(without).collect()
}

fn resolution(spec: &EnvironmentSpec, trees: &Trees, _: &Origin) -> Resolution {
    let lock = trees.solved.text(&join(&spec.project_dir, LOCK));
    let skeleton = write_skeleton(&skeleton(trees.solved, lock.is_some()));
    let install = format!(
        "{}cp {SKELETON}/{LOCK} . && TASK_CARGO_STATE={VENV}/seed cargo metadata --format-version 1 >/dev/null",
        entering(WORKSPACE, spec)
    );
    let unpinned = Environment::new(TOOLCHAIN, spec, skeleton, with_own_command(install, spec));
    let own_lock = lock.filter(|_| spec.as_of.is_none());
    match own_lock {
        Some(lock) if spec.package_dates.is_empty() => {
            let layer = [unpinned.layer.clone(), build_dependencies(spec, &lock)].concat();
            Resolution::pinned(Environment { layer, ..unpinned })
        }
        lock => resolved(unpinned, spec.clone(), lock.as_deref()),
    }
}

fn causes(log: &str, trees: &Trees) -> Vec<Cause> {
    static ALL: LazyLock<Diagnoses> = LazyLock::new(|| {
        Diagnoses::new(&[
            Diagnosis(
                r"could not compile `([\w-]+)`|custom build command for `([\w-]+) v",
                Cause::Unbuildable,
            ),
            Diagnosis(r"gated behind the `([\w-]+)` feature", Cause::Feature),
            Diagnosis(r"The system library `(?:lib)?([\w+.-]+)` required by crate", Cause::Library),
            Diagnosis(r"Could not find directory of (OpenSSL)", |_| Cause::Library("ssl".into())),
        ])
    });
    let mut causes = ALL.causes(log);
    causes.retain(
        |cause| !matches!(cause, Cause::Unbuildable(name) if is_own_package(name, trees.solved)),
    );
    causes
}

fn remedies(cause: &Cause, _: &EnvironmentSpec, trees: &Trees, origin: &Origin) -> Vec<Adjustment> {
    match cause {
        Cause::Feature(name) => {
            gates::declaring(name, trees).into_iter().map(Adjustment::Feature).collect()
        }
        // Now and then a new compiler refuses an old release, and a later one mends that.
        Cause::Unbuildable(name) => vec![Adjustment::DatePackage(name.clone(), origin.cutoff)],
        _ => Vec::new(),
    }
}

fn granted(wish: Wish, _: &Trees, origin: &Origin) -> Option<Adjustment> {
    match wish {
        Wish::Version(text) => {
            Some(Adjustment::Image(image_of(Release::minor_version(text)?), None))
        }
        Wish::Day(day) => Some(Adjustment::DateAll(day.min(origin.cutoff).min(origin.committed))),
        Wish::Dependency(_) | Wish::Runner(_) => None,
    }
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
    versions.iter().map(|version| image_of(version)).collect()
}

fn image_of(version: &str) -> String {
    format!("rust:{version}-slim")
}

fn rust_version(tree: &FileTree, folder: &str) -> Option<Release> {
    let manifest = Toml::read(tree, &join(folder, MANIFEST));
    let keys = ["package.rust-version", "workspace.package.rust-version"];
    keys.iter().filter_map(|key| Release::parse(manifest.get(key)?.as_str()?)).max()
}

/// As rustup reads it: the bare file comes first, and holds either TOML or the channel alone.
fn pinned_channel(tree: &FileTree) -> Option<String> {
    let file = tree.get("rust-toolchain").or_else(|| tree.get("rust-toolchain.toml"))?;
    let text = decode(&file.content);
    let text = text.trim();
    match text.parse() {
        Ok(table) => Some(Toml(table).get("toolchain.channel")?.as_str()?.into()),
        Err(_) => Some(text.into()),
    }
}

/// Starts from the project's own `lock`, or else from a new one as of the spec's day.
fn resolved(unpinned: Environment, spec: EnvironmentSpec, lock: Option<&str>) -> Resolution {
    let script = runtime::command(include_str!("dated_index.py"));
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
    let plan = unpinned.layer().then(online([own, vec![command]].concat()));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;
    use crate::languages::rust::layout::LAYOUT;

    fn resolve(files: &[(&str, &str)]) -> Vec<Resolution> {
        let (cutoff, committed) = ("2026-12-01".parse().unwrap(), "2021-05-06".parse().unwrap());
        let origin = Origin {
            default_image: "",
            cutoff,
            committed,
            tag: None,
            test_scope: crate::vocabulary::TestScope::Suite,
        };
        let tree = tree_of(files);
        let layout = LAYOUT.detect(&Vec::from_iter(tree.paths()), &tree, &Profile::default());
        let trees = Trees { layout: &layout, start: &tree, solved: &tree };
        let guesses = (TOOLCHAIN.guesses)(&trees, &Profile::default(), &origin);
        guesses.iter().map(|spec| (TOOLCHAIN.resolution)(spec, &trees, &origin)).collect()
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
