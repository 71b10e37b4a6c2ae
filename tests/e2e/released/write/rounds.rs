use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::released::archive::{pack, unwritten};
use crate::released::rounds::*;
use crate::released::sample::{DESTINATION, MODEL_URL, REPO_URL, RUN_ID, Sample};
use crate::support::model::{Model, answer};
use crate::support::repo::{BUGGY, OLD_TEST, Repo, SOURCE, TESTS, TITLE};
use crate::support::wait_until;

/// It answers until a pull request is where the sample wants it, and then counts it as `held`.
fn model(held: Arc<AtomicUsize>) -> Model {
    Model::scripted(move |request| {
        let (is_audited, is_second) = (request.contains("test_43"), request.contains("your_draft"));
        let is_far_enough = is_repair(request)
            || (is_review(request) && request.contains(PAID_FOR))
            || (is_audited && is_second);
        if is_far_enough {
            held.fetch_add(1, Ordering::SeqCst);
            loop {
                std::thread::park();
            }
        }
        match (is_review(request), request.contains(OFF_TOPIC) || is_audited) {
            (true, true) => review(request, "is wrong"),
            (true, false) => review(request, "doubled must be six"),
            (false, true) => answer(&format!("{OFF_TOPIC} See `twice`."), true),
            (false, false) => answer(if is_second { PAID_FOR } else { "Doubling is wrong." }, true),
        }
    })
}

fn repository(sample: &Sample) -> Repo {
    // The era learns to install this one.
    let files = [(SOURCE, BUGGY), (TESTS, OLD_TEST), ("tests/conftest.py", "import six")];
    let repo = Repo::new(&sample.project.path("work"), &files);
    let test = |n: u32| format!("def test_{n}():\n    assert calc.double({n}) == {}\n", 2 * n);
    let needy = format!("import os, pytz\n{}    assert os.getenv('MODE') == 'on'\n", test(3));
    // With more tests than a review can show, the audit's rules still have a say.
    let many = (3..44).map(test).collect();
    for (pr, tests) in [(IN_REPAIR, needy), (IN_REVIEW, test(3)), (SENT_BACK_BY_THE_AUDIT, many)] {
        let (module, path) = (format!("calc/m{pr}.py"), format!("tests/test_m{pr}.py"));
        // Were the fixes alike, the audit would find each one in the others' modules.
        let code = |body: &str| {
            format!("def double(n{pr}):\n    {}\n", body.replace('N', &format!("n{pr}")))
        };
        let tests = format!(
            "from calc import m{pr} as calc\n{tests}def test_two():\n    assert calc.double(2) == 4\n"
        );
        repo.commit("Add a module", &[(&module, &code("return N + 2"))]);
        repo.squash(pr, TITLE, &[(&module, &code("twice = N * 2; return twice")), (&path, &tests)]);
    }
    repo
}

#[test]
#[ignore = "writes into the checkout; run it once for a release"]
fn sample() {
    let (archive, held) = (unwritten(ARCHIVE), Arc::new(AtomicUsize::new(0)));
    let sample = Sample { model: model(held.clone()), ..Sample::new() };
    sample.publish(&repository(&sample));
    let options = json!({
        "target_per_repo": 3, "model_repair": true, "review": true,
        "audit": true, "audit_runs": 1, "audit_budget_sec": 0,
    });
    let project = &sample.project;
    project.configure(json!({
        "source": {"repo": REPO_URL},
        "pipeline": {"options": options},
        "llm": {"provider": "openai", "model": "scripted", "endpoint": MODEL_URL, "budget_usd": 100},
        "execution": {"run_id": RUN_ID},
        "output": {"destination": DESTINATION},
    }));
    let mut run = project.spawn(project.run_command().arg("-j4").envs([sample.proxy()]), "run.log");
    wait_until("all three are held", || {
        assert!(run.0.try_wait().unwrap().is_none(), "the campaign has ended");
        held.load(Ordering::SeqCst) == 3
    });
    run.signal("INT");
    assert_eq!(run.exit_code(), Some(130));
    pack(&project.path(""), "campaign.yaml repo .slipway out", &archive);
}
