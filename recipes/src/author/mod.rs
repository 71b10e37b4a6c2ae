//! Writing a task's instruction, with a model or from what the tests showed.

mod boilerplate;
mod brief;
mod demands;
mod failing;
mod fix_names;
mod labelling;
mod leaks;
mod more_tests;
mod old_code;
mod own_words;
mod passages;
mod prompt;
mod references;
mod reply;
mod report;
mod review;
pub(crate) mod sections;

pub use brief::{Brief, Description, Instruction, Issue};
pub(crate) use fix_names::FixNames;
pub(crate) use leaks::Secrets;
pub use prompt::Prompt;
pub(crate) use prompt::object_of;
pub use references::{OwnHistory, hashes_in};
pub use review::{Judged, Revision};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;
    use crate::contrast::{Contrast, Examples, Unseen};
    use crate::vocabulary::{Recipe, Rules, SkipReason, Verdict};

    pub(super) const FIX_LINE: &str = "return sum(values) / len(values)";

    pub(super) fn with_brief<T>(
        recipe: Recipe,
        title: &str,
        body: &str,
        act: impl Fn(&Brief) -> T,
    ) -> T {
        let new = format!("def mean(values):\n    {FIX_LINE}\ndef median(values): pass\n");
        let states = states_of(
            &[("pkg/__init__.py", "def mean(values):\n    return 0\n")],
            &[
                ("pkg/__init__.py", &new),
                ("tests/test_avg.py", "def test_mean_of_two(): pkg.median"),
            ],
        );
        let fail_to_pass = vec!["tests/test_avg.py::test_mean_of_two[1]".to_owned()];
        let unseen = vec![Unseen { test: "t".into(), input: "[7, 9]".into() }];
        let examples = Some(Examples::Found { page: "PAGE".into(), are_all_new: false, unseen });
        let contrast = Contrast { fail_to_pass, examples, ..Contrast::default() };
        let history =
            OwnHistory { repo: "a/b".into(), pr: 12, commits: ["3f2a9bc1d".into()].into() };
        let description = Description {
            title: title.into(),
            body: body.into(),
            history,
            ..Description::default()
        };
        act(&Brief::new(
            &Rules::defaults(recipe),
            &description,
            crate::change::Suite::of(&states),
            &contrast,
        )
        .unwrap())
    }

    fn from_model(instruction: &str) -> Verdict<Instruction> {
        let reply = serde_json::json!({"analysis": "private", "instruction": instruction});
        with_brief(Recipe::SweNext, "", "", |brief| brief.read_reply(&reply.to_string()))
    }

    #[test]
    fn own_words_lose_every_leak_and_gain_the_interface() {
        let body = format!(
            "It is always zero. See https://github.com/a/b/pull/7 and a/b#9.\n\n    {FIX_LINE}\n\n\
             Broken since 3f2a9bc1d. Covered by test_mean_of_two.\n\nCo-authored-by: A <a@b.c>\n"
        );
        let instruction =
            with_brief(Recipe::SweNext, "Make mean work (#12)", &body, |b| b.own_words());
        assert_eq!(
            instruction.unwrap().text,
            "# Make mean work\n\nIt is always zero.\n\nBroken since an earlier change.\n\n## Interface\n\n\
             Your change must provide these, under exactly these names:\n\n\
             - In module `pkg`: `def median(values)`"
        );
    }

    fn report(title: &str, issue: Option<&str>) -> String {
        with_brief(Recipe::SweNext, title, "Divide the sum by the count.", |brief| {
            let issues = issue
                .map(|body| Issue { title: "Help".into(), body: body.into() })
                .into_iter()
                .collect();
            let description = Description { issues, ..brief.description.clone() };
            let brief = Brief::new(brief.rules, &description, brief.suite, brief.contrast).unwrap();
            let text = brief.without_a_model().unwrap().text;
            assert!(text.contains("PAGE\n\n## Interface"), "{text}");
            text.split_once("\n\n## Examples").unwrap().0.into()
        })
    }

    #[test]
    fn a_report_has_what_came_before_the_fix_less_the_unseen_input() {
        assert_eq!(report("The mean is zero", None), "# The mean is zero");
        assert_eq!(
            report("Mean", Some("It is zero. `mean([7,9])` shows it. Try `len`.")),
            "# Help\n\nIt is zero."
        );
        for title in ["Fix #7", "Divide by len()", "The mean of [7, 9] is zero"] {
            assert_eq!(
                report(title, None),
                "# Make the code do what these examples expect",
                "{title}"
            );
        }
    }

    #[test]
    fn boilerplate_is_no_description() {
        let reason = |title| {
            with_brief(Recipe::SweGen, title, "", |b| b.own_words()).err().map(|s| s.reason)
        };
        assert_eq!(reason("Test and fix for #348"), Some(SkipReason::NoDescription));
        assert_eq!(reason("Fix mean"), None);
    }

    #[test]
    fn a_model_that_leaks_is_refused() {
        for leak in [
            "Use `return sum( values )/len( values )`.",
            "Pass test_mean_of_two.",
            "See test_avg.py",
        ] {
            let skip = from_model(&format!("The mean of a list is wrong. {leak}")).unwrap_err();
            assert_eq!(skip.reason, SkipReason::InstructionLeak, "{leak}");
        }
        let text = from_model("The mean of `#123` and 'deadbeef01' is wrong (#4).").unwrap().text;
        assert!(text.starts_with("The mean of `#123` and 'deadbeef01' is wrong.\n"), "{text}");
    }

    #[test]
    fn only_swe_next_shows_the_model_the_fix() {
        let request =
            |recipe| with_brief(recipe, "Fix mean", FIX_LINE, |brief| brief.prompt(None, 1).user);
        assert!(request(Recipe::SweNext).contains(FIX_LINE));
        assert!(!request(Recipe::SweGen).contains("sum("));
    }

    #[test]
    fn replies_must_have_the_shape_that_was_asked_for() {
        let reason = |reply: &str| {
            with_brief(Recipe::SweGen, "", "", |brief| brief.read_reply(reply))
                .err()
                .map(|s| s.reason)
        };
        let good = r#"{"is_substantial": true, "reason": "r", "tags": ["a", "b", "c"],
                       "instruction": "The mean of a list is always zero."}"#;
        assert_eq!(reason(good), None);
        assert_eq!(reason(&format!("```json\n{good}\n```")), None);
        assert_eq!(reason(&good.replace("true", "false")), Some(SkipReason::NotSubstantial));
        assert_eq!(reason(&good.replace(r#""a", "#, "")), Some(SkipReason::BadAuthorReply));
        assert_eq!(reason(&good[..40]), Some(SkipReason::BadAuthorReply));
    }
}
