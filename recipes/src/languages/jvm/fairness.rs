//! What Java and Kotlin declare.

use std::sync::LazyLock;

use regex::Regex;

use super::layout::FILES;
use super::syntax::{FUNCTIONS, TYPES, is_test, parse, variables_of};
use crate::base::text::code_span;
use crate::base::tree::folder_of;
use crate::language::compiled::{Compiled, Declared};
use crate::language::fairness::whole_names_in;
use crate::language::syntax::{Node, Source, all_of, between, children, walk};
use crate::pattern;

/// What an `Object` lacks only follows from an earlier error.
const MISSING: &str = r"symbol: .*\s+location: variable \w+ of type (?:java\.lang\.)?Object\b|symbol: +(?:class|method|variable|static) (?:<[^>]*>)?(\w+)|[Uu]nresolved reference:? '?(\w+)";
const EXPECTED_ERROR: &str = r"(?:expected *= *|[tT]hrows\w*\(\s*|ExceptionOfType\(|[iI]nstanceOf\(|catch *\((?:final )?|assert(?:FailsWith|Throws)<)(?:\w+\.)*([A-Z]\w*(?:Exception|Error))\b";
const VARIABLES: [&str; 3] = ["field_declaration", "constant_declaration", "property_declaration"];

pub static FAIRNESS: Compiled = Compiled {
    files: &FILES,
    declarations,
    units,
    is_test,
    is_one_test: |_, _| false,
    place: |path| {
        let package = pattern!(r"/(?:java|kotlin)/(.*)")
            .captures(folder_of(path))
            .map(|own| own[1].replace('/', "."));
        Some(package.map_or(format!("the folder {}", code_span(folder_of(path))), |own| {
            format!("the package {}", code_span(&own))
        }))
    },
    names_in: whole_names_in,
    missing: LazyLock::new(|| Regex::new(MISSING).unwrap()),
    expected_error: LazyLock::new(|| Regex::new(EXPECTED_ERROR).unwrap()),
    compiled_reader: Some(include_str!("class_reader.py")),
};

/// The imports, the members of every class, and what a class says of itself.
fn units<'s>(source: &'s Source) -> Vec<Node<'s>> {
    let mut found = Vec::new();
    walk(source.root(), |node, depth| {
        let holds_more = depth == 0
            || TYPES.contains(&node.kind())
            || pattern!(r"_body(_declarations)?$").is_match(node.kind());
        found.extend((!holds_more && node.is_named() && !source.is_prose(node)).then_some(node));
        holds_more
    });
    found
}

fn is_private(source: &Source, node: Node) -> bool {
    children(node).iter().any(|own| {
        own.kind() == "modifiers" && pattern!(r"\bprivate\b").is_match(source.text(*own))
    })
}

fn declarations(text: &str) -> Vec<Declared> {
    let (source, mut found) = (parse(text), Vec::new());
    walk(source.root(), |node, _| {
        let (kind, name) = (node.kind(), source.name_of(node));
        let is_type = TYPES.contains(&kind);
        let (names, header) = match kind {
            _ if is_private(&source, node) => return false,
            _ if is_type || FUNCTIONS.contains(&kind) => (vec![name], source.header(node, "body")),
            "annotation_type_element_declaration" => (vec![name], source.header(node, "")),
            _ if VARIABLES.contains(&kind) => {
                let header = source.header(node, "");
                (
                    variables_of(&source, node),
                    pattern!(r" ?=.*| by .*| get\(.*").replace(&header, "").into(),
                )
            }
            "enum_constant" | "enum_entry" => {
                let name = all_of(node, &["identifier"])
                    .into_iter()
                    .find(|own| own.parent() == Some(node));
                let name = name.map_or("", |own| source.text(own));
                (vec![name], name.into())
            }
            _ => return !["block", "static_initializer", "anonymous_initializer"].contains(&kind),
        };
        let owners = between(node, source.root()).filter(|own| TYPES.contains(&own.kind()));
        let mut owners = Vec::from_iter(owners.map(|own| source.name_of(own)));
        owners.reverse();
        let header = pattern!(r"@(Override|SuppressWarnings\([^)]*\)) ").replace_all(&header, "");
        found.extend(names.into_iter().map(|name| Declared {
            owner: owners.join("."),
            name: name.into(),
            shown: code_span(&header),
            is_hidden: !is_type && !owners.is_empty() && kind.contains("method"),
        }));
        is_type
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

    fn stated(source: (&str, &str), test: (&str, &str), error: &str) -> (Vec<String>, Vec<String>) {
        let states =
            states_of(&[("pom.xml", ""), ("src/main/java/a/Old.java", "")], &[source, test]);
        let contrast = Contrast {
            collection_errors: [(test.0.into(), error.into())].into(),
            ..Contrast::default()
        };
        let names = contrast.new_names(Suite::of(&states), &states.divided()).unwrap();
        (
            names.into_iter().map(|own| own.statement).collect(),
            Vec::from_iter(FAIRNESS.changed_tests(&states.test_changes())),
        )
    }

    #[test]
    fn what_the_tests_need_to_compile_is_stated_and_no_more() {
        let source = "package a.b;\npublic class Pad {\n public static final int MOST = 3;\n private int flip;\n\
            /** Doc. */ @Override public Side flip(int times) throws IOException { return null; }\n void spare() {}\n public enum Side { UP, DOWN }\n}";
        let test = "package a.b;\nclass PadTest { @Test void flips() { int spare = Pad.MOST; is(Side.UP, pad.flip(1)); } void help() {} }";
        let (names, tests) = stated(
            ("src/main/java/a/b/Pad.java", source),
            ("src/test/java/a/b/PadTest.java", test),
            "symbol: class Pad\nsymbol: method trim()\n location: variable text of type Object",
        );
        assert_eq!(tests, ["flips"]);
        assert_eq!(
            names,
            [
                "In the package `a.b`: `public class Pad`",
                "In the package `a.b`, in `Pad`: `public static final int MOST`",
                "In the package `a.b`, in `Pad`: `public Side flip(int times) throws IOException`",
                "In the package `a.b`, in `Pad`: `public enum Side`",
                "In the package `a.b`, in `Pad.Side`: `UP`",
            ]
        );
    }

    #[test]
    fn kotlin_s_names_are_stated_too() {
        let source = "package a\nfun String.pad(width: Int = 2): String = this\nprivate fun secret() {}\nval most: Int = 3\n";
        let test =
            "package a\nclass PadTest {\n @Test\n fun `pads a word`() {\n \"a\".pad(most)\n }\n}\n";
        let (names, tests) = stated(
            ("src/main/kotlin/a/Pad.kt", source),
            ("src/test/kotlin/a/PadTest.kt", test),
            "Unresolved reference 'pad'",
        );
        assert_eq!(tests, ["pads a word"]);
        assert_eq!(
            names,
            [
                "In the package `a`: `fun String.pad(width: Int = 2): String`",
                "In the package `a`: `val most: Int`"
            ]
        );
    }
}
