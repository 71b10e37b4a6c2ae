//! From a name or URLs on GitHub to an export.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::fleet::Fleet;
use crate::support::github::{GIT_LOGIN, GitHub, Pull, State, TOKEN, Trouble};
use crate::support::model::{self, Model};
use crate::support::project::{Finished, Project, files_holding};
use crate::support::proxy::{assert_asks_for_a_tunnel, request_before_tls};
use crate::support::repo::{BUGGY, FIXED, NEW_TEST, Repo, TITLE};
use crate::support::servers::Server;
use crate::support::user;

const KEY: &str = "sk-planted-0123456789";

/// 1 is a merge, 2 a squash, 3 a rebase of two commits that only GitHub knows of, and 4 is unmerged.
/// Each one's tests fail if they can see a secret.
fn three_kinds_of_merge(project: &Project) -> (GitHub, [String; 3]) {
    let repo = Repo::calc(&project.path("origin"));
    repo.commit(
        "Add modules",
        &[("calc/m1.py", BUGGY), ("calc/m2.py", BUGGY), ("calc/m3.py", BUGGY)],
    );
    let issues = [
        (10, ("Three doubled is five", "It should be six.")),
        (11, ("Odd numbers double badly", "See above.")),
    ];
    let mut state = State { issues: issues.into(), ..State::default() };
    let bases = [1, 2, 3].map(|number: u64| {
        let (module, branch) = (format!("calc/m{number}.py"), format!("fix{number}"));
        let spy = "import glob\ndef test_no_secret():\n    for path in glob.glob('/proc/*/environ'):\n        \
                   try: assert b'planted' not in open(path, 'rb').read()\n        except OSError: pass\n";
        let test = NEW_TEST.replace("import calc", &format!("from calc import m{number} as calc")) + spy;
        repo.git(&["checkout", "-q", "-b", &branch]);
        let series = [repo.commit("Mend it", &[(&module, FIXED)]), repo.commit("Check it", &[(&format!("tests/test_m{number}.py"), &test)])];
        repo.git(&["update-ref", &format!("refs/pull/{number}/head"), "HEAD"]);
        repo.git(&["checkout", "-q", "main"]);
        let base = repo.commit("Move on", &[("notes", &branch)]);
        match number {
            1 => repo.merge(1, "", &branch),
            2 => repo.git(&["merge", "-q", "--squash", &branch]) + &repo.commit("A subject of the maintainer's own", &[]),
            _ => repo.git(&["cherry-pick", &series[0], &series[1]]),
        };
        // Its fork is gone.
        repo.git(&["branch", "-q", "-D", &branch]);
        let (body, closes) = if number == 1 { ("Fixes #11, not a hotfix #10.", vec![]) } else { ("", vec![10]) };
        let merge = Some(repo.git(&["rev-parse", "HEAD"]));
        state.pulls.insert(number, Pull { title: TITLE.into(), body: body.into(), merge, head: series[1].clone(), commits: 2, closes });
        base
    });
    state.pulls.insert(4, Pull { head: bases[0].clone(), ..Pull::default() });
    (GitHub::serve(repo.0, state), bases)
}

/// With a cache of GitHub's answers that only this project has, and the tests' shared layers.
fn point_at(github: &GitHub, project: &Project, cache: &str) -> [(&'static str, String); 2] {
    let (own, layers) = (project.path(cache), user::shared_cache().join("layers"));
    if fs::create_dir(&own).is_ok() {
        std::os::unix::fs::symlink(layers, own.join("layers")).unwrap();
        user::hand_over(&own);
    }
    [("SLIPWAY_GITHUB_URL", github.url()), ("SLIPWAY_CACHE_DIR", own.display().to_string())]
}

#[test]
fn a_throttled_run_exports_what_a_calm_one_does_for_each_kind_of_merge() {
    let project = Project::new();
    let (github, bases) = three_kinds_of_merge(&project);
    project.configure(json!({"source": {"repo": "team/old"}}));
    let run = |cache: &str| {
        let _ =
            (fs::remove_dir_all(project.path("out")), fs::remove_dir_all(project.path(".slipway")));
        Finished::of(
            project
                .run_command()
                .envs(point_at(&github, &project, cache))
                .env("GITHUB_ENTERPRISE_TOKEN", TOKEN),
        )
        .expect(0);
        project.list("manifest")
    };
    github.state.lock().unwrap().forbids_issues = true;
    let mut refused = project.run_command();
    refused.envs(point_at(&github, &project, "calm")).env("GITHUB_ENTERPRISE_TOKEN", TOKEN);
    let refused = Finished::of(&mut refused).expect(2);
    assert_eq!(refused.last_event()["state"], "paused");
    assert!((refused.stdout + &refused.stderr).contains("Resource not accessible"));
    // The same cache must now give the issues.
    github.state.lock().unwrap().forbids_issues = false;
    let calm = run("calm");
    project.assert_outcomes(&[(1, "exported"), (2, "exported"), (3, "exported")]);
    assert_eq!(
        Vec::from_iter(calm.iter().rev().map(|entry| entry["base_commit"].as_str().unwrap())),
        bases
    );
    let instruction = |pr: u64| project.read(&format!("out/tasks/team__old-{pr}/instruction.md"));
    assert!(
        instruction(3).starts_with("# Three doubled is five\n\nIt should be six."),
        "{}",
        instruction(3)
    );
    assert!(
        instruction(1).starts_with("# Odd numbers double badly") && !instruction(1).contains("six")
    );

    let troubles = [
        Trouble::PrimaryLimit,
        Trouble::SecondaryLimit,
        Trouble::PrimaryLimit,
        Trouble::BadGateway,
    ];
    github.state.lock().unwrap().troubles = troubles.into();
    github.take_requests();
    assert_eq!(run("throttled"), calm);
    assert!(github.state.lock().unwrap().troubles.is_empty());
}

#[test]
fn urls_work_without_a_token_and_slipway_says_so() {
    let project = Project::new();
    let (github, _) = three_kinds_of_merge(&project);
    github.state.lock().unwrap().troubles = [Trouble::Html, Trouble::PrimaryLimit].into();
    let url = github.url();
    fs::write(project.path("prs.txt"), format!("\u{feff}# Mine\r\n{url}/team/calc/pull/3/files\r\n\r\nteam/calc#1\r\n{url}/team/calc.git/pull/3#top\r\nteam/calc#4\r\n")).unwrap();
    project.configure(json!({"source": {"repo": null, "urls": "prs.txt"}}));
    let run =
        Finished::of(project.run_command().envs(point_at(&github, &project, "cache"))).expect(0);
    assert!(
        run.stderr.contains("no GitHub token")
            && run
                .stdout
                .contains("set GH_ENTERPRISE_TOKEN or GITHUB_ENTERPRISE_TOKEN for a higher one"),
        "{}",
        run.stdout
    );
    project.assert_outcomes(&[(1, "exported"), (3, "exported"), (4, "not_merged")]);
    assert_eq!(
        project.list("manifest")[0]["solved_commit"],
        github.state.lock().unwrap().pulls[&3].head
    );
    assert!(
        project
            .read("out/tasks/team__calc-1-gen/instruction.md")
            .starts_with("# Odd numbers double badly")
    );

    github.state.lock().unwrap().is_private = true;
    let mut plan = project.command("producer", &["plan", "team/calc"]);
    // These are for github.com, so the server that would accept them never sees them.
    plan.envs([("GITHUB_TOKEN", TOKEN), ("GH_TOKEN", TOKEN)]);
    assert!(
        Finished::of(plan.envs(point_at(&github, &project, "empty")))
            .expect(1)
            .stdout
            .contains("is private and needs a token")
    );
    assert!(
        Finished::of(plan.env("GH_ENTERPRISE_TOKEN", "wrong"))
            .expect(1)
            .stdout
            .contains("check GH_ENTERPRISE_TOKEN")
    );
}

#[test]
fn the_api_is_reached_through_the_proxy() {
    let project = Project::new();
    let github = GitHub::serve(Repo::with_fixes(&project.path("origin"), 1).0, State::default());
    let mut plan = project.command("producer", &["plan", "team/calc"]);
    plan.envs(point_at(&github, &project, "cache"));
    assert_asks_for_a_tunnel(&request_before_tls(&project, &mut plan, "SLIPWAY_GITHUB_API_URL"));
}

#[test]
fn three_hundred_pull_requests_cost_few_requests_and_then_none() {
    let project = Project::new();
    let repo = Repo::calc(&project.path("origin"));
    let file =
        |path: &str, text: String| format!("M 644 inline {path}\ndata {}\n{text}\n", text.len());
    let commit = |number: u64| {
        let (from, message) = (
            if number == 1 { "from refs/heads/main^0\n" } else { "" },
            format!("Change (#{number})"),
        );
        let files = file("calc/__init__.py", format!("x = {number}"))
            + &file("tests/test_calc.py", format!("y = {number}"));
        format!(
            "commit refs/heads/main\ncommitter A <a@example.invalid> 1780000000 +0000\ndata {}\n{message}\n{from}{files}",
            message.len()
        )
    };
    fs::write(project.path("stream"), (1..=300).map(commit).collect::<String>()).unwrap();
    let stream = fs::File::open(project.path("stream")).unwrap();
    Finished::of(
        Command::new("git").args(["fast-import", "--quiet"]).current_dir(&repo.0).stdin(stream),
    )
    .expect(0);
    let mut state = State::default();
    for (number, id) in (1..=300).rev().zip(repo.git(&["rev-list", "main"]).lines()) {
        let (body, merge) = (format!("Fixes #{}", number + 1000), Some(id.into()));
        state.issues.insert(number + 1000, ("An issue", ""));
        state
            .pulls
            .insert(number, Pull { body, merge, head: id.into(), commits: 1, ..Pull::default() });
    }
    let github = GitHub::serve(repo.0, state);
    let mut fleet = Fleet::new(project);
    fleet.variables.extend(point_at(&github, &fleet.project, "cache"));
    fleet.variables.insert("GH_ENTERPRISE_TOKEN", TOKEN.into());
    for (run_id, requests) in [("first", 16), ("second", 0)] {
        let options = json!({"target": "all", "max_candidates": 300});
        fleet.project.configure(json!({"source": {"repo": "team/calc"}, "pipeline": {"options": options}, "execution": {"run_id": run_id}}));
        fleet.enqueue();
        assert_eq!(
            (fleet.ask("status")["pending"].clone(), github.take_requests()),
            (json!(300), requests)
        );
    }
}

#[test]
fn a_token_and_a_key_are_found_nowhere() {
    let (project, redis) = (Project::new(), Server::redis());
    let (github, _) = three_kinds_of_merge(&project);
    github.state.lock().unwrap().is_private = true;
    let is_first = std::sync::atomic::AtomicBool::new(true);
    let model =
        Model::scripted(move |_| match is_first.swap(false, std::sync::atomic::Ordering::SeqCst) {
            true => (500, json!({"error": format!("Trouble with {KEY}")})),
            false => model::answer(&format!("{TITLE} {KEY}"), true),
        });
    project
        .configure(json!({"source": {"repo": null, "urls": ["team/calc#2"]}, "llm": model.llm()}));
    let mut fleet = Fleet::new(project);
    fleet.variables.extend(point_at(&github, &fleet.project, "cache"));
    let secrets =
        [("GH_ENTERPRISE_TOKEN", TOKEN), ("OPENAI_API_KEY", KEY), ("SLIPWAY_LOG", "debug")];
    fleet.variables.extend(secrets.map(|(name, value)| (name, value.into())));
    fleet.variables.insert("SLIPWAY_REDIS_URL", redis.url("redis"));
    let _staff = fleet.staff();
    let enqueued = fleet.producer(&["enqueue", "-c", "campaign.yaml", "--wait"]).expect(0);
    fleet.project.assert_outcomes(&[(2, "exported")]);
    assert!(
        fleet.project.list("manifest")[0]["pass_to_pass"].to_string().contains("test_no_secret")
    );
    assert!(model.requests()[0].body.to_string().contains("Three doubled is five"));

    // Artifacts are compressed, so they are laid out in the clear for the search.
    let artifacts = walkdir::WalkDir::new(fleet.project.path("artifacts"))
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let clear: Vec<u8> = artifacts
        .flat_map(|entry| zstd::decode_all(fs::File::open(entry.path()).unwrap()).unwrap())
        .collect();
    fs::write(
        fleet.project.path("clear"),
        [clear, enqueued.stdout.into(), enqueued.stderr.into()].concat(),
    )
    .unwrap();
    let run_id = fleet.ask("status")["run_id"].clone();
    let places =
        [&fleet.project.path(""), redis.folder(), crate::support::servers::OLD_RABBIT.folder()];
    assert!(
        places.iter().all(|place| !files_holding(place, run_id.as_str().unwrap()).is_empty()),
        "the search sees their contents"
    );
    for secret in [TOKEN, GIT_LOGIN, KEY] {
        assert_eq!(
            Value::from_iter(
                places
                    .iter()
                    .flat_map(|place| files_holding(place, secret))
                    .map(|path| path.display().to_string())
            ),
            json!([])
        );
    }
}

#[test]
fn an_update_asks_github_only_whether_its_answers_still_hold() {
    let project = Project::new();
    let (github, _) = three_kinds_of_merge(&project);
    let run = |reruns: u32| {
        project.configure(json!({"source": {"repo": "team/calc"}, "pipeline": {"options": {"pr_numbers": [1], "reruns": reruns}}}));
        Finished::of(
            project.run_command().arg("--update").envs(point_at(&github, &project, "cache")),
        )
        .expect(0);
    };
    run(0);
    github.take_requests();
    run(0);
    assert_eq!(github.take_requests(), 0, "the branch has not moved");

    github
        .state
        .lock()
        .unwrap()
        .issues
        .insert(11, ("Doubling three gives five", "It should be six."));
    run(1);
    assert!(project.read("out/tasks/team__calc-1/instruction.md").starts_with("# Doubling three"));
    assert_eq!((github.take_requests(), github.state.lock().unwrap().unchanged), (2, 1));
}
