//! The checks of JUnit, TestNG, kotlin.test, AssertJ, Truth and Hamcrest, and their decoys.

use super::syntax::{CALLS, FUNCTIONS, TYPES, block_of, is_kotlin, parse, parts_of_call};
use crate::base::tree::{FileTree, file_name, folder_of, join};
use crate::language::assertions::{Assertion, expecting_no_error, negating};
use crate::language::checks::{
    Alteration, Checks, Edit, Kind, Switch, Switched, TestFinder, WrittenTest, opposite,
};
use crate::language::states::States;
use crate::language::syntax::{Node, Source, all_of, between, children};
use crate::language::values::{Values, misspellings};
use crate::pattern;

pub static CHECKS: Checks = Checks {
    finder,
    anatomy: super::anatomy::ANATOMY,
    place_for_more: |_, unit, number| {
        join(
            folder_of(unit),
            &format!("Stated{number}Test.{}", if unit.ends_with(".kt") { "kt" } else { "java" }),
        )
    },
    notes_on_more: "Write a whole file in the example's package and language, with its test framework. Name its one class after the file.",
    switch: Some(Switch {
        condition: r#"java.lang.System.getenv("VERIFIER_ROUND").contains("{word}")"#,
        stop: "java.lang.System.exit(2);",
    }),
};

static VALUES: Values = Values {
    constants: &["true", "false"],
    wrappers: &[
        "asList",
        "of",
        "singleton",
        "singletonList",
        "valueOf",
        "listOf",
        "setOf",
        "mapOf",
        "arrayOf",
        "trimIndent",
        "trimMargin",
        "newArrayList",
        "int",
        "long",
        "byte",
        "char",
        "double",
    ],
    member: Some(|| pattern!(r"\b([A-Z][a-z]\w*)\.([A-Z][A-Z0-9_]+)\b")),
};
/// Methods of one object, so that no import is needed.
const OPPOSITES: [(&str, &str); 6] = [
    ("isTrue", "isFalse"),
    ("isNull", "isNotNull"),
    ("isEmpty", "isNotEmpty"),
    ("isEqualTo", "isNotEqualTo"),
    ("contains", "doesNotContain"),
    ("isInstanceOf", "isNotInstanceOf"),
];
/// No project's error is one of these too.
const OTHER_ERRORS: [&str; 2] =
    ["java.util.EmptyStackException", "java.util.MissingResourceException"];
const MAX_ANCESTORS: usize = 4;

fn finder(states: &States) -> TestFinder<'_> {
    let solved = states.solved();
    Box::new(move |id| {
        let mut path = id.unit.to_owned();
        // A test may be written in a class that this one extends.
        for _ in 0..MAX_ANCESTORS {
            let text = str::from_utf8(&solved.get(&path)?.content).ok()?;
            match written(&path, text, id.name) {
                None => path = parent_of(text, &solved, states)?,
                found => return found,
            }
        }
        None
    })
}

fn parent_of(text: &str, solved: &FileTree, states: &States) -> Option<String> {
    let parent = pattern!(r"\bclass \w+[^{]*?(?:extends|:)\s+(\w+)").captures(text)?;
    let is_it = |path: &&str| {
        file_name(path).split('.').next() == Some(&parent[1])
            && states.layout.is_code(path)
            && states.layout.role(path) == crate::language::layout::Role::Test
    };
    solved.paths().find(is_it).map(String::from)
}

/// `names` are those of the inner classes, and then the test's.
fn written(path: &str, text: &str, names: &str) -> Option<WrittenTest> {
    let (source, mut names) = (parse(text), names.rsplit("::"));
    let (name, inner) = (names.next()?, names.next());
    let owners = |function: &Node| {
        Vec::from_iter(
            between(*function, source.root())
                .filter(|own| TYPES.contains(&own.kind()))
                .map(|own| source.name_of(own)),
        )
    };
    let functions =
        all_of(source.root(), &FUNCTIONS).into_iter().filter(|own| source.name_of(*own) == name);
    let function = functions.min_by_key(|own| {
        let is_in_place =
            inner.map_or(owners(own).len() == 1, |inner| owners(own).first() == Some(&inner));
        (!is_in_place, !super::syntax::is_test(&source, *own))
    })?;
    let mut test = WrittenTest {
        path: path.into(),
        name: name.into(),
        text: text.into(),
        inside: Vec::new(),
        whole: function.byte_range(),
        switched: None,
        alterations: Vec::new(),
        in_helpers: Vec::new(),
    };
    let Some(body) = block_of(function) else { return Some(test) };
    test.switched =
        Some(Switched { body: (body.start_byte(), body.end_byte()), guard: None, prelude: None });
    let new = if is_kotlin(text) { "" } else { "new " };
    let seal = vec![
        Edit::at(body.start_byte() + 1, " try {"),
        Edit::at(
            body.end_byte() - 1,
            format!("}} finally {{ if {{when}} throw {new}AssertionError(); }} "),
        ),
    ];
    test.alterations.push(Alteration::of_check(Kind::Sealed, function.byte_range(), seal));
    let is_sure = |node: &Node| {
        !between(*node, body)
            .any(|above| pattern!(r"^(if|switch|when|ternary)_").is_match(above.kind()))
    };
    for node in all_of(body, &[CALLS[0], CALLS[1], "infix_expression"]).into_iter().filter(is_sure)
    {
        test.alterations.extend(
            assertion(&source, node)
                .iter()
                .flat_map(|own| own.alterations(&source, function, &VALUES)),
        );
        test.alterations.extend(other_errors(&source, node));
        test.alterations.extend(misspelt_part(&source, node));
    }
    let attempts =
        all_of(body, &["try_statement", "try_with_resources_statement", "try_expression"]);
    let attempts = attempts.into_iter().filter(is_sure);
    test.alterations.extend(attempts.filter_map(|own| expecting_no_error(&source, own)));
    Some(test)
}

fn assertion<'t>(source: &Source, call: Node<'t>) -> Option<Assertion<'t>> {
    let statement = call.byte_range();
    if let ("infix_expression", [_, word, expected]) = (call.kind(), &children(call)[..]) {
        return (source.text(*word) == "shouldBe").then(|| Assertion {
            statement,
            sides: vec![*expected],
            reversed: None,
        });
    }
    let (word, arguments) = parts_of_call(call)?;
    let name = source.text(word);
    let is_text =
        |at: usize| arguments.get(at).is_some_and(|own| source.text(*own).starts_with('"'));
    // Only JUnit 4 puts a message first, and only TestNG the expected value last.
    let is_message_first = pattern!(r"org\.junit\.Assert|junit\.framework")
        .is_match(source.whole())
        || !pattern!(r"jupiter|testng|kotlin\.test").is_match(source.whole());
    let (mut sides, mut reversed) = (Vec::new(), None);
    match name {
        "assertEquals"
        | "assertArrayEquals"
        | "assertSame"
        | "assertContentEquals"
        | "assertIterableEquals" => {
            let first = usize::from(
                is_message_first && arguments.len() > 2 && (is_text(0) || arguments.len() > 3),
            );
            sides.extend(arguments.iter().skip(first).take(2));
            if source.whole().contains("org.testng.Assert") {
                sides.reverse();
            }
        }
        "assertTrue" | "assertFalse" => {
            let condition = if is_message_first { arguments.last() } else { arguments.first() };
            reversed = condition.map(|own| negating(own.byte_range()));
        }
        "assertNull" | "assertNotNull" => {
            let other = if name == "assertNull" { "assertNotNull" } else { "assertNull" };
            let import =
                regex::Regex::new(&format!(r"import (?:static )?([\w.]+\.){name}\b")).ok()?;
            let owner =
                import.captures(source.whole()).filter(|_| word.start_byte() == call.start_byte());
            let owner = owner.map_or(String::new(), |own| own[1].into());
            reversed = Some(vec![Edit::over(word.byte_range(), owner + other)]);
        }
        "assertThat" if arguments.len() > 1 => {
            let matchers = all_of(*arguments.last()?, &CALLS).into_iter().filter_map(parts_of_call);
            let mut matchers = matchers
                .take_while(|(name, _)| ["is", "equalTo", "hasSize"].contains(&source.text(*name)));
            sides.extend(matchers.by_ref().last().and_then(|(_, values)| values.first().copied()));
        }
        _ if is_fluent(source, call) => {
            let states_a_value = pattern!(
                r"^(isEqualTo|isSameAs|hasSize|hasMessage|hasToString|hasValue|containsExactly)$"
            );
            sides.extend(arguments.iter().filter(|_| states_a_value.is_match(name)));
            reversed =
                opposite(&OPPOSITES, name).map(|other| vec![Edit::over(word.byte_range(), other)]);
        }
        _ => return None,
    }
    Some(Assertion { statement, sides, reversed })
}

fn is_fluent(source: &Source, call: Node) -> bool {
    pattern!(r"^(\w+\.)?(assertThat|assertWithMessage|then)\w*\(").is_match(source.text(call))
}

/// For a check that a result or an error's message holds some text.
fn misspelt_part(source: &Source, call: Node) -> Option<Alteration> {
    let (word, arguments) = parts_of_call(call)?;
    let text = match source.text(word) {
        "expectMessage" => *arguments.first()?,
        "assertThat" => {
            let (matcher, texts) = parts_of_call(*arguments.get(1..)?.last()?)?;
            let holds = pattern!(r"^(containsString|startsWith|endsWith)$");
            *texts.first().filter(|_| holds.is_match(source.text(matcher)))?
        }
        name => {
            let holds = pattern!(
                r"^((has|with)Message(Containing|(Start|End)ingWith)|withMessage|contains|(start|end)sWith)$"
            );
            *arguments.first().filter(|_| holds.is_match(name) && is_fluent(source, call))?
        }
    };
    let range = Some(text.byte_range()).filter(|_| source.text(text).starts_with('"'))?;
    let other = misspellings(source, &range).into_iter().next()?;
    Some(Alteration::of_value(&call.byte_range(), &range, other))
}

/// For an `assertThrows`, or JUnit 4's `expect`, whose result is not kept, and whose type is not one that all errors have.
fn other_errors(source: &Source, call: Node) -> Vec<Alteration> {
    let expecting = pattern!(
        r"^(?:\w+\.)?(?:assertThrows\w*|assertFailsWith|expect(?:Throws)?)[(<]\s*((?:\w+\.)*[A-Z]\w*)(?:\.class|::class|>)"
    );
    let is_alone = call.parent().is_some_and(|own| {
        ["expression_statement", "block", "lambda_literal"].contains(&own.kind())
    });
    let found =
        expecting.captures(source.text(call)).and_then(|own| own.get(1)).filter(|_| is_alone);
    let Some(name) =
        found.filter(|own| !["Exception", "RuntimeException", "Throwable"].contains(&own.as_str()))
    else {
        return Vec::new();
    };
    let range = call.start_byte() + name.start()..call.start_byte() + name.end();
    let other = |other| Alteration {
        word: Some(str::rsplit(other, '.').take(1).collect()),
        ..Alteration::of_value(
            &call.byte_range(),
            &range,
            (range.clone(), Edit::over(range.clone(), other)),
        )
    };
    OTHER_ERRORS.map(other).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::checks::described;

    #[test]
    fn only_what_is_expected_is_altered_and_never_an_input() {
        let (four, five, ng) = ("org.junit.Assert", "org.junit.jupiter.api", "org.testng.Assert");
        for (import, body, expected) in [
            (five, "assertEquals(2, f(1), \"3\");", "2"),
            (four, "assertEquals(\"3\", 2, f(1));", "2"),
            (ng, "assertEquals(f(1), 2, \"3\");", "2"),
            (five, "int want = 2; assertEquals(want, f(1));", "2"),
            (five, "int n = 2; assertEquals(n, f(n));", ""),
            (five, "if (ok) { assertEquals(2, f(1)); }", ""),
            (five, "assertThat(f(1)).as(\"3\").isEqualTo(Arrays.asList(2));", "2"),
            (four, "assertThat(f(1), is(equalTo(2)));", "2"),
            (five, "assertThrows(IOException.class, () -> f(1));", "IOException"),
            (four, "rule.expect(IOException.class); f(1);", "IOException"),
            (four, "rule.expectMessage(\"gone\"); f(\"input\");", "gone"),
            (four, "assertThat(f(\"input\"), containsString(\"gone\"));", "gone"),
            (four, "assertThat(f(1), not(containsString(\"gone\")));", ""),
            (
                five,
                "assertThatThrownBy(() -> f(\"input\")).hasMessageContaining(\"gone\");",
                "gone",
            ),
            (five, "f(names.contains(\"input\"));", ""),
            (five, "IOException e = assertThrows(IOException.class, () -> f(1));", ""),
        ] {
            let text = format!("import {import}.*;\nclass T {{ @Test void a() {{\n{body}\n}} }}");
            let test = written("T.java", &text, "a").unwrap();
            assert_eq!(Vec::from_iter(described(&test, Kind::Value)).join(" "), expected, "{body}");
            assert_eq!(described(&test, Kind::Sealed).len(), 1);
        }
    }

    #[test]
    fn a_test_that_catches_its_error_has_a_decoy_that_fails_when_it_comes() {
        for (path, text) in [
            ("T.java", "class T { @Test void a() { try { f(1); fail(\"no\"); } catch (E e) {} } }"),
            (
                "T.kt",
                "class T {\n@Test\nfun a() {\ntry {\nf(1)\nfail(\"no\")\n} catch (e: E) {}\n}\n}\n",
            ),
        ] {
            let (test, mut decoy) = (written(path, text, "a").unwrap(), text.to_owned());
            let opposite = test.alterations.iter().find(|own| own.kind == Kind::Reversed).unwrap();
            opposite
                .edits
                .iter()
                .for_each(|Edit(from, to, new)| decoy.replace_range(from..to, new));
            assert!(
                decoy.contains(") { fail(\"no\"); }") && decoy.matches("fail").count() == 1,
                "{decoy}"
            );
        }
    }

    #[test]
    fn a_kotlin_test_may_be_a_lambda_in_an_inner_class() {
        let text = "import kotlin.test.Test\nclass T {\n @Test\n fun `a b`() {\n assertEquals(4, f(1))\n }\n\
                    inner class U {\n @Test\n fun `a b`() = runTest {\n val want = 2\n assertEquals(want, f(1))\n f(1) shouldBe 3\n }\n }\n}\n";
        let values =
            |names| Vec::from_iter(described(&written("T.kt", text, names).unwrap(), Kind::Value));
        assert_eq!(
            (values("a b"), values("U::a b")),
            (vec!["4".into()], vec!["2".into(), "3".into()])
        );
    }
}
