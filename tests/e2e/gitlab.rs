//! From a URL on GitLab to an export.

use serde_json::{Value, json};

use crate::support::gitlab::{GitLab, MergeRequest, PROJECT, State, TOKEN};
use crate::support::project::{Finished, Project, files_holding};
use crate::support::repo::{BUGGY, FIXED, NEW_TEST, Repo};
use crate::support::{checkout, tool, user};

/// 1 is a merge, 2 a squash, 3 a fast-forward of two commits, and 4 is closed. No message has a number.
/// GitLab has rebased 3 as it merged it, and has since deleted its ref.
fn three_kinds_of_merge(project: &Project) -> (GitLab, [String; 3]) {
    let repo = Repo::calc(&project.path("origin"));
    repo.commit(
        "Add modules",
        &[("calc/m1.py", BUGGY), ("calc/m2.py", BUGGY), ("calc/m3.py", BUGGY)],
    );
    let mut state = State::default();
    let bases = [1, 2, 3].map(|iid: u64| {
        let test = NEW_TEST.replace("import calc", &format!("from calc import m{iid} as calc"));
        repo.git(&["checkout", "-q", "--detach"]);
        let commits = vec![
            repo.commit("Mend it", &[(&format!("calc/m{iid}.py"), FIXED)]),
            repo.commit("Check it", &[(&format!("tests/test_m{iid}.py"), &test)]),
        ];
        let head = commits[1].clone();
        repo.git(&["checkout", "-q", "main"]);
        let base = repo.commit("Move on", &[("notes", &head)]);
        if let Some(method) = ["--no-ff", "--squash"].get(iid as usize - 1) {
            repo.git(&["update-ref", &format!("refs/merge-requests/{iid}/head"), &head]);
            repo.git(&["merge", "-q", method, "-m", "Join it", &head]);
        } else {
            repo.git(&["cherry-pick", &commits[0], &commits[1]]);
        }
        let squash_commit = (iid == 2).then(|| repo.commit("All of it", &[]));
        let request = MergeRequest {
            is_merged: true,
            description: format!("Odd numbers suffer most, with {TOKEN} too. Follows !7."),
            merge_commit: (iid == 1).then(|| repo.git(&["rev-parse", "HEAD"])),
            closes: vec![("Three doubled is five", false), ("A customer's secret", true)],
            head,
            squash_commit,
            commits,
        };
        state.requests.insert(iid, request);
        base
    });
    state.requests.insert(4, MergeRequest { head: bases[0].clone(), ..MergeRequest::default() });
    (GitLab::serve(repo.0, state), bases)
}

/// Merged ones that the repository lacks, so that the others are on a second page.
fn pad(gitlab: &GitLab) {
    let other = MergeRequest {
        is_merged: true,
        head: "a".repeat(40),
        merge_commit: Some("b".repeat(40)),
        ..MergeRequest::default()
    };
    gitlab.state.lock().unwrap().requests.extend((100..220).map(|iid| (iid, other.clone())));
}

fn producer(project: &Project, gitlab: &GitLab, command: &str, token: (&str, &str)) -> Finished {
    let mut command =
        project.command("producer", &[command, "--config", "campaign.yaml", "--json"]);
    Finished::of(command.env("SLIPWAY_GITLAB_SERVERS__WORK", gitlab.url()).envs([token]))
}

#[test]
fn each_kind_of_merge_is_exported_with_its_words_through_pages_and_limits() {
    let project = Project::new();
    let (gitlab, bases) = three_kinds_of_merge(&project);
    pad(&gitlab);
    gitlab.state.lock().unwrap().throttled = 2;
    project.configure(json!({"source": {"repo": format!("{}/{PROJECT}", gitlab.url())}}));
    producer(&project, &gitlab, "run", ("GITLAB_TOKEN_WORK", TOKEN)).expect(0);
    project.assert_outcomes(&[(1, "exported"), (2, "exported"), (3, "exported")]);
    assert_eq!(
        [1, 2, 3].map(|pr| project.entry(pr)["base_commit"].clone()),
        bases.map(Value::from)
    );
    assert_eq!(gitlab.state.lock().unwrap().throttled, 0);
    let instruction = project.read("out/tasks/team__calc-3/instruction.md");
    assert!(instruction.starts_with("# Three doubled is five"), "{instruction}");
    assert!(instruction.contains("suffer most, with [redacted] too."), "{instruction}");
    for hidden in [TOKEN, "customer's secret", "!7"] {
        assert_eq!(
            files_holding(&project.path("out"), hidden),
            [""; 0].map(std::path::PathBuf::from)
        );
    }
}

#[test]
fn merge_requests_are_named_by_url_and_another_server_s_token_is_not_sent() {
    let project = Project::new();
    let (gitlab, _) = three_kinds_of_merge(&project);
    let urls =
        ["3/diffs", "4"].map(|end| format!("{}/{PROJECT}/-/merge_requests/{end}", gitlab.url()));
    project.configure(json!({"source": {"repo": null, "urls": urls}}));
    let refused = producer(&project, &gitlab, "plan", ("GITLAB_TOKEN", TOKEN)).expect(1);
    assert!(refused.stdout.contains("is private and needs a token"), "{}", refused.stdout);
    let refused = producer(&project, &gitlab, "plan", ("GITLAB_TOKEN_WORK", "wrong")).expect(1);
    assert!(refused.stdout.contains("check GITLAB_TOKEN_WORK"), "{}", refused.stdout);
    let forbid = |what| gitlab.state.lock().unwrap().forbidden = what;
    let why = "Access denied: This operation requires a fine-grained personal access token";
    forbid(Some((
        "commits",
        json!({"error": "insufficient_granular_scope", "error_description": why}),
    )));
    let refused = producer(&project, &gitlab, "plan", ("GITLAB_TOKEN_WORK", TOKEN)).expect(1);
    assert!(
        refused.stdout.contains(&format!("{why}; check GITLAB_TOKEN_WORK")),
        "{}",
        refused.stdout
    );
    // The project's own refusal is no error, and no answer to keep either.
    forbid(Some(("commits", json!({"message": "403 Forbidden"}))));
    let events =
        producer(&project, &gitlab, "plan", ("GITLAB_TOKEN_WORK", TOKEN)).expect(0).events();
    assert_eq!(events[0]["reason"], "not_merged");
    forbid(None);
    let events =
        producer(&project, &gitlab, "plan", ("GITLAB_TOKEN_WORK", TOKEN)).expect(0).events();
    assert_eq!(json!([events[0]["action"], events[1]["reason"]]), json!(["try", "not_merged"]));
}

#[test]
fn the_usual_python_client_can_use_the_stand_in() {
    let project = Project::new();
    let (gitlab, _) = three_kinds_of_merge(&project);
    pad(&gitlab);
    gitlab.state.lock().unwrap().throttled = 1;
    let script =
        std::fs::read_to_string(checkout().join("tests/standins/drive_gitlab.py")).unwrap();
    let mut python = user::command(&tool("providers/bin/python"), &project.path(""));
    let seen = Finished::of(python.args(["-c", &script, &gitlab.url(), TOKEN, PROJECT])).expect(0);
    assert_eq!(
        seen.last_event(),
        json!({"merged": 123, "named": ["closed", "merged"], "commits": 2, "closes": "Three doubled is five"})
    );
    assert_eq!(gitlab.state.lock().unwrap().throttled, 0);
}
