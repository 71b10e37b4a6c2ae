//! The checks of JavaScript's tests, and their decoys.

mod anatomy;
mod reading;
mod tracing;

use std::ops::Range;

use reading::{Check, checks_in, done_of};

use super::imports::{Resolver, specifiers};
use super::paths::is_code;
use super::syntax::{FUNCTIONS, is_function, parse};
use super::titles::{Titled, is_match, tests_in};
use crate::base::text::words;
use crate::base::tree::{FileTree, file_name, folder_of, join};
use crate::language::assertions::expecting_no_error;
use crate::language::checks::{Alteration, Checks, Edit, Kind, TestFinder, WrittenTest};
use crate::language::layout::Role;
use crate::language::states::States;
use crate::language::syntax::{Node, Source, all_of, between, children};
use crate::language::values::{Spelt, Values, misspellings};
use crate::vocabulary::TestId;

pub static CHECKS: Checks = Checks {
    finder,
    anatomy: anatomy::ANATOMY,
    place_for_more: |_, unit, number| {
        let name = file_name(unit);
        let ending =
            crate::pattern!(r"([._-](test|spec))?\.\w+$").find(name).map_or("", |own| own.as_str());
        join(folder_of(unit), &format!("stated_{number}{ending}"))
    },
    notes_on_more: "Write a whole file that could lie beside the example's, for the same test runner, with its own imports. Give each test a plain string as its title.",
    switch: None,
};

static VALUES: Values = Values { constants: &["true", "false"], wrappers: &[], member: None };

fn finder(states: &States) -> TestFinder<'_> {
    let solved = states.solved();
    Box::new(move |id| {
        let text = std::str::from_utf8(&solved.get(id.unit)?.content).ok()?;
        let (source, old) = (parse(text), states.start.text(id.unit).unwrap_or_default());
        let all = tests_in(&source, source.root());
        // The most exact title wins, and among namesakes the one that the pull request wrote.
        let rank = |own: &&Titled| {
            (own.pattern.replace('*', "").len(), !old.contains(source.text(own.call)))
        };
        let found = all.iter().rev().filter(|own| is_match(&own.pattern, id.name)).max_by_key(rank);
        let mut test = WrittenTest {
            path: id.unit.into(),
            name: id.function().into(),
            text: text.into(),
            inside: Vec::new(),
            whole: found.map_or(0..text.len(), |own| own.whole(&source).byte_range()),
            switched: None,
            alterations: Vec::new(),
            in_helpers: Vec::new(),
        };
        let function = found.map_or_else(|| handed_to_a_helper(&source, &all), |own| own.function);
        test.alterations = function.map(|own| alterations(&source, own, found)).unwrap_or_default();
        if let Some((row, own)) =
            in_its_row(&source, id.function()).filter(|_| test.alterations.is_empty())
        {
            return Some(WrittenTest { whole: row, alterations: own, ..test });
        }
        if test.alterations.is_empty() {
            let code = found.map_or("", |own| source.text(own.call));
            test.in_helpers = in_helpers(&source, code, id.unit)
                .into_iter()
                .chain(in_its_data(states, id))
                .chain(in_imports(
                    states,
                    &solved,
                    id.unit,
                    if found.is_some() { code } else { text },
                ))
                .collect();
        }
        // By itself, a seal would not notice that the checks in a helper have been disabled.
        let seal = function
            .filter(|_| test.in_helpers.is_empty())
            .and_then(|own| sealed(&source, own, id.unit));
        test.alterations.extend(
            seal.map(|edits| Alteration::of_check(Kind::Sealed, test.whole.clone(), edits)),
        );
        Some(test)
    })
}

/// For a test that a helper makes from an object, which has its title and says what is expected.
fn in_its_row(source: &Source, title: &str) -> Option<(Range<usize>, Vec<Alteration>)> {
    let is_title = |value: &str| value.get(1..value.len().saturating_sub(1)) == Some(title);
    let pairs = all_of(source.root(), &["pair"]).into_iter();
    let row =
        pairs.filter(|own| is_title(source.field(*own, "value"))).find_map(|own| own.parent())?;
    let is_expected = |own: &Node| {
        crate::pattern!(r"^\W?(expect\w*|output|want|result)\W?$")
            .is_match(source.field(*own, "key"))
    };
    let value =
        children(row).into_iter().find(is_expected)?.child_by_field_name("value")?.byte_range();
    let others = VALUES.others(source, &value).into_iter().take(3);
    let found =
        Vec::from_iter(others.map(|other| Alteration::of_value(&row.byte_range(), &value, other)));
    (!found.is_empty()).then(|| (row.byte_range(), found))
}

/// The body of the tests that a helper declares for this file, such as one for each folder of data.
fn handed_to_a_helper<'t>(source: &'t Source, titled: &[Titled]) -> Option<Node<'t>> {
    let is_handed = |own: &Node| {
        own.parent().is_some_and(|above| above.kind() == "arguments")
            && !between(*own, source.root()).any(is_function)
            && titled.iter().all(|test| {
                !own.byte_range().contains(&test.call.start_byte())
                    && !test.call.byte_range().contains(&own.start_byte())
            })
    };
    all_of(source.root(), &FUNCTIONS)
        .into_iter()
        .filter(is_handed)
        .find(|own| !checks_in(source, *own).is_empty())
}

fn alterations<'t>(
    source: &'t Source,
    function: Node<'t>,
    test: Option<&Titled<'t>>,
) -> Vec<Alteration> {
    let (checks, mut found) = (checks_in(source, function), Vec::new());
    let is_a_choice = |above: Node| ["if_statement", "switch_statement"].contains(&above.kind());
    let attempts = all_of(function, &["try_statement"]).into_iter();
    let attempts = attempts.filter(|own| !between(*own, function).any(is_a_choice));
    found.extend(attempts.filter_map(|own| expecting_no_error(source, own)));
    let all_sides = Vec::from_iter(checks.iter().flat_map(|check| check.sides.clone()));
    for Check { node, sides, part, reversed } in checks {
        let spelt = sides.into_iter().map(|side| {
            let values =
                test.map_or(vec![side], |test| tracing::values_of(source, test, side, &all_sides));
            Vec::from_iter(
                values
                    .iter()
                    .map(Node::byte_range)
                    .filter(|value| VALUES.spelt(source, value) != Spelt::No),
            )
        });
        let values =
            spelt.max_by_key(|values| values.iter().map(|value| VALUES.spelt(source, value)).min());
        let others =
            values.into_iter().flatten().map(|value| (VALUES.others(source, &value), value));
        let parts = part
            .filter(|own| own.kind().ends_with("string") || own.kind() == "regex")
            .map(|own| own.byte_range());
        for (edits, value) in others.chain(parts.map(|value| (misspellings(source, &value), value)))
        {
            found.extend(
                edits
                    .into_iter()
                    .take(3)
                    .map(|other| Alteration::of_value(&node.byte_range(), &value, other)),
            );
        }
        found.extend(
            reversed.map(|edits| Alteration::of_check(Kind::Reversed, node.byte_range(), edits)),
        );
    }
    found
}

/// The last check of each function in the file that `code` names, or of a test that it makes.
fn in_helpers(source: &Source, code: &str, path: &str) -> Vec<(String, Vec<Edit>)> {
    let is_named = |own: &Node| words(code).any(|word| word == source.name_of(*own));
    let helpers = all_of(source.root(), &FUNCTIONS).into_iter().filter(is_named);
    let last_check = |helper| {
        let made = tests_in(source, helper).into_iter().filter_map(|own| own.function);
        [helper].into_iter().chain(made).find_map(|own| alterations(source, own, None).pop())
    };
    helpers.filter_map(last_check).map(|own| (path.into(), own.edits)).collect()
}

/// The same for the files of the tests that `path` imports.
fn in_imports(
    states: &States,
    solved: &FileTree,
    path: &str,
    code: &str,
) -> Vec<(String, Vec<Edit>)> {
    let (imports, text) =
        (Resolver::new(solved, states.layout.project_dir()), solved.text(path).unwrap_or_default());
    let files = specifiers(&text).filter_map(|own| imports.as_written(path, own));
    let helpers = files.filter(|own| is_code(own) && states.layout.role(own) == Role::Test);
    let in_one = |own: String| {
        Some(in_helpers(&parse(std::str::from_utf8(&solved.get(&own)?.content).ok()?), code, &own))
    };
    helpers.filter_map(in_one).flatten().collect()
}

/// The same for changed code in a folder that has the test's title.
fn in_its_data(states: &States, id: TestId) -> Vec<(String, Vec<Edit>)> {
    let title = id.function().split(" (").next().unwrap_or("");
    let own = states.private.iter().filter(|(path, _)| {
        is_code(path)
            && states.layout.role(path) == Role::Test
            && file_name(folder_of(path)) == title
    });
    let last_check = |(path, file): (&str, &crate::base::tree::File)| {
        let source = parse(std::str::from_utf8(&file.content).ok()?);
        let outermost = all_of(source.root(), &FUNCTIONS)
            .into_iter()
            .filter(|own| !between(*own, source.root()).any(is_function));
        let edits = outermost.flat_map(|own| alterations(&source, own, None)).last()?.edits;
        Some((path.to_owned(), edits))
    };
    own.filter_map(last_check).collect()
}

fn sealed(source: &Source, function: Node, path: &str) -> Option<Vec<Edit>> {
    let body = function.child_by_field_name("body")?;
    let then_failing = |value: Node| {
        vec![Edit::over(
            value.byte_range(),
            format!("Promise.resolve({}).then(() => {{ throw new Error() }})", source.text(value)),
        )]
    };
    if let Some(done) = done_of(source, function) {
        let wrapped = format!(" {done} = (ends => error => ends(error || new Error()))({done});");
        // TypeScript would ask for types.
        return (body.kind() == "statement_block" && !path.contains(".ts"))
            .then(|| vec![Edit::at(body.start_byte() + 1, wrapped)]);
    }
    let is_own = |own: &Node| !between(*own, function).any(is_function);
    match Vec::from_iter(all_of(body, &["return_statement"]).into_iter().filter(is_own))[..] {
        _ if body.kind() != "statement_block" => Some(then_failing(body)),
        [] => Some(vec![Edit::at(children(body).last()?.end_byte(), ";throw new Error();")]),
        [only] if only.parent() == Some(body) => only.named_child(0).map(then_failing),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;
    use crate::language::checks::described;
    use crate::languages::javascript::titles::id_of;

    fn written(text: &str, title: &str) -> WrittenTest {
        let states = states_of(&[("package.json", "{}")], &[("test/a.js", text)]);
        finder(&states)(id_of(&format!("test/a.js::{title}"))).unwrap()
    }

    fn values(text: &str, title: &str) -> Vec<String> {
        described(&written(text, title), Kind::Value).into_iter().collect()
    }

    #[test]
    fn the_expected_side_is_altered_in_every_manner_and_never_an_input() {
        let text = "it('t', function (done) {
            expect(f(1)).toEqual([11]); f(2).should.equal(12); assert.strictEqual(13, f(3)); t.is(f(4), 14, 'why')
            expect(() => f(5)).toThrow(/wrong/); expect(f(6)).not.toBe(7)
            const expected = 15, both = 8; expect(f(both)).to.eql(both); assert.equal(f(9), expected)
            request(app).get('/path').expect('Name', 'value').expect(201, done)
        })";
        assert_eq!(values(text, "t"), ["11", "12", "13", "14", "15", "201", "value", "wrong"]);
    }

    #[test]
    fn a_table_s_column_is_followed() {
        for text in [
            "test.each([[1, 11], [2, 12]])('row %i', (n, out) => { expect(f(n)).toBe(out) })",
            "const rows = [{n: 1, out: 11}, {n: 2, out: 12}]\nfor (const row of rows) it(`row ${row.n}`, () => assert.equal(f(row.n), row.out))",
            "[[1, 11], [2, 12]].forEach(([n, out]) => { it('row ' + n, () => { expect(f(n)).toBe(out) }) })",
        ] {
            assert_eq!(values(text, "row 1"), ["11", "12"], "{text}");
        }
    }

    #[test]
    fn a_check_that_a_right_fix_might_never_reach_is_left_alone() {
        let text = "it('t', () => {
            if (f()) expect(g()).toBe(1); try { f() } catch (e) { expect(e.code).toBe(2) }
            emitter.on('x', (n) => expect(n).toBe(3)); return f().then((n) => expect(n).toBe(4))
        })";
        assert_eq!(values(text, "t"), ["4"]);
    }

    #[test]
    fn a_test_with_no_check_of_its_own_is_altered_where_it_checks() {
        let helped = written(
            "function same(a, b) { assert.equal(a, b) }\nit('t', () => same(f(1), 2))",
            "t",
        );
        assert!(helped.alterations.is_empty());
        assert_eq!(helped.in_helpers[0].1[0].2, "notEqual");
        let by_folder = written(
            "suite((config) => { if (config.error) expect(run()).toBe(config.error) })",
            "folder",
        );
        assert_eq!(described(&by_folder, Kind::Reversed).len(), 1);
    }

    #[test]
    fn a_test_that_another_file_makes_has_its_decoy_there_and_never_in_the_source() {
        let helper = "export function made(rows) { rows.forEach(row => it(row.name, () => { assert.equal(f(row.a), row.b) })) }";
        let test =
            "import { made } from './help.js'\nimport { f } from '../src/f.js'\nmade(rows, f)";
        let states = crate::change::detect::states_of(
            &[
                ("package.json", "{}"),
                ("src/f.js", "export function f(a) { assert.equal(a, 1) }"),
                ("test/help.js", helper),
            ],
            &[("test/a.test.js", test)],
        );
        let found = in_imports(&states, &states.solved(), "test/a.test.js", test);
        assert_eq!(Vec::from_iter(found.iter().map(|own| &*own.0)), ["test/help.js"]);
    }

    #[test]
    fn a_row_with_the_test_s_title_has_its_decoys() {
        let source = parse(
            "rows = [{name: 'a', input: 1, expected: 2}, {name: 'b', input: 3, expected: 45}]",
        );
        let (_, found) = in_its_row(&source, "b").unwrap();
        assert!(found.iter().all(|own| source.slice(&own.subject) == "45"));
        assert!(in_its_row(&source, "c").is_none());
    }
}
