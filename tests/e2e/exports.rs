//! Exports as other tools read them, and campaign files as Repo2RLEnv's users wrote them.

use std::fs;
use std::process::Command;

use serde_json::json;
use slipway_recipes::digest::Digest;
use slipway_recipes::task::dataset::harbor_digest;
use slipway_recipes::tree::{File, FileTree};
use slipway_shared::support::disk::write_tree;

use crate::support::model::{self, Model};
use crate::support::project::{Finished, Project};
use crate::support::repo::{FIXED, NEW_TEST, Repo, SOURCE, TITLE};
use crate::support::tool;

const REPO2RLENV: &str = "
spec_version: 0.1.0
source: {kind: repository, repo: {url: ./repo, ref: HEAD, access: auto}}
pipeline:
  name: pr_runtime
  recipe: swe_next
  options:
    source_paths: [calc]
    test_paths: [tests]
    pytest_args: [-k, not test_two]
    dependencies: [pytest]
    dependency_cutoff: 2026-12-01
    public_exclude: []
    require_bug_edit: false
llm: {provider: openai, model: m, endpoint: ENDPOINT, api_key_env: OTHER_API_KEY, max_concurrent: 2}
output: {destination: out, org: team, dataset_name: calc, visibility: public}
execution: {worker_receipt: w.json, runtime_wheel: r.whl, campaign_dir: state, run_id: calc, timeout_sec: 1800}
";

fn harbor() -> Command {
    let mut python = Command::new(tool("harbor/bin/python"));
    python.env("HARBOR_TELEMETRY", "0").env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    python
}

#[test]
fn a_repo2rlenv_file_runs_unedited_and_its_export_suits_harbor_and_swe_bench() {
    let (project, model) = (Project::new(), Model::scripted(|_| model::good_answer()));
    let repo = Repo::calc(&project.path("repo"));
    let base =
        repo.commit("License it", &[("LICENSE", "Permission is hereby granted, free of charge")]);
    repo.git(&["rm", "-q", "tests/test_calc.py"]);
    let solved = repo.squash(
        1,
        TITLE,
        &[(SOURCE, FIXED), ("tests/test_new.py", NEW_TEST), ("tests/data.bin", "\0\u{1}")],
    );
    project.configure(json!({}));
    let file = REPO2RLENV.replace("ENDPOINT", model.llm()["endpoint"].as_str().unwrap());
    fs::write(
        project.path("campaign.yaml"),
        file.replace("require_bug_edit: false", "require_bug_edit: true"),
    )
    .unwrap();
    assert!(
        Finished::of(&mut project.run_command())
            .expect(2)
            .stderr
            .contains("line 14: pipeline.options.require_bug_edit")
    );
    fs::write(project.path("campaign.yaml"), file).unwrap();
    let notices =
        Finished::of(project.run_command().env("OTHER_API_KEY", "other")).expect(0).stderr;
    for key in [
        "execution.worker_receipt",
        "execution.runtime_wheel",
        "execution.timeout_sec",
        "output.visibility",
        "source.repo.access",
    ] {
        assert!(notices.contains(&format!("notice: {key} is not needed here")), "{notices}");
    }
    assert_eq!(model.requests()[0].authorization.as_deref(), Some("Bearer other"));
    assert_eq!(project.list("manifest")[0]["pass_to_pass"], json!([]));

    let card = project.read("out/README.md");
    assert!(card.contains("| `repo` | MIT | 1 |") && card.contains("SWE-Next"), "{card}");
    let check = "from pathlib import Path\nfrom harbor.models.dataset.manifest import DatasetManifest as M\n\
                 from harbor.publisher.packager import Packager as P\nm = M.from_toml(open('dataset.toml').read())\n\
                 print(m.dataset.name, [(t.name, t.digest[7:] == P.compute_content_hash(Path('tasks/repo-1'))[0]) for t in m.tasks])";
    assert_eq!(
        Finished::of(harbor().current_dir(project.path("out")).args(["-c", check]))
            .expect(0)
            .stdout,
        "team/calc [('team/repo-1', True)]\n"
    );
    fs::write(project.path("out/README.md"), "Mine.").unwrap();
    project.producer(&["export", "-c", "campaign.yaml"]).expect(0);
    assert_eq!(project.read("out/README.md"), "Mine.");

    project.producer(&["export", "-c", "campaign.yaml", "--format", "swe-bench"]).expect(0);
    let instance = &project.list("swe-bench")[0];
    assert_eq!(
        (&instance["problem_statement"], &instance["FAIL_TO_PASS"]),
        (&json!(TITLE), &json!(r#"["tests/test_new.py::test_three"]"#))
    );
    repo.git(&["checkout", "-q", instance["base_commit"].as_str().unwrap()]);
    for patch in ["patch", "test_patch"] {
        fs::write(project.path(patch), instance[patch].as_str().unwrap()).unwrap();
        repo.git(&["apply", "--index", &format!("../{patch}")]);
    }
    assert_eq!(
        (repo.git(&["rev-parse", "HEAD"]), repo.git(&["diff", "--cached", &solved])),
        (base, String::new())
    );
}

/// A task with every kind of entry, and the files of rules given.
fn odd_task(rules: &[(&str, &str)]) -> FileTree {
    let top = "task.toml instruction.md README.md trajectory.json notes.md other/a.txt";
    let below = "a.txt a-b a/b.txt a/keep.log a/c/d.log a/c/e a0 B.txt é.txt x.log [x #y !z m.pyc \
                 m.pyc.d/in __pycache__/m.txt a/__pycache__ .DS_Store/in f.swp f.swo f~ d~/in a/.gitignore";
    let links = [
        ("to_file", "a.txt"),
        ("to_ignored", "x.log"),
        ("to_folder", "a"),
        ("to_link", "to_file"),
        ("to_folder_link", "to_folder"),
        ("through", "to_folder/b.txt"),
        ("dangling", "nothing"),
        ("named.pyc", "a.txt"),
    ];
    let file = |path: String| (path.clone(), File::regular(path));
    let mut task = FileTree::from_iter(top.split(' ').map(String::from).map(file));
    for folder in ["environment", "tests", "solution/files", "steps/one/tests", "steps/one/workdir"]
    {
        let mut own = FileTree::from_iter(below.split(' ').map(String::from).map(file));
        links.iter().for_each(|(path, target)| own.insert(*path, File::link(*target)));
        task.graft(folder, &own);
    }
    task.insert("environment/to_tests", File::link("../tests/x.log"));
    task.insert("environment/to_uncollected", File::link("../notes.md"));
    rules.iter().for_each(|(path, text)| task.insert(*path, File::regular(text.to_string())));
    task
}

#[test]
fn harbor_s_packager_gives_the_same_digest_for_every_kind_of_entry() {
    let patterns = r"*.log !keep.log a a/ /a a/* a/** !a/ !a/c/ !a/b.txt **/c a/**/e * */ /* ** **/ / !*/
                     !*.txt ?.txt [a-b].txt [!a]* [x \#y #y \!z tests/a tests/* /tests/*.txt to_*/ *.md";
    let patterns = Vec::from_iter(patterns.split_whitespace());
    let places = [
        ".gitignore",
        ".harborignore",
        "environment/.harborignore",
        "tests/.harborignore",
        "tests/a/.harborignore",
        "solution/.harborignore",
        "steps/one/.harborignore",
        "steps/one/tests/.harborignore",
    ];
    let mut linked = odd_task(&[]);
    linked.retain(|path| !path.starts_with("solution/"));
    linked.insert("solution", File::link("environment"));
    let mut tasks = vec![odd_task(&[]), linked, odd_task(&[(".gitignore", "x.log \r\n\n")])];
    for place in [".gitignore", "tests/.harborignore"] {
        for pattern in &patterns {
            // The packager is slow, and one folder shows what a pattern means.
            let mut task = odd_task(&[(place, pattern)]);
            task.retain(|path| !path.contains('/') || path.starts_with("tests/"));
            tasks.push(task);
        }
    }
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..8 {
        let mut three = || [(); 3].map(|()| *random.choice(&patterns).unwrap()).join("\n");
        let texts = places.map(|_| three());
        let rules = places.into_iter().zip(texts.iter().map(String::as_str));
        tasks.push(odd_task(&Vec::from_iter(rules.skip(random.usize(..2)))));
    }

    let project = Project::new();
    let folders = Vec::from_iter((0..tasks.len()).map(|at| project.path(&at.to_string())));
    for (task, folder) in tasks.iter().zip(&folders) {
        write_tree(folder, task).unwrap();
    }
    let hash = "import sys, pathlib\nfrom harbor.publisher.packager import Packager as P\n\
                for task in sys.argv[1:]: print('sha256:' + P.compute_content_hash(pathlib.Path(task))[0])";
    let theirs = Finished::of(harbor().args(["-c", hash]).args(&folders)).expect(0).stdout;
    assert_eq!(theirs.lines().count(), tasks.len());
    for (task, theirs) in tasks.iter().zip(theirs.lines()) {
        let rules = Vec::from_iter(places.iter().filter_map(|at| Some((at, task.text(at)?))));
        assert_eq!(harbor_digest(task), theirs, "{rules:?}");
    }
}

#[test]
fn repo2rlenv_s_exclusions_private_paths_and_fallback_work() {
    let (project, down) =
        (Project::new(), Model::scripted(|_| (529, json!({"retry-after": "600"}))));
    let spare = Model::scripted(|_| model::good_answer());
    let repo = Repo::calc(&project.path("repo"));
    repo.commit("Add more", &[("checks/answers.txt", "6"), ("docs/design.md", "Multiply.")]);
    repo.add_fixes(3);
    let url = format!("file://{}", project.path("repo").canonicalize().unwrap().display());
    let id = Digest::of(format!(
        "{url}:{}:{}",
        repo.git(&["rev-parse", "HEAD^"]),
        repo.git(&["rev-parse", "HEAD"])
    ));
    let (mut llm, mut fallback) = (down.llm(), spare.llm());
    fallback["model"] = "spare".into();
    llm["fallback"] = fallback;
    let options = json!({
        "exclude_candidate_ids": [id.to_string()[..20], "repo-2"], "private_test_paths": ["checks"],
        "public_exclude": ["docs"], "max_candidates": 1,
    });
    project.configure(json!({"llm": llm, "pipeline": {"options": options}}));
    project.run();
    project.assert_outcomes(&[(1, "exported"), (2, "excluded"), (3, "excluded")]);
    assert_eq!((&project.entry(1)["author"], down.requests().len()), (&json!("openai/spare"), 1));
    for path in ["checks/answers.txt", "docs/design.md"] {
        let is_in =
            |folder| project.path(&format!("out/tasks/repo-1/{folder}/source/{path}")).exists();
        assert!(is_in("tests") && !is_in("environment"), "{path}");
    }
}
