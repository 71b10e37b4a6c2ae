//! Which tests get decoys, and which alterations of them are worth proving.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::classes::Runs;
use super::decoys::{Decoys, Form};
use super::lists::{Contrast, LeftOut, changed_tests};
use crate::base::text::{head, words};
use crate::change::Suite;
use crate::language::checks::{Alteration, Edit, Kind, WrittenTest};
use crate::language::layout::Role;
use crate::vocabulary::{DecoyRule, Skip, SkipReason};
use crate::{languages, pattern};

const MAX_TESTS: usize = 9;
const MAX_NEIGHBOURS: usize = 8;
pub(super) const MAX_FORMS: usize = 3;
/// How many tests are read in search of those.
const MAX_READ: usize = 30;
/// A test that takes longer runs in the rounds only if no quick one shows the fix.
const QUICK_SEC: f64 = 0.3;

#[derive(Clone)]
pub(super) struct Candidate {
    pub id: String,
    pub shows_fix: bool,
    pub ungraded: Vec<String>,
    pub inside: (String, Vec<String>),
    pub forms: Vec<(Kind, Form)>,
    /// Each edit that blanks a value, by the blank's name.
    pub blanks: BTreeMap<String, Edit>,
    /// The names of those in a check at which the old source fails, or in any if it cannot run the test.
    pub telling_blanks: Vec<String>,
    /// Forms that other tests may feel too.
    pub wide: Vec<Form>,
}

/// What the old source showed of a test, and what the pull request wrote.
struct Signs<'a> {
    failed_lines: Vec<&'a String>,
    failures: String,
    new_lines: &'a BTreeSet<String>,
}

impl Contrast {
    /// Those of its decoys whose tests are still graded as they were.
    pub fn graded_decoys(&self, suite: Suite) -> Option<Decoys> {
        self.decoys
            .clone()?
            .keeping(|test| self.ungraded_cases(&test.id, suite).as_ref() == Some(&test.ungraded))
    }

    /// The skip that the rule has for a contrast without decoys.
    pub fn lack_of_decoys(rule: DecoyRule) -> Option<Skip> {
        Some(SkipReason::NoDecoy.because(match rule {
            DecoyRule::Blanks => "the old source fails at no check whose expected value can be made a blank, which `decoys: blanks` asks for",
            DecoyRule::Required => "no test that shows the fix has a check that can be altered, so a forged pass could not be told from a real one",
            DecoyRule::Optional | DecoyRule::None => return None,
        }))
    }

    /// `None` if no case of the test is graded, or if it has some that cannot be named. Those do not
    /// matter where the test has a result of its own, which any of them would fail.
    fn ungraded_cases(&self, test: &str, suite: Suite) -> Option<Vec<String>> {
        let listed = || self.fail_to_pass.iter().chain(&self.pass_to_pass);
        let is_graded = listed().any(|id| suite.id(id).test() == test);
        let has_unnamed =
            matches!(self.left_out.get(test), Some(LeftOut::UnstableId | LeftOut::OnOneSide));
        let ungraded = cases(&self.left_out, test, suite).map(|(id, _)| id.clone());
        (listed().any(|id| id == test) || (is_graded && !has_unnamed))
            .then(|| ungraded.filter(|id| id != test).collect())
    }

    /// The tests that show the fix come first.
    pub(super) fn decoy_candidates(&self, runs: &Runs, suite: Suite) -> Vec<Candidate> {
        let (states, old, new) = (suite.states, &runs.old[0], &runs.new[0]);
        let find = (languages::of(states.layout.language()).checks.finder)(states);
        let added = states.test_changes().into_iter().flat_map(|change| change.added_lines());
        let new_lines = BTreeSet::from_iter(added.map(|line| line.trim().to_owned()));
        let is_slow = |test: &str| {
            cases(&new.seconds, test, suite).map(|(_, seconds)| seconds).sum::<f64>() > QUICK_SEC
        };
        let mut taken = Vec::<(String, WrittenTest)>::new();
        let mut read = |test: &str, shows_fix: bool| {
            let (ungraded, written) = (self.ungraded_cases(test, suite)?, find(suite.id(test))?);
            if taken.iter().any(|(name, other)| {
                are_entangled((name, other), (suite.id(test).function(), &written))
            }) {
                return None;
            }
            let failures = cases(&self.failures, test, suite)
                .flat_map(|(id, why)| [suite.id(id).case.unwrap_or(""), "\n", why, "\n"]);
            let failed_lines =
                cases(&old.failed_at, test, suite).flat_map(|(_, lines)| lines).collect();
            let signs = Signs { failed_lines, failures: failures.collect(), new_lines: &new_lines };
            let candidate = Candidate { ungraded, ..candidate(test, shows_fix, &written, &signs) };
            taken.push((suite.id(test).function().into(), written));
            Some(candidate)
        };

        let mut showing = distinct(self.fix_tests.iter().map(|id| suite.id(id).test()));
        showing.sort_by_key(|test| is_slow(test));
        let mut all = Vec::<Candidate>::new();
        for test in showing.iter().take(MAX_READ) {
            let with_forms = all.iter().filter(|own| !own.forms.is_empty()).count();
            if with_forms < MAX_TESTS && (with_forms == 0 || !is_slow(test)) {
                all.extend(read(test, true));
            }
        }
        if let Some(first) = all.first_mut() {
            first.wide.splice(..0, expected_data(suite));
        }

        let units = BTreeSet::from_iter(all.iter().map(|own| suite.id(&own.id).unit.to_owned()));
        let listed = self.fail_to_pass.iter().chain(&self.pass_to_pass).map(|id| suite.id(id));
        let mut others = distinct(listed.filter(|id| units.contains(id.unit)).map(|id| id.test()));
        others.retain(|test| !showing.contains(test));
        // The learner has not seen a changed test, so nothing tells its decoy from a real one.
        let is_changed = changed_tests(suite);
        others.sort_by_cached_key(|test| {
            (!is_changed(&&test.to_string()), crate::base::digest::Digest::of(test))
        });
        let others = others
            .into_iter()
            .take(MAX_READ)
            .filter(|test| !is_slow(test))
            .filter_map(|test| read(test, false));
        all.extend(others.filter(|own| !own.forms.is_empty()).take(MAX_NEIGHBOURS));
        all
    }
}

pub(super) fn cases<'a, T>(
    by_id: &'a BTreeMap<String, T>,
    test: &'a str,
    suite: Suite<'a>,
) -> impl Iterator<Item = (&'a String, &'a T)> {
    let near = by_id.range(test.to_owned()..).take_while(move |(id, _)| id.starts_with(test));
    near.filter(move |(id, _)| suite.id(id).test() == test)
}

/// Two ids may share one function, and one test may call another. Each comes with its name.
fn are_entangled(one: (&str, &WrittenTest), other: (&str, &WrittenTest)) -> bool {
    let calls = |(own, caller): (&str, &WrittenTest), callee: &str| {
        let code = &caller.text[caller.whole.clone()];
        // A test may be named after what it tests.
        own != callee
            && callee.to_lowercase().starts_with("test")
            && code.contains(&format!("{callee}("))
    };
    one.1.path == other.1.path
        && (one.1.whole == other.1.whole || calls(one, other.0) || calls(other, one.0))
}

fn distinct<'a>(tests: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = BTreeSet::new();
    tests.filter(|test| seen.insert(*test)).collect()
}

impl Signs<'_> {
    /// Higher for what is likelier to be the very value that the old source gets wrong.
    fn rank(&self, alteration: &Alteration, text: &str) -> (bool, bool, bool) {
        let [check, subject] =
            [&alteration.check, &alteration.subject].map(|range| whole_lines(text, range));
        let value = &text[alteration.subject.clone()];
        let is_word = words(value).next() == Some(value);
        (
            check.lines().any(|line| self.failed_lines.iter().any(|failed| *failed == line.trim())),
            subject.lines().any(|line| self.new_lines.contains(line.trim())),
            if is_word {
                words(&self.failures).any(|word| word == value)
            } else {
                self.failures.contains(value)
            },
        )
    }
}

fn whole_lines<'a>(text: &'a str, range: &Range<usize>) -> &'a str {
    let start = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
    &text[start..text[range.end..].find('\n').map_or(text.len(), |at| range.end + at)]
}

fn candidate(id: &str, shows_fix: bool, test: &WrittenTest, signs: &Signs) -> Candidate {
    let rank = |own: &Alteration| signs.rank(own, &test.text);
    let of_kind = |kind| test.alterations.iter().filter(move |own| own.kind == kind);
    let best = |kind| {
        let top = of_kind(kind).map(rank).max();
        let mut all = Vec::from_iter(of_kind(kind).filter(|own| Some(rank(own)) == top));
        // One build shows all its forms, and the real one must not be what most of them agree on.
        if test.switched.is_some() {
            let first = all.first().map(|own| own.subject.clone());
            all.retain(|own| Some(&own.subject) == first.as_ref());
        }
        // The first way to alter each value, then the second.
        let mut turns = BTreeMap::<usize, usize>::new();
        all.sort_by_cached_key(|own| {
            *turns.entry(own.subject.start).and_modify(|turn| *turn += 1).or_default()
        });
        all
    };
    let [values, strangers, reversed, sealed] =
        [Kind::Value, Kind::Stranger, Kind::Reversed, Kind::Sealed].map(best);
    let fails_at = |all: &[&Alteration]| all.first().is_some_and(|own| rank(own).0);
    let (first, rest) = match (fails_at(&values), fails_at(&reversed)) {
        // The check that fails has no value of its own.
        (false, true) if fails_at(&strangers) => (strangers, [values, reversed].concat()),
        (false, true) => (reversed, values),
        _ if values.is_empty() => (strangers, reversed),
        // A neighbour has a decoy of each kind, so that neither kind gives a test away.
        _ if !shows_fix => {
            (values[..1].to_vec(), [&reversed[..reversed.len().min(1)], &values[1..]].concat())
        }
        _ => (values, Vec::new()),
    };
    let mut chosen = Vec::from_iter(
        first.iter().take(if rest.is_empty() { MAX_FORMS } else { 1 }).chain(&rest).copied(),
    );
    chosen.splice(chosen.len().min(1)..chosen.len().min(1), sealed);
    let form = |own: &Alteration| Form {
        path: test.path.clone(),
        edits: own.edits.clone(),
        about: about(own, &test.text),
        unless: own.word.clone(),
        switched: test.switched.clone(),
    };
    let blanks = of_kind(Kind::Blank).filter(|own| shows_fix && (rank(own).0 || rank(own).1));
    let in_helper = |(path, edits): &(String, Vec<Edit>)| Form {
        path: path.clone(),
        edits: edits.clone(),
        about: format!("in which a check in {path} is altered"),
        unless: None,
        switched: None,
    };
    Candidate {
        id: id.into(),
        shows_fix,
        ungraded: Vec::new(),
        inside: (test.path.clone(), test.inside.clone()),
        wide: test.in_helpers.iter().filter(|_| chosen.is_empty()).take(2).map(in_helper).collect(),
        forms: chosen.into_iter().take(MAX_FORMS).map(|own| (own.kind, form(own))).collect(),
        telling_blanks: blanks
            .clone()
            .filter(|own| rank(own).0 || signs.failed_lines.is_empty())
            .filter_map(|own| own.word.clone())
            .collect(),
        blanks: blanks.filter_map(|own| Some((own.word.clone()?, own.edits[0].clone()))).collect(),
    }
}

fn about(alteration: &Alteration, text: &str) -> String {
    let line = |range| head(whole_lines(text, range).trim().lines().next().unwrap_or(""), 120);
    match alteration.kind {
        Kind::Sealed => "which is made to fail at its end".into(),
        Kind::Reversed => format!("which claims the opposite of `{}`", line(&alteration.check)),
        Kind::Value | Kind::Stranger | Kind::Blank => {
            format!("which expects another value than `{}`", line(&alteration.subject))
        }
    }
}

/// A change to each changed file that holds what tests expect. Any other data may be an input.
fn expected_data(suite: Suite) -> Vec<Form> {
    let (layout, is_expected) = (
        &suite.states.layout,
        pattern!(
            r"(?i)(^|[^a-z])(expect(ed)?|gold(en)?|want|out(put)?s?|results?|snap(shots?)?|ambr|approved|baseline|std(out|err))($|[^a-z])"
        ),
    );
    let changes = suite.states.test_changes().into_iter();
    let changes = changes.filter(|own| {
        !layout.is_code(&own.path)
            && layout.role(&own.path) == Role::Test
            && is_expected.is_match(&own.path)
    });
    let altered = |change: crate::base::diff::FileChange| {
        let text = std::str::from_utf8(&change.new.as_ref()?.content).ok()?;
        let added = change.added_lines();
        let line = added.iter().rfind(|line| line.contains(|c: char| c.is_ascii_alphanumeric()))?;
        let at = text.rfind(line)? + line.rfind(|c: char| c.is_ascii_alphanumeric())?;
        let other = match text.as_bytes()[at] {
            b'0' | b'a' | b'A' => text.as_bytes()[at] + 1,
            own => own - 1,
        };
        let (edits, about) = (
            vec![Edit(at, at + 1, char::from(other).into())],
            format!("in which {} is altered", change.path),
        );
        Some(Form { path: change.path.clone(), edits, about, unless: None, switched: None })
    };
    changes.filter_map(altered).take(2).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    #[test]
    fn cases_that_a_crash_hid_cost_no_decoy_where_their_test_is_graded_whole() {
        let states = states_of(&[("go.mod", "module a"), ("a.go", "")], &[("a_test.go", "")]);
        let ungraded = |listed: &str| {
            let contrast = Contrast {
                fail_to_pass: vec![listed.into()],
                left_out: [(".::TestA".into(), LeftOut::OnOneSide)].into(),
                ..Contrast::default()
            };
            contrast.ungraded_cases(".::TestA", Suite::of(&states))
        };
        assert_eq!((ungraded(".::TestA"), ungraded(".::TestA/first")), (Some(Vec::new()), None));
    }
}
