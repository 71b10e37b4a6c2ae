//! Exports as other tools read them, and campaign files as Repo2RLEnv's users wrote them.

use std::fs;
use std::process::Command;

use serde_json::json;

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
        file.replace("public_exclude: []", "public_exclude: [docs]"),
    )
    .unwrap();
    assert!(
        Finished::of(&mut project.run_command())
            .expect(2)
            .stderr
            .contains("line 13: pipeline.options.public_exclude")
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
