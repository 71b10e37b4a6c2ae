//! Finding pull requests in git, and the pair of commits for each.

use serde_json::{Value, json};

use crate::support::project::{Finished, Project};
use crate::support::repo::{FIXED, NEW_TEST, Repo, SOURCE, TESTS, TITLE};

fn plan(project: &Project) -> Vec<(u64, String)> {
    let events =
        project.producer(&["plan", "--config", "campaign.yaml", "--json"]).expect(0).events();
    let row = |event: &Value| {
        Some((event["pr"].as_u64()?, event["reason"].as_str().or(event["action"].as_str())?.into()))
    };
    events.iter().filter_map(row).collect()
}

#[test]
fn every_limit_applies() {
    let project = Project::new();
    Repo::with_fixes(&project.path("repo"), 4).commit("Mention an issue (fixes #9)", &[]);
    for (options, expected) in [
        (json!({}), &[(4, "try"), (3, "try"), (2, "try"), (1, "try")][..]),
        (json!({"max_prs": 1}), &[(4, "try")]),
        (json!({"history_limit": 4}), &[(4, "try"), (3, "try")]),
        (json!({"max_candidates": 1, "max_prs": 2}), &[(4, "try"), (3, "unused")]),
        (
            json!({"pr_numbers": [1, 9, 1, 3], "history_limit": 1}),
            &[(1, "try"), (9, "not_merged"), (3, "try")],
        ),
    ] {
        project.options(options.clone());
        let expected: Vec<_> =
            expected.iter().map(|(pr, action)| (*pr, action.to_string())).collect();
        assert_eq!(plan(&project), expected, "{options}");
    }
}

#[test]
fn each_recipe_takes_a_pair_that_belongs_together_from_a_url() {
    let project = Project::new();
    let repo = Repo::calc(&project.path("repo"));
    let fork_point = repo.git(&["rev-parse", "HEAD"]);
    let moved_on = repo.commit("Someone else's change", &[("calc/other.py", "x = 1")]);
    repo.git(&["checkout", "-q", "-b", "fix", &fork_point]);
    let head = repo.commit("Work", &[(SOURCE, FIXED), (TESTS, NEW_TEST)]);
    repo.git(&["update-ref", "refs/pull/1/head", &head]);
    repo.git(&["checkout", "-q", "main"]);
    repo.git(&["branch", "-q", "-D", "fix"]);
    let squash = repo.squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, NEW_TEST)]);

    let url = format!("file://{}", project.path("repo").display());
    let urls = json!({"repo": null, "urls": [format!("{url}/pull/1")]});
    for (source, pair) in [(json!({"repo": url}), [moved_on, squash]), (urls, [fork_point, head])] {
        project.configure(json!({"source": source}));
        project.run();
        let entry = &project.list("manifest")[0];
        assert_eq!(json!([entry["base_commit"], entry["solved_commit"]]), json!(pair));
    }
    let listed: Vec<_> =
        project.list("manifest").iter().map(|entry| entry["task"].clone()).collect();
    assert_eq!(
        listed,
        ["repo-1-gen", "repo-1"],
        "the manifest describes all of a shared destination"
    );
}

#[test]
fn a_rebased_series_counts_whole() {
    let project = Project::new();
    let repo = Repo::calc(&project.path("repo"));
    repo.git(&["checkout", "-q", "-b", "fix"]);
    let series = [
        repo.commit("Fix doubling", &[(SOURCE, FIXED)]),
        repo.squash(1, "Test it", &[(TESTS, NEW_TEST)]),
    ];
    repo.git(&["update-ref", "refs/pull/1/head", "HEAD"]);
    repo.git(&["checkout", "-q", "main"]);
    repo.commit("Someone else's change", &[("calc/other.py", "x = 1")]);
    repo.git(&["cherry-pick", &series[0], &series[1]]);
    project.configure(json!({}));
    assert_eq!(plan(&project), [(1, "try".into())]);
}

#[test]
fn a_head_that_was_pushed_to_a_long_lived_branch_counts_if_it_closes_its_number() {
    for (message, expected) in
        [("Fix doubling\n\ncloses #1", "try"), ("Fix doubling", "not_merged")]
    {
        let project = Project::new();
        let repo = Repo::calc(&project.path("repo"));
        repo.git(&["checkout", "-q", "-b", "4.x"]);
        repo.squash(2, "Add a module", &[("calc/other.py", "x = 1")]);
        let head = repo.commit(message, &[(SOURCE, FIXED), (TESTS, NEW_TEST)]);
        repo.git(&["update-ref", "refs/pull/1/head", &head]);
        repo.commit("Release", &[("calc/other.py", "x = 2")]);
        repo.git(&["checkout", "-q", "main"]);
        repo.git(&["merge", "-q", "--no-ff", "-m", "Merge branch '4.x'", "4.x"]);
        project.options(json!({"pr_numbers": [1]}));
        assert_eq!(plan(&project), [(1, expected.into())]);
    }
}

#[test]
fn a_repository_that_cannot_be_fetched_is_a_failure() {
    let project = Project::new();
    project.configure(
        json!({"source": {"repo": format!("file://{}", project.path("gone").display())}}),
    );
    Finished::of(&mut project.run_command()).expect(1);
    let failure = &project.list("failures")[0];
    assert_eq!((&failure["pr"], &failure["stage"]), (&Value::Null, &json!("expand")));
}

#[test]
fn a_commit_in_no_pull_request_is_a_task_only_if_asked_for_and_goes_by_its_id() {
    let project = Project::new();
    let commit =
        Repo::calc(&project.path("repo")).commit(TITLE, &[(SOURCE, FIXED), (TESTS, NEW_TEST)]);
    project.configure(json!({}));
    let summary =
        project.producer(&["plan", "--config", "campaign.yaml", "--json"]).expect(0).last_event();
    assert_eq!(summary["would_admit"], json!([{"option": "`commits: true`", "more": 1}]));
    assert!(summary["why_none"].as_str().unwrap().contains("2 commits belong to no pull request"));
    let later = ["plan", "--config", "campaign.yaml", "--commits", "--since", "2026-06-02"];
    assert!(
        project
            .producer(&later)
            .expect(0)
            .stdout
            .contains("on the days that `since` and `until` allow")
    );

    project.options(json!({"commits": true, "since": "2026-06-01", "until": "2026-06-01"}));
    project.run();
    let (entry, task) = (&project.list("manifest")[0], format!("repo-{}", &commit[..12]));
    assert_eq!(
        json!([entry["task"], entry["pr"], entry["merged_at"]]),
        json!([task, null, "2026-06-01T00:00:00Z"])
    );
    let root = &project.list("skips")[0];
    assert!(root["pr"].is_null() && root["commit"].is_string(), "{root}");
    for name in [&*task, &commit, &commit[..7]] {
        let story = project.producer(&["explain", name, "--json"]).expect(0).last_event();
        assert_eq!(json!([story["state"], story["commit"]]), json!(["exported", commit[..12]]));
    }
    project.producer(&["audit", "out", "--checks", "leaks"]).expect(0);
}
