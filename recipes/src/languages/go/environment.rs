//! The builds of a Go module. `go.mod` already pins its dependencies, whatever the date.

use super::layout::GO;
use super::modules::{all_imports, is_in_own_package, outside_imports, siblings, workspace_of};
use super::runners::go_test::GO_TEST;
use super::tools::REGISTRY;
use crate::base::text::{shell_word, shell_words};
use crate::base::tree::{FileTree, file_name, join};
use crate::builds::cause::Cause;
use crate::builds::plan::{BuildPlan, VENV, WORKSPACE};
use crate::builds::spec::{Adjustment, EnvironmentSpec};
use crate::builds::steps::{
    SKELETON, compiler_base, entering, online, with_own_command, write_skeleton,
};
use crate::language::compiler::{Release, versions_to_try};
use crate::language::toolchain::{Environment, Origin, Resolution, Toolchain, Trees, Wish};
use crate::vocabulary::{Part, Profile};

/// Go keeps old code compiling, so 1.26 serves every commit that asks for nothing later.
const DEFAULT_MINOR: u32 = 26;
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
        resolution: |spec, trees, _| Resolution::pinned(environment(spec, trees.solved)),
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
    let overlay = shell_word(include_str!("elsewhere.sh"));
    let link = format!("ln -s \"$(command -v go)\" {VENV}/go && sh -c {overlay}");
    let standard = format!("TASK_GO_STATE={VENV}/seed go build std");
    compiler_base(image, &REGISTRY, "/usr/local/go/bin", &link, ("go", WRAPPER))
        .then(online(vec![standard]))
}

fn guesses(trees: &Trees, profile: &Profile, _: &Origin) -> Vec<EnvironmentSpec> {
    let images = profile.base_image.clone().map_or_else(|| images(trees), |image| vec![image]);
    let mut spec = EnvironmentSpec::given(trees.layout.project_dir(), profile);
    if all_imports(&trees.solved.subtree(&spec.project_dir)).contains("C") {
        spec.test_env.entry(CGO.into()).or_insert("1".into());
    }
    images.into_iter().map(|base_image| EnvironmentSpec { base_image, ..spec.clone() }).collect()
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

fn environment(spec: &EnvironmentSpec, solved: &FileTree) -> Environment {
    let mut manifests = solved.clone();
    manifests
        .retain(|path| ["go.mod", "go.sum"].contains(&file_name(path)) && is_in_own_package(path));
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
         && for package in {}; do GOPROXY=off go build -mod=mod -- \"$package\" || true; done && chmod -R a+rX,u+w {VENV}",
            enter(SKELETON, module),
            shell_words(outside_imports(solved, &module.project_dir))
        )
    });
    let install = in_each(&|module| {
        format!(
            "{}TASK_GO_STATE={VENV}/seed GOPROXY=off go list -mod=mod -deps -test ./... >/dev/null",
            enter(WORKSPACE, module)
        )
    });
    let mut layer = Vec::new();
    if spec.test_env.get(CGO).is_some_and(|value| value == "1") {
        layer.push(format!("touch {VENV}/cgo && TASK_GO_STATE={VENV}/seed go build net os/user"));
    }
    if !outside_imports(solved, &spec.project_dir).is_empty() {
        layer.extend(write_skeleton(&manifests).into_iter().chain([build]));
    }
    Environment::new(TOOLCHAIN, spec, layer, with_own_command(install, spec))
}

fn images(trees: &Trees) -> Vec<String> {
    let manifests = [trees.start, trees.solved]
        .map(|tree| tree.text(&join(trees.layout.project_dir(), "go.mod")).unwrap_or_default());
    let asked_by = |directive: &'static str| {
        manifests.iter().flat_map(|text| text.lines()).filter_map(move |line| {
            let mut words = line.split_whitespace();
            words.next().filter(|word| *word == directive)?;
            Release::parse(words.next()?.trim_start_matches("go"))
        })
    };
    let versions = versions_to_try(DEFAULT_MINOR, asked_by("go"), asked_by("toolchain"));
    versions.iter().map(|version| image_of(version)).collect()
}

fn image_of(version: &str) -> String {
    format!("golang:{version}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn the_compiler_is_the_default_unless_either_side_asks_for_a_later_one() {
        let plain = tree_of(&[("go.mod", "module a\n")]);
        for (lines, expected) in [
            ("go 1.27", "golang:1.27"),
            ("go 1.27.3 // why\r", "golang:1.27 golang:1.27.3"),
            ("go\t1.28rc1", "golang:1.28"),
            ("go 1.21\ntoolchain go1.27.1", "golang:1.26 golang:1.27"),
            ("go 1.25.3\ntoolchain go1.26.9", "golang:1.26"),
            ("go 1.26.4\ntoolchain default", "golang:1.26 golang:1.26.4"),
            ("go 1.9\n// go 1.30\nrequire go.example/a v1.40.0", "golang:1.26"),
        ] {
            let asking = tree_of(&[("go.mod", &format!("module a\n{lines}\n"))]);
            for (start, solved) in [(&plain, &asking), (&asking, &plain)] {
                let trees =
                    Trees { layout: &crate::change::detect::layout_in(&plain), start, solved };
                assert_eq!(images(&trees).join(" "), expected, "{lines}");
            }
        }
    }
}
