//! The tests that a file declares, by their titles. `runners/tests.cjs` makes ids from the same.

use wildmatch::WildMatch;

use super::syntax::{arguments_of, chain_of, ends_a_chain, is_function};
use crate::language::syntax::{Node, Source, between, children, walk};
use crate::pattern;
use crate::vocabulary::TestId;

const MAX_TITLE_CHARS: usize = 200;
const MODIFIERS: &str =
    "only skip todo concurrent serial sequential failing fails each for skipIf runIf cb test it";

pub struct Titled<'t> {
    pub call: Node<'t>,
    pub title: Node<'t>,
    pub function: Option<Node<'t>>,
    /// The titles of its groups and its own, with `*` for what only a run can tell.
    pub pattern: String,
}

/// An id whose number, which tells namesakes apart, is its case.
pub fn id_of(text: &str) -> TestId<'_> {
    let whole = TestId::without_case(text);
    match pattern!(r"(?s)^(.*)\[(\d+)\]$").captures(whole.name).map(|found| found.extract()) {
        Some((_, [name, case])) => TestId { name, case: Some(case), ..whole },
        None => whole,
    }
}

pub fn is_match(pattern: &str, titles: &str) -> bool {
    pattern == titles || (pattern.contains('*') && WildMatch::new(pattern).matches(titles))
}

/// A test inside another is a part of that one.
pub fn tests_in<'t>(source: &Source, top: Node<'t>) -> Vec<Titled<'t>> {
    let mut found = Vec::new();
    walk(top, |call, _| {
        let Some(title) =
            title_of(source, call, pattern!(r"^[xf]?(it|test|specify|tape)([A-Z_]\w*)?$"))
        else {
            return true;
        };
        let mut pattern = spelt(source, call, title);
        for function in between(call, source.root()).filter(|above| is_function(*above)) {
            let caller = function
                .parent()
                .filter(|own| own.kind() == "arguments")
                .and_then(|own| own.parent());
            // A helper may be called from any group.
            let Some(caller) = caller else {
                pattern.insert(0, '*');
                break;
            };
            if let Some(title) =
                title_of(source, caller, pattern!(r"^[xf]?(describe|context|suite)([A-Z_]\w*)?$"))
            {
                pattern = format!("{}::{pattern}", spelt(source, caller, title));
            }
        }
        let function = arguments_of(call).into_iter().rfind(|own| is_function(*own));
        found.push(Titled { call, title, function, pattern });
        false
    });
    found
}

fn title_of<'t>(source: &Source, call: Node<'t>, callee: &regex::Regex) -> Option<Node<'t>> {
    if call.kind() != "call_expression" || !ends_a_chain(call) {
        return None;
    }
    let (chain, arguments) = (chain_of(source, call), arguments_of(call));
    let start = chain.iter().take(2).position(|link| callee.is_match(link.name))?;
    let is_known = (start == 0 || chain[0].name == "test")
        && chain[start + 1..].iter().all(|link| MODIFIERS.split(' ').any(|own| own == link.name));
    let (title, rest) = arguments.split_first()?;
    let is_plain = ["it", "test"].contains(&chain[start].name) && title.kind().ends_with("string");
    (is_known && (is_plain || rest.iter().any(|own| is_function(*own)))).then_some(*title)
}

/// The table of a test that is declared with `each`.
pub fn table_of<'t>(source: &Source, call: Node<'t>) -> Option<Node<'t>> {
    let link =
        chain_of(source, call).into_iter().find(|link| ["each", "for"].contains(&link.name))?;
    link.arguments?.first().copied().or(link.upto.child_by_field_name("arguments"))
}

fn spelt(source: &Source, call: Node, title: Node) -> String {
    let mut text = String::new();
    walk(title, |part, _| {
        let is_joined = ["string", "template_string", "binary_expression"].contains(&part.kind());
        match (part.kind(), source.text(part)) {
            _ if is_joined || !part.is_named() => {}
            ("string_fragment", own) => text += own,
            ("escape_sequence", r"\n" | r"\t" | r"\r") => text.push(' '),
            ("escape_sequence", own) if own.len() == 2 && !own.ends_with(char::is_alphanumeric) => {
                text += &own[1..]
            }
            _ => text.push('*'),
        }
        is_joined
    });
    if table_of(source, call).is_some() {
        text = pattern!(r"%[a-zA-Z#$%]|\$[\w.#]*[\w#]").replace_all(&text, "*").into();
    }
    let text = text.replace(char::is_control, " ").replace("::", ": :").replace("::", ": :");
    match text.char_indices().nth(MAX_TITLE_CHARS / 2) {
        Some((at, _)) if text.contains('*') || text.chars().count() > MAX_TITLE_CHARS => {
            format!("{}*", &text[..at])
        }
        _ => text,
    }
}

/// What a loop or a call such as `forEach` runs through, and what it names each item.
pub fn looped<'t>(source: &Source, node: Node<'t>) -> Option<(Node<'t>, Node<'t>)> {
    if node.kind() == "for_in_statement" {
        return node.child_by_field_name("right").zip(node.child_by_field_name("left"));
    }
    let callee = node.child_by_field_name("function")?;
    let function = arguments_of(node).first().copied().filter(|own| is_function(*own))?;
    let item = super::syntax::parameters_of(function).first().copied()?;
    ["forEach", "map"]
        .contains(&source.field(callee, "property"))
        .then_some((callee.child_by_field_name("object")?, item))
}

impl<'t> Titled<'t> {
    /// Its call, or the loop that declares nothing else.
    pub fn whole(&self, source: &Source) -> Node<'t> {
        let is_alone = |above: &Node| {
            above.kind() != "statement_block"
                || children(*above).iter().all(|own| {
                    own.byte_range().contains(&self.call.start_byte())
                        || own.kind().ends_with("declaration")
                })
        };
        let above = std::iter::successors(self.call.parent(), Node::parent).take(6);
        above.take_while(is_alone).find(|own| looped(source, *own).is_some()).unwrap_or(self.call)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::languages::javascript::syntax::parse;

    #[test]
    fn a_pattern_has_the_groups_and_a_star_for_what_is_computed() {
        let source = parse(
            r#"describe('a::b', () => {
                it('it\'s plain', () => { test('inner', () => {}) })
                it.skip(`takes ${n} steps`, function () {})
                test.each([[1]])('adds %i to $row.x', () => {})
                for (const n of [1]) it('row ' + n, () => {})
                function shared() { it('helped', () => {}) }
                /x/.test('no'); pattern.test('no'); test.beforeEach('no', () => {})
            })
            test('macro', check, 1)
            test({ data: 1 })"#,
        );
        let patterns =
            Vec::from_iter(tests_in(&source, source.root()).into_iter().map(|own| own.pattern));
        assert_eq!(
            patterns,
            [
                "a: :b::it's plain",
                "a: :b::takes * steps",
                "a: :b::adds * to *",
                "a: :b::row *",
                "*helped",
                "macro"
            ]
        );
    }

    #[test]
    fn only_a_last_number_is_a_case() {
        let parts = |text| (id_of(text).test(), id_of(text).case);
        assert_eq!(parts("t.js::reads [a] twice"), ("t.js::reads [a] twice", None));
        assert_eq!(parts("t.js::reads a[0][1]"), ("t.js::reads a[0]", Some("1")));
    }
}
