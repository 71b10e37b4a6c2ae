//! Exports as other tools read them, and campaign files as Repo2RLEnv's users wrote them.

use std::fs;
use std::process::Command;

use serde_json::json;
use slipway_recipes::digest::Digest;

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
    let mut harbor = Command::new(tool("harbor/bin/python"));
    harbor
        .env("HARBOR_TELEMETRY", "0")
        .env("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        .current_dir(project.path("out"));
    assert_eq!(
        Finished::of(harbor.args(["-c", check])).expect(0).stdout,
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
