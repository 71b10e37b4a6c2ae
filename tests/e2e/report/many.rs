//! A running campaign of many repositories, with failures and no task.

use serde_json::json;

use super::browser::Browser;
use super::{ledger, listed, report};
use crate::support::project::Project;

const REPOS: u32 = 30;

fn assert_repositories_and_causes_lead_to_their_rows(page: &mut Browser) {
    let first = page.texts("#repositories tbody tr:first-child > *");
    assert!(first[0].ends_with("-29"), "the costliest is first: {first:?}");
    assert_eq!(first[1..], ["2", "0", "0", "$0.00006", "bootstrap_failed1 failed"]);
    page.press("#repositories-pager .last", "");
    assert_eq!(page.text("#repositories-pager .shown"), "21–30 of 30");
    page.press("#repositories thead button", "Cost");
    page.press("#repositories tbody button", "");
    assert!(listed(page).len() == 5 && listed(page).iter().all(|name| name.contains("one-0#")));

    let causes = page.texts("#causes tbody tr > *");
    assert_eq!(causes[..4], ["bootstrap_failed: … no module common", "10.0", "20", "20"]);
    assert_eq!(causes[4..], ["bootstrap_failed: … no module rare", "5.0", "10", "10"]);
    page.press("#causes button", "rare");
    assert_eq!(listed(page).len(), 10);
}

fn assert_each_count_lists_as_many(page: &mut Browser) {
    let counts = page.eval(
        "(async () => { const pairs = []; \
           for (const one of document.querySelectorAll(':is(#funnel, #counts) button:enabled')) { \
             await one.onclick(); \
             pairs.push([one.textContent.match(/\\d+/)[0], document.querySelector('#list .shown').textContent.split(' ').pop()]); \
           } return pairs; })()",
    );
    let counts = counts.as_array().unwrap();
    assert!(counts.len() >= 10 && counts.iter().all(|pair| pair[0] == pair[1]), "{counts:?}");
}

fn assert_back_and_reload_keep_the_view(page: &mut Browser) {
    page.press("#clear", "");
    for typed in ["m", "me", "mend"] {
        page.set("text", typed);
    }
    page.set("outcome", "skipped");
    page.press("#list .next", "");
    assert_eq!(page.texts("#list .shown"), ["51–90 of 90"; 2]);
    let last = listed(page).pop().unwrap();
    page.press(".row > summary", &last);
    page.wait_for(".row[open] .story");
    page.reload();
    let is_in_sight = "((box) => box.top >= 0 && box.top < innerHeight)(document.querySelector('.row[open]').getBoundingClientRect())";
    assert_eq!(page.eval(is_in_sight), true);
    assert!(
        page.eval("document.querySelector('.story a').href")
            .as_str()
            .unwrap()
            .ends_with("-one-29/pull/5")
    );

    let mut back = || {
        page.go_back();
        (page.texts("#list .shown").remove(0), page.eval("location.hash"))
    };
    assert_eq!(back(), ("51–90 of 90".into(), json!("#text=mend&outcome=skipped&page=2")));
    assert_eq!(back(), ("1–50 of 90".into(), json!("#text=mend&outcome=skipped")));
    assert_eq!([back().1, back().1], ["#text=mend", ""]);
}

#[test]
fn every_part_leads_to_its_rows_and_fits_any_screen() {
    let project = Project::new();
    ledger::fill_many(&project, REPOS);
    report(&project, &[]);
    let mut page = Browser::open(&project.path("report.html"));
    assert_eq!(page.texts("#counts strong"), ["150", "0", "90", "30", "0", "30"]);
    assert!(page.text("#notes").contains("has not ended"));
    assert_repositories_and_causes_lead_to_their_rows(&mut page);
    assert_each_count_lists_as_many(&mut page);
    assert_back_and_reload_keep_the_view(&mut page);

    page.set("text", "#2");
    assert!(
        listed(&mut page).len() == 30 && listed(&mut page).iter().all(|name| name.ends_with("#2"))
    );
    page.eval("location.hash = 'reason=flaky'");
    assert_eq!(page.texts("#list .shown")[0], "No pull request matches.");
    page.press("#clear", "");
    for width in [340, 390, 768, 1280] {
        page.set_width(width);
        assert_eq!(page.clipped(), json!([]), "at {width}");
        let title =
            page.eval("document.querySelector('.row .title').getBoundingClientRect().width");
        assert!(title.as_f64().unwrap() > f64::from(width) / 3.0, "at {width}: {title}");
    }
    page.assert_quiet();
}
