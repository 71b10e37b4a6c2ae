//! The builds of a Go module. `go.mod` already pins its dependencies, whatever the date.

use std::collections::BTreeSet;

use chrono::{Datelike, NaiveDate};

use super::layout::GO;
use super::modules::{all_imports, is_in_own_package, outside_imports, siblings, workspace_of};
use super::runners::go_test::GO_TEST;
use super::tools::REGISTRY;
use crate::base::text::{shell_word, shell_words};
use crate::base::tree::{FileTree, below, file_name, folder_of, join};
use crate::builds::cause::Cause;
use crate::builds::plan::{BuildPlan, VENV, WORKSPACE};
use crate::builds::spec::{Adjustment, EnvironmentSpec};
use crate::builds::steps::{
    SKELETON, compiler_base, entering, online, with_own_command, write_skeleton,
};
use crate::builds::tool::{self, TOOLS, With};
use crate::language::compiler::{Release, versions_to_try};
use crate::language::toolchain::{Environment, Origin, Resolution, Toolchain, Trees, Wish};
use crate::vocabulary::{Part, Profile, TestScope};

/// The first that takes an overlay, and the latest that a commit gets without asking.
const OLDEST: u32 = 16;
const NEWEST: u32 = 26;
/// These have no image on a Debian whose packages can still be installed, so a layer brings them.
const OLD_RELEASES: [&str; 4] = ["1.16.10", "1.17.8", "1.18.5", "1.19.9"];
const PACKAGE: &str = "go-nocgo";
const COMPILE_SEC: u32 = 900;
const CGO: &str = "CGO_ENABLED";

/// Replaces `go`, so that any user builds offline, from links to what the layer compiled. The
/// new `trim.txt` keeps Go from dropping those as stale.
const WRAPPER: &str = r#"#!/bin/sh
unset LD_PRELOAD
state=${TASK_GO_STATE:-$HOME/.task-go}
[ -d "$state" ] || { cp -rs /opt/venv/seed "$state.$$" && rm -f "$state.$$/trim.txt" &&
    date +%s >"$state.$$/trim.txt" && mv -T "$state.$$" "$state"; }
[ -n "$TASK_GO_STATE" ] || export GOPROXY=off GOFLAGS="-mod=mod $GOFLAGS"
export GOCACHE="$state" GOMODCACHE=/opt/venv/modules GOTOOLCHAIN=local GOWORK=off GOSUMDB=off CGO_ENABLED=0
export GOFLAGS="-overlay=/opt/venv/elsewhere/overlay.json $GOFLAGS"
[ ! -e /opt/venv/cgo ] || export CGO_ENABLED=1 CC=gcc CXX=g++
exec /opt/venv/go "$@"
"#;

pub const TOOLCHAIN: Part<Toolchain> = Part(
    GO,
    &Toolchain {
        base,
        guesses,
        resolution: |spec, trees, origin| Resolution::pinned(environment(spec, trees, origin)),
        runners: &[GO_TEST],
        causes,
        remedies,
        is_build_file: |path| ["go.mod", "go.sum"].contains(&path),
        blames_commit: |_| true,
        is_dependency: |_| false,
        repair_notes: include_str!("repair.md"),
        granted,
    },
);

fn base(image: &str) -> BuildPlan {
    compiler_base(
        image,
        &REGISTRY,
        "/usr/local/go/bin",
        &linking("\"$(command -v go)\""),
        Some(("go", WRAPPER)),
    )
    .then(online(vec![building_the_library()]))
}

fn linking(program: &str) -> String {
    format!("ln -s {program} {VENV}/go && sh -c {}", shell_word(include_str!("elsewhere.sh")))
}

fn building_the_library() -> String {
    format!("TASK_GO_STATE={VENV}/seed go build std")
}

/// The commands that put an old release in the place of the image's. The launcher looks for the mark.
fn old_release(spec: &EnvironmentSpec) -> Vec<String> {
    let step = spec.requirements.iter().find_map(|pin| tool::step(pin, With::Libraries));
    let link = linking(&format!("{TOOLS}/{PACKAGE}/bin/go"));
    let replace = format!(
        "cd {VENV} && rm -rf go elsewhere seed/* && touch old-go && {link} && {}",
        building_the_library()
    );
    step.map_or(Vec::new(), |step| vec![step, replace])
}

fn guesses(trees: &Trees, profile: &Profile, origin: &Origin) -> Vec<EnvironmentSpec> {
    let mut spec = EnvironmentSpec::given(trees.layout.project_dir(), profile);
    if all_imports(&trees.solved.subtree(&spec.project_dir)).contains("C") {
        spec.test_env.entry(CGO.into()).or_insert("1".into());
    }
    if let Some(base_image) = profile.base_image.clone() {
        return vec![EnvironmentSpec { base_image, ..spec }];
    }
    let with = |version: String| {
        let old =
            OLD_RELEASES.iter().find(|own| tool::numbers(own)[..2] == tool::numbers(&version)[..2]);
        EnvironmentSpec {
            base_image: image_of(if old.is_some() { "1.20" } else { &version }),
            requirements: old.map(|own| format!("{PACKAGE}={own}")).into_iter().collect(),
            ..spec.clone()
        }
    };
    let mut all = Vec::from_iter(versions(trees, origin.committed).into_iter().map(with));
    all.dedup();
    all
}

fn causes(log: &str, _: &Trees) -> Vec<Cause> {
    let signs = ["requires cgo", "CGO_ENABLED=0", "build constraints exclude all Go files"];
    signs
        .iter()
        .filter(|sign| log.contains(*sign))
        .take(1)
        .map(|_| Cause::Variable(CGO.into()))
        .collect()
}

fn remedies(cause: &Cause, _: &EnvironmentSpec, _: &Trees, _: &Origin) -> Vec<Adjustment> {
    let is_cgo = *cause == Cause::Variable(CGO.into());
    is_cgo.then(|| Adjustment::Variable(CGO.into(), "1".into())).into_iter().collect()
}

fn granted(wish: Wish, _: &Trees, _: &Origin) -> Option<Adjustment> {
    match wish {
        Wish::Version(text) => {
            Some(Adjustment::Image(image_of(Release::minor_version(text)?), None))
        }
        Wish::Day(_) | Wish::Dependency(_) | Wish::Runner(_) => None,
    }
}

fn environment(spec: &EnvironmentSpec, trees: &Trees, origin: &Origin) -> Environment {
    let solved = trees.solved;
    let manifests = |tree: &FileTree| {
        let mut own = tree.clone();
        own.retain(|path| {
            ["go.mod", "go.sum"].contains(&file_name(path)) && is_in_own_package(path)
        });
        own
    };
    // A module beside the project's own that does not build is left to fail in its tests.
    let in_each = |command: &dyn Fn(&EnvironmentSpec) -> String| {
        let beside = workspace_of(solved, &spec.project_dir).into_iter();
        let beside = beside.map(|project_dir| {
            format!("({}); ", command(&EnvironmentSpec { project_dir, ..spec.clone() }))
        });
        beside.chain([command(spec)]).collect::<String>()
    };
    let enter = |top: &str, module: &EnvironmentSpec| -> String {
        let edit = |(name, folder)| {
            let option = shell_word(&format!("-replace={name}={top}/{folder}"));
            format!("TASK_GO_STATE={VENV}/seed go mod edit {option} && ")
        };
        let edits = siblings(solved, &module.project_dir).into_iter().map(edit);
        [entering(top, module)].into_iter().chain(edits).collect()
    };
    // A package for another system does not build, and is then not needed either.
    let build = in_each(&|module| {
        format!(
            "{}export TASK_GO_STATE={VENV}/seed && go mod download \
         && {{ GOPROXY=off go list -mod=mod -e -export -deps -- {} >/dev/null || true; }} && chmod -R a+rX,u+w {VENV}",
            enter(SKELETON, module),
            shell_words(outside_imports(solved, &module.project_dir))
        )
    });
    let (seeding, list) =
        (format!("TASK_GO_STATE={VENV}/seed GOPROXY=off"), "go list -mod=mod -deps -test");
    let install = in_each(&|module| {
        format!(
            "{}{seeding} {list} ./... >/dev/null \
             && {{ {seeding} timeout {COMPILE_SEC} {list} -e -export {} >/dev/null 2>&1 || true; }}",
            enter(WORKSPACE, module),
            shell_words(tested_packages(trees, &module.project_dir, origin.test_scope))
        )
    });
    let mut layer = old_release(spec);
    if spec.test_env.get(CGO).is_some_and(|value| value == "1") {
        layer.push(format!("touch {VENV}/cgo && TASK_GO_STATE={VENV}/seed go build net os/user"));
    }
    // The learner's tree may need a release that the change replaces.
    if manifests(trees.start) != manifests(solved)
        && !outside_imports(trees.start, &spec.project_dir).is_empty()
    {
        let fetch = in_each(&|module| {
            format!("{}TASK_GO_STATE={VENV}/seed go mod download", enter(SKELETON, module))
        });
        layer.extend(write_skeleton(&manifests(trees.start)));
        layer.push(format!("{fetch} && rm -rf {SKELETON} && chmod -R a+rX,u+w {VENV}"));
    }
    if !outside_imports(solved, &spec.project_dir).is_empty() {
        layer.extend(write_skeleton(&manifests(solved)).into_iter().chain([build]));
    }
    Environment::new(TOOLCHAIN, spec, layer, with_own_command(install, spec))
}

/// What the install compiles, so that a run compiles only what its submission changes.
fn tested_packages(trees: &Trees, module: &str, scope: TestScope) -> BTreeSet<String> {
    if scope != TestScope::Changed {
        return ["./...".into()].into();
    }
    let tests = trees.changed_test_modules().into_iter();
    tests.filter_map(|path| Some(format!("./{}", below(module, folder_of(&path))?))).collect()
}

/// The latest release on that day, unless the module asks for a later one. Then the newest.
fn versions(trees: &Trees, day: NaiveDate) -> Vec<String> {
    let manifests = [trees.start, trees.solved]
        .map(|tree| tree.text(&join(trees.layout.project_dir(), "go.mod")).unwrap_or_default());
    let asked_by = |directive: &'static str| {
        manifests.iter().flat_map(|text| text.lines()).filter_map(move |line| {
            let mut words = line.split_whitespace();
            words.next().filter(|word| *word == directive)?;
            Release::parse(words.next()?.trim_start_matches("go"))
        })
    };
    // One comes out each February and August.
    let halves = (day.year() * 12 + day.month0() as i32 - (2021 * 12 + 2)) / 6;
    let dated = OLDEST.saturating_add_signed(halves).clamp(OLDEST, NEWEST);
    let mut all = versions_to_try(dated, asked_by("go"), asked_by("toolchain"));
    all.extend(all.iter().all(|own| tool::numbers(own)[1] < NEWEST).then(|| format!("1.{NEWEST}")));
    all
}

fn image_of(version: &str) -> String {
    format!("golang:{version}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn the_compiler_follows_the_date_unless_either_side_asks_for_a_later_one() {
        let plain = tree_of(&[("go.mod", "module a\n")]);
        for (lines, day, expected) in [
            ("go 1.12", "2019-05-01", "1.16 1.26"),
            ("go 1.18", "2022-02-28", "1.18 1.26"),
            ("go 1.18", "2024-08-31", "1.22 1.26"),
            ("go 1.18", "2024-09-01", "1.23 1.26"),
            ("go 1.27", "2026-12-01", "1.27"),
            ("go 1.27.3 // why\r", "2026-12-01", "1.27 1.27.3"),
            ("go\t1.28rc1", "2026-12-01", "1.28"),
            ("go 1.21\ntoolchain go1.27.1", "2026-12-01", "1.26 1.27"),
            ("go 1.25.3\ntoolchain go1.26.9", "2026-12-01", "1.26"),
            ("go 1.9\n// go 1.30\nrequire go.example/a v1.40.0", "2030-01-01", "1.26"),
        ] {
            let asking = tree_of(&[("go.mod", &format!("module a\n{lines}\n"))]);
            for (start, solved) in [(&plain, &asking), (&asking, &plain)] {
                let trees =
                    Trees { layout: &crate::change::detect::layout_in(&plain), start, solved };
                assert_eq!(versions(&trees, day.parse().unwrap()).join(" "), expected, "{lines}");
            }
        }
    }
}
