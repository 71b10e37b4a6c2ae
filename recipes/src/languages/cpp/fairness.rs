//! What the headers of C and C++ declare.

use std::sync::LazyLock;

use regex::Regex;

use super::layout::{FILES, is_compiled};
use super::syntax::{FUNCTION, TYPES, parse, test_name, variables_of};
use crate::base::text::code_span;
use crate::language::compiled::{Compiled, Declared};
use crate::language::fairness::whole_names_in;
use crate::language::syntax::{Node, Source, all_of, between, body_of, walk};
use crate::pattern;
use crate::vocabulary::unit_of;

/// After one unknown type, the compiler also calls each variable of that type undeclared.
const MISSING: &str = r"‘(\w+)’ is not a member of|has no member named ‘(\w+)’";
const EXPECTED_ERROR: &str = r"_THROWS?(?:_AS)?\(.*,\s*(?:\w+::)*([A-Za-z_]\w*)\s*\)";
const NAMESPACE: &str = "namespace_definition";

pub static FAIRNESS: Compiled = Compiled {
    files: &FILES,
    declarations,
    units,
    is_test: |source, node| test_name(source, node).is_some(),
    place: |path| (!is_compiled(path)).then(|| format!("the header {}", code_span(path))),
    names_in: |id, names| {
        let mut found = whole_names_in(id, names);
        found.extend(names.get(unit_of(id)));
        found
    },
    is_one_test,
    missing: LazyLock::new(|| Regex::new(MISSING).unwrap()),
    expected_error: LazyLock::new(|| Regex::new(EXPECTED_ERROR).unwrap()),
    compiled_reader: None,
};

fn is_one_test(path: &str, text: &str) -> bool {
    let framework = pattern!(r"#\s*include.*\b(gtest|gmock|catch2?|doctest)\b|RUN_ALL_TESTS");
    let has_main = pattern!(r"\b(int|auto|void)\s+(\w+\s+)?main\s*\(").is_match(text);
    // No other file can call these, so a header must bring the `main` that does.
    let is_closed = || {
        let source = parse(text);
        let functions = all_of(source.root(), &[FUNCTION]);
        let is_static = |own: &Node| source.text(*own).starts_with("static ");
        is_compiled(path) && !functions.is_empty() && functions.iter().all(is_static)
    };
    !framework.is_match(text) && (has_main || is_closed())
}

pub fn units<'s>(source: &'s Source) -> Vec<Node<'s>> {
    let mut found = Vec::new();
    walk(source.root(), |node, depth| {
        let kind = node.kind();
        let holds_more = depth == 0
            || [NAMESPACE, "declaration_list", "linkage_specification", "ERROR"].contains(&kind)
            || pattern!(r"^preproc_(if|el)").is_match(kind);
        found.extend((!holds_more && node.is_named() && !source.is_prose(node)).then_some(node));
        holds_more
    });
    found
}

fn is_private(source: &Source, member: Node) -> bool {
    let Some(owner) = member.parent().filter(|own| own.kind() == "field_declaration_list") else {
        return false;
    };
    let mut before = std::iter::successors(member.prev_named_sibling(), Node::prev_named_sibling);
    match before.find(|own| own.kind() == "access_specifier") {
        Some(access) => source.text(access) == "private",
        None => owner.parent().is_some_and(|own| own.kind() == TYPES[0]),
    }
}

fn declarations(text: &str) -> Vec<Declared> {
    let (source, mut found) = (parse(text), Vec::new());
    // This defines a suite's cases, though the grammar sees no definition.
    let suites = pattern!(r"^INSTANTIATE_\w+\s*\(\s*\w*\s*,\s*(\w+)").captures_iter(text);
    found.extend(suites.map(|own| Declared {
        owner: String::new(),
        name: own[1].into(),
        shown: code_span(&own[1]),
        is_hidden: false,
    }));
    walk(source.root(), |node, _| {
        let (kind, name) = (node.kind(), source.name_of(node));
        let holds_more = (TYPES.contains(&kind) || kind == NAMESPACE) && body_of(node).is_some();
        let without_value =
            |end| {
                pattern!(r" ?=[^()]*$|\) ?:[^:].*")
                    .replace(&source.header(node, end), |own: &regex::Captures| {
                        if own[0].starts_with(')') { ")" } else { "" }
                    })
                    .into_owned()
            };
        let (names, header) = match kind {
            _ if is_private(&source, node) => return false,
            _ if holds_more => (vec![name], source.header(node, "body")),
            FUNCTION => (vec![name], without_value("body")),
            "declaration" | "field_declaration" | "type_definition"
                if node.child_by_field_name("declarator").is_some() =>
            {
                (variables_of(&source, node), without_value(""))
            }
            "alias_declaration" => (vec![name], source.header(node, "")),
            "enumerator" | "preproc_def" | "preproc_function_def" | "concept_definition" => {
                (vec![name], source.header(node, "value"))
            }
            _ => return !TYPES.contains(&kind),
        };
        let template = node.parent().filter(|own| own.kind() == "template_declaration");
        let template = template.and_then(|own| own.child_by_field_name("parameters"));
        let template =
            template.map_or(String::new(), |own| format!("template {} ", source.header(own, "")));
        let owners = between(node, source.root())
            .filter(|own| TYPES.contains(&own.kind()) || own.kind() == NAMESPACE);
        let mut owners =
            Vec::from_iter(owners.map(|own| source.name_of(own)).filter(|own| !own.is_empty()));
        owners.reverse();
        let is_member = node.parent().is_some_and(|own| own.kind() == "field_declaration_list");
        found.extend(names.into_iter().filter(|name| !name.is_empty()).map(|name| Declared {
            owner: owners.join("::"),
            name: name.into(),
            shown: code_span(&format!("{template}{header}")),
            is_hidden: is_member && !holds_more,
        }));
        holds_more || kind == "type_definition"
    });
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Suite;
    use crate::change::detect::states_of;
    use crate::contrast::Contrast;
    use crate::language::fairness::Fairness;

    #[test]
    fn a_program_is_one_test_unless_it_uses_a_framework() {
        for (text, is_one) in [
            ("int LIB_CDECL main(void) {}", true),
            ("int\nmain() { try { f(); } catch (...) { return 1; } }", true),
            ("#include <catch2/catch.hpp>\nint main() {}", false),
            ("int main() { return RUN_ALL_TESTS(); }", false),
            ("#include \"util.h\"\nstatic void run_tests(void) {}", true),
            ("static void inner(void) {}\nvoid helper(void) {}", false),
            ("static void inner() {}\nTEST(A, b) {}", false),
        ] {
            assert_eq!(is_one_test("a.c", text), is_one, "{text}");
        }
    }

    #[test]
    fn what_the_tests_need_to_compile_is_stated_and_no_more() {
        let header = "namespace a {\nenum class Side { up, down };\nclass LIB_API Pad {\n int flip_count;\n public:\n\
            explicit Pad(int n = 1) : flip_count(n) {}\n Side flip(int times) const;\n void spare();\n};\n\
            template <typename T> T most(T n) { return n; }\n}\n";
        let test =
            "TEST(PadTest, flips) { int spare = most(1); EXPECT_EQ(Side::up, Pad(2).flip(1)); }\n";
        let new = [("include/pad.h", header), ("src/pad.cc", "int most;"), ("test/pad.cc", test)];
        let states = states_of(&[("CMakeLists.txt", ""), ("src/old.cc", "")], &new);
        let contrast = Contrast {
            collection_errors: [("test/pad.cc".into(), "".into())].into(),
            ..Contrast::default()
        };
        let names = contrast.new_names(Suite::of(&states), &states.divided()).unwrap();
        assert_eq!(Vec::from_iter(FAIRNESS.changed_tests(&states.test_changes())), ["flips"]);
        assert_eq!(
            Vec::from_iter(
                names.iter().map(|own| own
                    .statement
                    .trim_start_matches("In the header `include/pad.h`, in "))
            ),
            [
                "`a`: `enum class Side`",
                "`a::Side`: `up`",
                "`a`: `class Pad`",
                "`a::Pad`: `explicit Pad(int n = 1)`",
                "`a::Pad`: `Side flip(int times) const`",
                "`a`: `template <typename T> T most(T n)`",
            ]
        );
    }
}
