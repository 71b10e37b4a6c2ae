//! The new exports, members, types, options and modules that the private tests need.

use std::collections::{BTreeMap, BTreeSet};

use super::declarations::{Declared, declarations};
use super::imports::{Resolver, specifiers};
use super::paths::{MANIFEST, is_code};
use super::syntax::{arguments_of, parse};
use super::titles::{Titled, id_of, is_match, tests_in};
use crate::base::diff::FileChange;
use crate::base::text::{code_span, words};
use crate::base::tree::file_name;
use crate::language::fairness::{Evidence, Fairness, NewName, UndefinedName, source_words};
use crate::language::syntax::{Source, walk};
use crate::pattern;

pub struct JavaScriptFairness;

impl Fairness for JavaScriptFairness {
    fn defined_names(&self, text: &str) -> Vec<String> {
        declarations(text).into_iter().map(|own| own.name).collect()
    }

    /// Each is a pattern for ids.
    fn changed_tests(&self, changes: &[FileChange]) -> BTreeSet<String> {
        fn shape<'a>(source: &Source<'a>, test: &Titled) -> Vec<&'a str> {
            let tokens = source.shape(test.whole(source)).into_iter().map(|(_, token)| token);
            tokens
                .filter(|token| ![",", ";"].contains(token))
                .map(|token| token.trim_matches(['"', '\'']))
                .collect()
        }
        let mut found = BTreeSet::new();
        for change in changes.iter().filter(|change| is_code(&change.path)) {
            let (old, new) = (change.old_text(), change.new_text());
            let (old, new) = (parse(&old), parse(&new));
            let known =
                Vec::from_iter(tests_in(&old, old.root()).iter().map(|own| shape(&old, own)));
            let changed = tests_in(&new, new.root())
                .into_iter()
                .filter(|own| !known.contains(&shape(&new, own)));
            found.extend(changed.map(|own| format!("{}::{}", change.path, own.pattern)));
        }
        found
    }

    fn names_in<'n>(&self, id: &str, names: &'n BTreeSet<String>) -> Vec<&'n String> {
        let id = id_of(id);
        let is_its = |name: &&String| {
            name.split_once("::")
                .is_some_and(|(file, titles)| file == id.unit && is_match(titles, id.name))
        };
        names.iter().filter(is_its).collect()
    }

    fn new_names(&self, evidence: &Evidence) -> Result<Vec<NewName>, UndefinedName> {
        new_names(evidence)
    }

    fn expected_errors<'a>(&self, test: &'a str) -> Vec<&'a str> {
        let expected = pattern!(r"(?:[(,]|instanceOf:|instanceof)\s*(?:\w+\.)*([A-Z]\w*Error)\b");
        expected.captures_iter(test).filter_map(|found| Some(found.get(1)?.as_str())).collect()
    }

    fn shows_missing_error(&self, failure: &str) -> bool {
        pattern!(r"did not throw|Missing expected|to throw|instead of reject").is_match(failure)
    }

    fn compiled_reader(&self) -> Option<&'static str> {
        None
    }
}

/// The names in the lines that some changes add, by how they are used there.
#[derive(Default)]
struct Uses {
    /// Imported, or read from an object.
    reached: BTreeSet<String>,
    /// Given as the key of an object, or as an element's attribute.
    keys: BTreeSet<String>,
    /// The most arguments that each function is called with.
    arguments: BTreeMap<String, usize>,
}

impl Uses {
    fn of<'a>(changes: impl IntoIterator<Item = &'a FileChange>) -> Self {
        let mut uses = Self::default();
        for change in changes.into_iter().filter(|change| is_code(&change.path)) {
            let (text, added) = (change.new_text(), BTreeSet::from_iter(change.added_lines()));
            let (source, lines) = (parse(&text), Vec::from_iter(text.lines()));
            walk(source.root(), |node, _| {
                if !lines.get(node.start_position().row).is_some_and(|line| added.contains(*line)) {
                    return true;
                }
                let mut field = |name, is_key: bool| {
                    let names = if is_key { &mut uses.keys } else { &mut uses.reached };
                    names.insert(source.field(node, name).trim_matches(['"', '\'']).to_owned())
                };
                match node.kind() {
                    "import_specifier" => drop(field("name", false)),
                    "member_expression" => {
                        let is_set = node.parent().is_some_and(|above| {
                            above.kind() == "assignment_expression"
                                && above.child_by_field_name("left") == Some(node)
                        });
                        field("property", false);
                        field("property", is_set);
                    }
                    "pair_pattern" => drop(field("key", false)),
                    "pair" => drop(field("key", true)),
                    "method_definition" => drop(field("name", true)),
                    "shorthand_property_identifier_pattern" => {
                        uses.reached.extend([source.text(node).into()])
                    }
                    "shorthand_property_identifier" => uses.keys.extend([source.text(node).into()]),
                    "jsx_attribute" => {
                        uses.keys.extend(node.named_child(0).map(|own| source.text(own).into()))
                    }
                    "call_expression" | "new_expression" => {
                        let callee =
                            [source.field(node, "function"), source.field(node, "constructor")]
                                .concat();
                        let most = uses
                            .arguments
                            .entry(callee.rsplit('.').next().unwrap_or("").into())
                            .or_default();
                        *most = arguments_of(node).len().max(*most);
                    }
                    _ => {}
                }
                true
            });
        }
        uses
    }

    fn has(&self, name: &str) -> bool {
        self.reached.contains(name) || self.keys.contains(name)
    }
}

/// The added files that the tests import, or that a manifest which the grader supplies names.
fn needed_modules<'a>(evidence: &Evidence<'a>) -> Vec<&'a str> {
    let mut solved = evidence.start.clone();
    evidence.source_changes.iter().for_each(|change| solved.set(&change.path, change.new.as_ref()));
    solved.graft(".", evidence.private);
    let (resolver, mut imported) =
        (Resolver::new(&solved, evidence.layout.project_dir()), BTreeSet::new());
    for change in evidence.test_changes {
        imported.extend(
            specifiers(&change.new_text()).filter_map(|own| resolver.source_of(&change.path, own)),
        );
    }
    let manifests = evidence.private.iter().filter(|(path, _)| file_name(path) == MANIFEST);
    let named = String::from_iter(manifests.map(|(_, file)| file.text()));
    let is_named = |path: &str| {
        named.contains(
            &Vec::from_iter(path.rsplit('/').take(2))
                .into_iter()
                .rev()
                .collect::<Vec<_>>()
                .join("/"),
        )
    };
    let added = evidence
        .source_changes
        .iter()
        .filter(|change| change.old.is_none())
        .map(|change| &*change.path);
    added.filter(|path| imported.contains(*path) || is_named(path)).collect()
}

fn statement(path: &str, declared: &Declared) -> String {
    let owner = Some(&declared.owner)
        .filter(|own| !own.is_empty())
        .map(|own| format!(", in {}", code_span(own)));
    let shown = match (&declared.header, &*declared.name) {
        (Some(header), _) => code_span(header),
        (None, "default") => "a default export".into(),
        (None, name) if declared.is_public && owner.is_none() => {
            format!("the export {}", code_span(name))
        }
        (None, name) => format!("the property {}", code_span(name)),
    };
    format!("In {}{}: {shown}", code_span(path), owner.unwrap_or_default())
}

fn new_names(evidence: &Evidence) -> Result<Vec<NewName>, UndefinedName> {
    let (uses, modules) = (Uses::of(evidence.test_changes), needed_modules(evidence));
    let (old_words, mut names) =
        (source_words(evidence.layout, evidence.start), Vec::<NewName>::new());
    let mut state = |name: &str, path: &str, statement: String| {
        let new = NewName { name: name.into(), place: path.into(), statement };
        names.extend((!names.contains(&new)).then_some(new));
    };
    for change in evidence.source_changes.iter().filter(|change| change.new.is_some()) {
        let (path, is_needed) = (&*change.path, modules.contains(&&*change.path));
        if is_needed {
            let name = path.rsplit(['/', '.']).skip(1).find(|own| *own != "index").unwrap_or(path);
            state(name, path, format!("The module {}", code_span(path)));
        }
        if !is_code(path) {
            continue;
        }
        // One altered import can point a whole file's tests at a new module.
        let whole = Vec::from_iter(
            evidence
                .test_changes
                .iter()
                .filter(|_| is_needed)
                .map(|own| FileChange { old: None, ..own.clone() }),
        );
        let (all_uses, before, mut stated) =
            (Uses::of(&whole), declarations(&change.old_text()), BTreeSet::new());
        let mut now = declarations(&change.new_text());
        now.sort_by_key(|own| (own.header.is_none(), !own.is_public));
        for own in &now {
            let earlier =
                before.iter().filter(|old| (&old.owner, &old.name) == (&own.owner, &own.name));
            let callee = if own.name == "constructor" { &own.owner } else { &own.name };
            let is_used = match earlier.map(|old| old.parameters).max() {
                Some(had) => {
                    own.parameters > had
                        && uses.arguments.get(callee).is_some_and(|given| *given > had)
                }
                None if own.name == "default" => is_needed,
                None if own.name == "constructor" => {
                    own.parameters > 0 && uses.arguments.contains_key(callee)
                }
                None if !old_words.contains(&own.name) => {
                    uses.has(&own.name) || all_uses.reached.contains(&own.name)
                }
                None => {
                    own.is_public && (uses.has(&own.name) || all_uses.reached.contains(&own.name))
                }
            };
            let is_exposed = own.is_public
                || !pattern!(r"^(async )?(function|class)\b")
                    .is_match(own.header.as_deref().unwrap_or(""))
                || now.iter().filter(|other| other.name == own.name).count() > 1;
            if is_used && is_exposed && stated.insert((&own.owner, &own.name)) {
                state(&own.name, path, statement(path, own));
            }
        }
        // An option is often only read, and declared nowhere.
        let read = Uses::of([change]).reached;
        for option in read
            .intersection(&uses.keys)
            .filter(|name| !old_words.contains(*name) && !name.is_empty())
        {
            if stated.iter().all(|(_, name)| *name != option) {
                state(
                    option,
                    path,
                    format!("In {}: the option {}", code_span(path), code_span(option)),
                );
            }
        }
    }
    // Some names have no definition to quote, such as one that is put together from strings.
    let missing = pattern!(
        r"(\w+)\)? is not a (?:function|constructor)|(?:export named|exported member|Property) '(\w+)'"
    );
    let is_stated =
        |name: &str| names.iter().any(|own| words(&own.statement).any(|word| word == name));
    let is_unfair = |name: &&str| {
        uses.reached.contains(*name)
            && *name != "default"
            && !old_words.contains(*name)
            && !is_stated(name)
    };
    match evidence.missing_names(missing).into_iter().find(is_unfair) {
        Some(name) => Err(UndefinedName(name.into())),
        None => Ok(names),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Suite;
    use crate::change::detect::states_of;
    use crate::contrast::Contrast;

    const OLD: &str =
        "export function pad(text: string) { return text }\nexport class Row { size = 1 }\n";

    fn stated(new: &[(&str, &str)], failure: &str) -> Result<Vec<String>, UndefinedName> {
        let states = states_of(&[("package.json", "{}"), ("src/a.ts", OLD)], new);
        let contrast =
            Contrast { failures: [("t".into(), failure.into())].into(), ..Contrast::default() };
        let names = contrast.new_names(Suite::of(&states), &states.divided())?;
        Ok(names.into_iter().map(|own| own.statement).collect())
    }

    #[test]
    fn exports_members_types_options_and_modules_are_stated_but_no_helper() {
        let source = "export function pad(text: string, options?: Options) { return inner(text, options.side) }
            function inner(text, side) { return text.padStart(2) }
            export interface Options { width: number }
            export class Row { size = 1; grow(by: number): void {} shrink() {} }";
        let test = "import { pad, type Options } from '../src/a'\nimport plugin from '../src/plugin'
            it('x', () => { const inner = 1; pad('a', { width: 2, side: 'left' }).padStart(1); new Row().grow(1) })";
        let plugin = "export default (options, host) => { host.isWide = function () {} }";
        assert_eq!(
            stated(
                &[("src/a.ts", source), ("src/plugin/index.js", plugin), ("test/a.ts", test)],
                ""
            )
            .unwrap(),
            [
                "In `src/a.ts`: `function pad(text: string, options?: Options)`",
                "In `src/a.ts`: `interface Options { width: number }`",
                "In `src/a.ts`, in `Options`: `width: number`",
                "In `src/a.ts`, in `Row`: `grow(by: number): void`",
                "In `src/a.ts`: the option `side`",
                "The module `src/plugin/index.js`",
                "In `src/plugin/index.js`: `export default (options, host)`",
            ]
        );
    }

    #[test]
    fn a_name_that_is_put_together_is_unfair() {
        let new = [
            ("src/a.ts", "Row.prototype['is' + 'Wide'] = () => 1"),
            ("test/a.ts", "it('x', () => row.isWide())"),
        ];
        assert_eq!(
            stated(&new, "TypeError: row.isWide is not a function"),
            Err(UndefinedName("isWide".into()))
        );
    }

    #[test]
    fn a_test_is_changed_by_its_code_or_its_table_and_not_by_its_formatting() {
        let old = "it('same', () => { f('a') }); [1].forEach(n => it(`row ${n}`, () => f(n)))";
        let new =
            "it(\"same\", () => { f(\"a\"); }); [1, 2].forEach(n => it(`row ${n}`, () => f(n)))";
        let states =
            states_of(&[("package.json", "{}"), ("test/a.js", old)], &[("test/a.js", new)]);
        let names = JavaScriptFairness.changed_tests(&states.test_changes());
        assert_eq!(Vec::from_iter(&names), ["test/a.js::row *"]);
        let is_changed = |id| !JavaScriptFairness.names_in(id, &names).is_empty();
        assert!(is_changed("test/a.js::row 2[2]") && !is_changed("test/b.js::row 2"));
    }
}
