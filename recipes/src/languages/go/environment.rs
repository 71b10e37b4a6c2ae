//! The builds of a Go module. `go.mod` already pins its dependencies, whatever the date.

use std::collections::BTreeSet;

use super::layout::is_in_own_package;
use super::syntax::imports;
use crate::base::text::shell_words;
use crate::base::tree::{FileTree, file_name, is_within};
use crate::builds::compiler::{Release, versions_to_try};
use crate::builds::environment::{Environment, Origin, Resolution, Toolchain, Trees};
use crate::builds::plan::{BuildPlan, VENV};
use crate::builds::steps::{SKELETON, compiler_base, online, with_own_command, write_skeleton};
use crate::vocabulary::language::Language;
use crate::vocabulary::rules::Profile;

/// Go keeps old code compiling, so 1.26 serves every commit that asks for nothing later.
const DEFAULT_MINOR: u32 = 26;

/// Replaces `go`, so that any user builds offline, from links to what the layer compiled. The
/// new `trim.txt` keeps Go from dropping those as stale.
const WRAPPER: &str = r#"#!/bin/sh
state=${TASK_GO_STATE:-$HOME/.task-go}
[ -d "$state" ] || { cp -rs /opt/venv/seed "$state.$$" && rm -f "$state.$$/trim.txt" &&
    date +%s >"$state.$$/trim.txt" && mv -T "$state.$$" "$state"; }
[ -n "$TASK_GO_STATE" ] || export GOPROXY=off GOFLAGS="-mod=mod $GOFLAGS"
export GOCACHE="$state" GOMODCACHE=/opt/venv/modules GOTOOLCHAIN=local GOWORK=off GOSUMDB=off CGO_ENABLED=0
exec /opt/venv/go "$@"
"#;

pub struct GoToolchain;

impl Toolchain for GoToolchain {
    fn base(&self, image: &str) -> BuildPlan {
        let link = format!("ln -s \"$(command -v go)\" {VENV}/go");
        let standard = format!("TASK_GO_STATE={VENV}/seed go build std");
        compiler_base(image, "/usr/local/go/bin", &link, ("go", WRAPPER))
            .then(online(vec![standard]))
    }

    fn resolutions(&self, trees: &Trees, profile: &Profile, _origin: &Origin) -> Vec<Resolution> {
        let images = profile.base_image.clone().map_or_else(|| images(trees), |image| vec![image]);
        let on = |image| Resolution::pinned(self, environment(image, trees.solved, profile));
        images.into_iter().map(on).collect()
    }

    fn asks_libc_for_the_time(&self) -> bool {
        false
    }
}

fn environment(base_image: String, solved: &FileTree, profile: &Profile) -> Environment {
    let mut manifests = solved.clone();
    manifests
        .retain(|path| ["go.mod", "go.sum"].contains(&file_name(path)) && is_in_own_package(path));
    let packages = shell_words(outside_imports(solved));
    // A package for another system does not build, and is then not needed either.
    let build = format!(
        "cd {SKELETON} && export TASK_GO_STATE={VENV}/seed && go mod download \
         && for package in {packages}; do GOPROXY=off go build -mod=mod -- \"$package\" || true; done && chmod -R a+rX,u+w {VENV}"
    );
    let install = format!(
        "TASK_GO_STATE={VENV}/seed GOPROXY=off go list -mod=mod -deps -test ./... >/dev/null"
    );
    Environment {
        language: Language::Go,
        base_image,
        as_of: None,
        layer: match packages.is_empty() {
            true => Vec::new(),
            false => write_skeleton(&manifests).into_iter().chain([build]).collect(),
        },
        install: with_own_command(install, profile),
    }
}

fn images(trees: &Trees) -> Vec<String> {
    let manifests = [trees.start, trees.solved].map(|tree| tree.text("go.mod").unwrap_or_default());
    let asked_by = |directive: &'static str| {
        manifests.iter().flat_map(|text| text.lines()).filter_map(move |line| {
            let mut words = line.split_whitespace();
            words.next().filter(|word| *word == directive)?;
            Release::parse(words.next()?.trim_start_matches("go"))
        })
    };
    let versions = versions_to_try(DEFAULT_MINOR, asked_by("go"), asked_by("toolchain"));
    versions.iter().map(|version| format!("golang:{version}")).collect()
}

/// What the module imports from other modules.
fn outside_imports(tree: &FileTree) -> BTreeSet<String> {
    let manifest = tree.text("go.mod").unwrap_or_default();
    let module =
        manifest.lines().find_map(|line| line.strip_prefix("module")?.split_whitespace().next());
    let module = module.unwrap_or_default().trim_matches('"');
    let has_host = |package: &str| package.split('/').next().is_some_and(|top| top.contains('.'));
    let mut packages = BTreeSet::new();
    for (_, file) in
        tree.iter().filter(|(path, _)| path.ends_with(".go") && is_in_own_package(path))
    {
        let text = file.text();
        let outside = imports(&text).into_iter().filter(|p| has_host(p) && !is_within(p, module));
        packages.extend(outside.map(String::from));
    }
    packages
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
                let trees = Trees { layout: &Default::default(), start, solved };
                assert_eq!(images(&trees).join(" "), expected, "{lines}");
            }
        }
    }
}
