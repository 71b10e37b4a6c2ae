//! `producer report`, as a reader meets it in a browser.

mod browser;
mod ledger;
mod many;

use std::fs;

use serde_json::{Value, json};
use slipway_recipes::vocabulary::SkipReason;

use crate::support::fleet::Fleet;
use crate::support::project::{Project, names_in};
use crate::support::repo::{FIXED, NEW_TEST, Repo, SOURCE, TESTS, TITLE};
use browser::Browser;

const HOSTILE: &str =
    "</script><img src=x onerror=\"ran=1\"><script>ran=1</script> '&amp;\u{2028}<!--";

fn report(project: &Project, flags: &[&str]) -> Value {
    project.producer(&[&["report", "--json"], flags].concat()).expect(0).last_event()
}

fn listed(page: &mut Browser) -> Vec<String> {
    page.texts(".row .name")
}

fn open_row(page: &mut Browser, name: &str) {
    page.set("text", name);
    page.press(".row > summary", name);
    page.wait_for(".row[open] .story");
}

/// #1 is exported, with hostile text in its title, diff and test output. The others are skipped.
fn hostile_campaign() -> Project {
    let project = Project::new();
    let repo = Repo::calc(&project.path("repo"));
    let fixed = format!("{FIXED}# {HOSTILE} \x1b[2J\n");
    let tests = format!(
        "{NEW_TEST}\ndef test_four():\n    print({})\n    assert calc.double(4) == 8\n",
        json!(HOSTILE)
    );
    repo.squash(1, &format!("{TITLE}\n\nSeen on {HOSTILE}"), &[(SOURCE, &fixed), (TESTS, &tests)]);
    repo.squash(2, &format!("{HOSTILE}\x07"), &[("README.md", "Words\n")]);
    repo.squash(3, "Add an untested constant", &[(SOURCE, &format!("{fixed}A = 1\n"))]);
    let (source, tests) =
        (format!("{fixed}A = 2\n"), format!("{tests}\ndef test_nothing():\n    pass\n"));
    repo.squash(4, "Change the constant", &[(SOURCE, &source), (TESTS, &tests)]);
    project.configure(json!({}));
    project
}

fn assert_overview_matches(page: &mut Browser, status: &Value) {
    let counts = ["pull_requests", "exported", "skipped", "failed", "unused"];
    assert_eq!(page.texts("#counts strong"), counts.map(|key| status[key].to_string()));
    let passed = status["stages"].as_object().unwrap().values().map(|stage| &stage["passed"]);
    let funnel = [&status["pull_requests"]].into_iter().chain(passed).map(Value::to_string);
    assert_eq!(page.texts("#funnel strong"), Vec::from_iter(funnel));
    let notes = status["notes"].as_array().unwrap().iter();
    let notes = notes.map(|note| note.as_str().unwrap().replace('`', ""));
    assert_eq!(page.texts("#notes p"), Vec::from_iter(notes));
    let advice = SkipReason::NoTestChange.advice().unwrap().replace('`', "");
    assert!(page.text("#reasons").contains(&advice[1..]));
    let sandbox = page.texts("#time tbody td:nth-child(4)");
    assert!(sandbox[1] == "–" && sandbox[3].ends_with('s'), "{sandbox:?}");
    let total = page.texts("#cost tfoot td");
    let [task, task_usd, skips, skips_usd] =
        [0, 1, 2, 3].map(|at| total[at].trim_start_matches('$').parse::<f64>().unwrap());
    assert!(task * status["exported"].as_f64().unwrap() > skips && skips > 0.0, "{total:?}");
    assert!(task_usd > 0.0 && (skips_usd / (skips * 0.05 / 3600.0) - 1.0).abs() < 0.2, "{total:?}");
}

fn assert_filters_work(page: &mut Browser) {
    assert_eq!(listed(page), ["#4", "#3", "#2", "#1"]);
    for (filter, value, expected) in [
        ("outcome", "skipped", &["#4", "#3", "#2"][..]),
        ("outcome", "failed", &[]),
        ("reason", "no_source_change", &["#2"]),
        ("stage", "contrast", &["#4"]),
        ("decoys", "without", &["#1"]),
        ("kind", "bug", &["#1"]),
        ("rate", "not measured", &["#1"]),
        ("text", "CONSTANT untested", &["#3"]),
        ("text", "<img", &["#2"]),
    ] {
        page.set(filter, value);
        assert_eq!(listed(page), expected, "{filter}={value}");
        page.press("#clear", "");
    }
    page.press("#reasons button", "no_contrast");
    assert_eq!(listed(page), ["#4"]);
    assert_eq!(page.eval("location.hash"), "#reason=no_contrast");
    page.eval("location.hash = 'outcome=exported&open=repo%231'");
    page.wait_for(".row[open] .story");
    assert_eq!(listed(page), ["#1"]);
}

#[test]
fn a_real_campaign_is_shown_whole_and_its_text_stays_text() {
    let project = hostile_campaign();
    let status = project.run().last_event();
    project.assert_outcomes(&[
        (1, "exported"),
        (2, "no_source_change"),
        (3, "no_test_change"),
        (4, "no_contrast"),
    ]);
    project.producer(&["audit", "out", "--checks", "weak_tests"]).expect(0);
    assert_eq!(report(&project, &[])["pull_requests"], 4);
    let mut page = Browser::open(&project.path("report.html"));
    assert_overview_matches(&mut page, &status);
    assert_filters_work(&mut page);
    assert!(page.text(".audit").contains("weak_tests: 1 tried, 0 found"));

    let instruction = page.text(".instruction");
    assert!(instruction.contains(TITLE) && instruction.contains("</script>"), "{instruction}");
    assert!(project.read("out/tasks/repo-1/instruction.md").contains(instruction.trim()));
    assert_eq!(page.texts(".source .removed"), ["-    return n + 2\n"]);
    assert!(page.text(".source .added").contains(&format!("{HOSTILE} \u{fffd}[2J")));
    let entry = project.list("manifest").remove(0);
    for (selector, key) in [(".fail-to-pass", "fail_to_pass"), (".pass-to-pass", "pass_to_pass")] {
        assert_eq!(json!(Vec::from_iter(page.text(selector).lines())), entry[key]);
    }
    assert_eq!(page.text("mark"), format!("{TESTS}::test_four\n{TESTS}::test_three\n"));
    assert!(page.text(".tests .added").contains("+    assert calc.double(3) == 6"));
    assert_eq!(page.text(".task-id"), "repo-1");
    page.press(".log summary", "run 1 on the old source");
    assert!(page.text(".log[open] pre").contains("</script><img src=x"));

    assert!(page.text(".log[open] .canary").contains("_PLANTED_TO_FAIL.py"));

    for width in [340, 768, 1280] {
        page.set_width(width);
        assert_eq!(page.clipped(), json!([]), "at {width}");
    }
    assert!(page.eval("document.querySelector('.source').clientWidth").as_u64() > Some(1000));
    let background = "getComputedStyle(document.body).backgroundColor";
    let light = page.eval(background);
    page.press("#theme", "");
    assert_ne!(page.eval(background), light);

    page.press("#clear", "");
    open_row(&mut page, "#2");
    assert_eq!(page.text(".row .title"), format!("{HOSTILE}\u{fffd}"));
    assert_eq!(page.eval("[typeof ran, document.images.length]"), json!(["undefined", 0]));
    page.assert_quiet();
    let parse = "try { document.body.innerHTML = '<b>' } catch (error) { error.name }";
    assert_eq!(page.eval(parse), "TypeError", "the policy forbids parsing HTML");
}

#[test]
fn a_skip_that_wide_admits_is_not_called_beyond_any_setting() {
    let project = Project::new();
    let added = SOURCE.replace(".py", "_more.py");
    let files = [(SOURCE, FIXED), (&*added, "A = 1\n"), (TESTS, NEW_TEST)];
    Repo::calc(&project.path("repo")).squash(1, TITLE, &files);
    project.configure(json!({}));
    project.run();
    project.assert_outcomes(&[(1, "unsupported_change")]);
    report(&project, &[]);
    let mut page = Browser::open(&project.path("report.html"));
    assert_eq!(page.text("#reasons .advice"), "accept: wide admits some of these.");
}

#[test]
fn a_hundred_thousand_pull_requests_are_paged_and_their_details_bounded() {
    let project = Project::new();
    ledger::fill(&project, 100_000, 40);
    let written = report(&project, &["large", "--max-details-mb", "1"]);
    let left_out = written["left_out"].as_u64().unwrap();
    assert!((20..35).contains(&left_out), "{written}");
    let html = project.read("report.html");
    let stories = html.lines().filter(|line| line.contains("data-kind=\"stories\""));
    assert!(stories.map(str::len).sum::<usize>() <= 1 << 20 && html.len() < 6 << 20);

    let mut page = Browser::open(&project.path("report.html"));
    assert_eq!(page.texts("#counts strong"), ["100,000", "0", "99,960", "0", "0", "40"]);
    assert!(page.text("#notes").contains("has not ended"));
    page.press("#list .last", "");
    assert_eq!(page.texts("#list .shown"), ["99,951–100,000 of 100,000"; 2]);
    assert_eq!(listed(&mut page).last().unwrap(), "#100000");
    assert!(page.eval("document.querySelectorAll('*').length").as_u64().unwrap() < 1000);
    page.set("text", "#100000");
    assert_eq!(listed(&mut page), ["#100000"]);

    let (last_kept, first_left) = (40 - left_out, 41 - left_out);
    open_row(&mut page, &format!("#{last_kept}"));
    let log = page.text(".log pre");
    assert!(log.starts_with(&format!("start of {last_kept}\n")));
    assert!(log.ends_with(&format!("end of {last_kept}")) && log.len() < 65 << 10);
    assert!(page.text(".story").contains("were cut"));
    open_row(&mut page, &format!("#{first_left}"));
    assert!(page.text(".story").contains(&format!("producer explain 'owner/name#{first_left}'")));
    assert!(page.text("#left-out").contains(&format!("from owner/name#{first_left} on")));
    page.press("#left-out button", "");
    assert_eq!(listed(&mut page), Vec::from_iter((first_left..=40).map(|pr| format!("#{pr}"))));
    page.assert_quiet();
}

#[test]
fn a_lost_artifact_costs_only_its_own_logs() {
    let project = Project::new();
    ledger::fill(&project, 5, 2);
    let folder = project.path(".slipway/large/artifacts/large");
    let mut artifacts = Vec::from_iter(names_in(&folder).iter().map(|name| folder.join(name)));
    artifacts.sort_by_key(|path| path.metadata().unwrap().len());
    fs::remove_file(artifacts.last().unwrap()).unwrap();
    assert_eq!(report(&project, &["--out", "new/r.html"])["unread_artifacts"], 1);
    assert_eq!(names_in(&project.path("new")), ["r.html"]);

    let mut page = Browser::open(&project.path("new/r.html"));
    assert!(page.text("#notes").contains("1 of the artifacts could not be read"));
    let stories = ["#1", "#2"].map(|name| {
        open_row(&mut page, name);
        page.text(".story")
    });
    for words in ["is missing", "end of"] {
        assert_eq!(stories.iter().filter(|story| story.contains(words)).count(), 1, "{words}");
    }
}

#[test]
fn a_report_that_cannot_be_finished_leaves_the_old_one() {
    let project = Project::new();
    ledger::fill(&project, 5, 1);
    assert_eq!(report(&project, &["--max-details-mb", "0"])["left_out"], 1);
    let (old, names) = (project.read("report.html"), names_in(&project.path("")));
    let refusal = project.producer(&["report", "--out", ".slipway"]).expect(2).stderr;
    assert!(refusal.contains("not a regular file"), "{refusal}");
    // Without the campaign's own artifact, nothing can be said of it.
    fs::remove_dir_all(project.path(".slipway/large/artifacts/large")).unwrap();
    project.producer(&["report"]).expect(1);
    assert_eq!((project.read("report.html"), names_in(&project.path(""))), (old, names));
}

#[test]
fn a_fleet_s_campaign_is_reported_with_the_repository_that_it_could_not_read() {
    let project = Project::new();
    Repo::calc(&project.path("one")).squash(7, "Say more", &[("README.md", "Words\n")]);
    let gone = format!("file://{}", project.path("gone").display());
    let campaign = json!({"source": {"repos": ["./one", gone]}});
    fs::write(project.path("campaign.yaml"), campaign.to_string()).unwrap();
    crate::support::user::hand_over(&project.path(""));
    let fleet = Fleet::new(project);
    fleet.enqueue();
    let _staff = fleet.staff();
    fleet.finish();
    assert_eq!(fleet.ask("report")["pull_requests"], 1);

    let mut page = Browser::open(&fleet.project.path("report.html"));
    assert_eq!(listed(&mut page), ["one#7"]);
    assert!(page.text("#notes .failed").contains("gone could not be read"));
}
