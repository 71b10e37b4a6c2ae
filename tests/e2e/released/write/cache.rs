use std::fs;

use serde_json::json;

use crate::released::archive::{pack, unwritten};
use crate::released::cache::*;
use crate::support::github::{self, Pull};
use crate::support::gitlab::{self, MergeRequest};
use crate::support::project::{Finished, Project, names_in};
use crate::support::repo::{BUGGY, FIXED, Files, NEW_TEST, Repo, SOURCE, TESTS, TITLE};

const SETUP: &str = "from setuptools import Extension, setup\n\
    setup(name='calc', packages=['calc'], ext_modules=[Extension('calc.fast', ['calc/fast.c'])])";

/// Leaves a bare repository in `name`, and gives the commit of its one fix, which names no number.
fn repository(project: &Project, name: &str, files: Files) -> String {
    let repo = Repo::new(&project.path(&format!("{name}-work")), files);
    let fix = repo.commit(TITLE, &[(SOURCE, FIXED), (TESTS, NEW_TEST)]);
    repo.git(&["clone", "-q", "--bare", "--no-local", "--template=", ".", &format!("../{name}")]);
    Repo(project.path(name), repo.1).git(&["remote", "remove", "origin"]);
    fix
}

fn forges(project: &Project) -> Forges {
    let compiled = [(SOURCE, BUGGY), ("setup.py", SETUP), ("calc/fast.c", "int a;")];
    let head = repository(project, "hub", &compiled);
    let (title, merge) = (TITLE.into(), Some(head.clone()));
    let pull = Pull { title, merge, head, commits: 1, closes: vec![10], ..Pull::default() };
    let (pulls, issues) = ([(1, pull)].into(), [(10, (ISSUE, "It should be six."))].into());
    let hub = github::State { pulls, issues, ..Default::default() };

    let head = repository(project, "lab", &[(SOURCE, BUGGY)]);
    let (commits, closes) = (vec![head.clone()], vec![(ISSUE, false)]);
    let request = MergeRequest { is_merged: true, head, commits, closes, ..Default::default() };
    Forges::serve(
        project,
        hub,
        gitlab::State { requests: [(2, request)].into(), ..Default::default() },
    )
}

#[test]
#[ignore = "writes into the checkout; run it once for a release"]
fn sample() {
    let (archive, project) = (unwritten(ARCHIVE), Project::new());
    let forges = forges(&project);
    project.configure(json!({"source": {"repo": null, "repos": urls()}}));
    forges.run(&project);
    // This notes each layer's size in it.
    let mut list = project.command("producer", &["cache"]);
    Finished::of(list.env("SLIPWAY_CACHE_DIR", project.path("cache"))).expect(0);

    let layers = names_in(&project.path("cache/layers"));
    let bytes = |layer: &&String| {
        project.read(&format!("cache/layers/{layer}/bytes")).trim().parse::<u64>().unwrap()
    };
    let smallest = layers.iter().filter(|name| !name.contains('.')).min_by_key(bytes).unwrap();
    // Git notes there which folder the URL led to.
    for mirror in names_in(&project.path("cache/git")) {
        let _ = fs::remove_file(project.path(&format!("cache/git/{mirror}/FETCH_HEAD")));
    }
    let layer = ["", ".lock", ".used"].map(|end| format!("cache/layers/{smallest}{end}")).join(" ");
    let rest = "cache/git cache/github cache/gitlab cache/objects";
    pack(&project.path(""), &format!("campaign.yaml hub lab {layer} {rest}"), &archive);
}
