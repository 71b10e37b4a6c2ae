//! The checks of Go's tests, and their decoys.

use std::ops::Range;

use super::syntax::parse;
use crate::base::tree::{folder_of, join};
use crate::language::checks::{
    Alteration, Checks, Edit, Kind, Switch, Switched, TestFinder, WrittenTest, opposite,
};
use crate::language::states::States;
use crate::language::syntax::{Node, Source, all_of, between, children};
use crate::language::values::{Spelt, Values};
use crate::pattern;

pub static CHECKS: Checks = Checks {
    finder,
    anatomy: super::anatomy::ANATOMY,
    place_for_more: |_, unit, number| join(unit, &format!("stated_{number}_test.go")),
    notes_on_more: "Write a whole file in the example's package, with exactly the imports that it uses. Begin each name that it declares with `TestStated` or `stated`, and use no such name in two files.",
    switch: Some(Switch {
        condition: r#"stringsOfVerifier.Contains(osOfVerifier.Getenv("VERIFIER_ROUND"), "{word}")"#,
        stop: "osOfVerifier.Exit(2)",
    }),
};

static VALUES: Values = Values {
    constants: &["true", "false"],
    wrappers: &[
        "map", "byte", "string", "int", "int32", "int64", "uint", "uint32", "uint64", "float64",
    ],
    member: None,
};
const OPPOSITES: [(&str, &str); 7] = [
    ("Equal", "NotEqual"),
    ("True", "False"),
    ("Nil", "NotNil"),
    ("Error", "NoError"),
    ("Empty", "NotEmpty"),
    ("Contains", "NotContains"),
    ("Panics", "NotPanics"),
];

struct Check<'t> {
    node: Node<'t>,
    /// What it finds equal, the likelier to be the expected one last.
    sides: Option<[Node<'t>; 2]>,
    reversed: Option<Vec<Edit>>,
    /// The part that only reports a failure.
    report: Range<usize>,
}

fn finder(states: &States) -> TestFinder<'_> {
    let solved = states.solved();
    Box::new(move |id| {
        let mut files = solved
            .iter()
            .filter(|(path, _)| path.ends_with("_test.go") && folder_of(path) == id.unit);
        files.find_map(|(path, file)| {
            let text = std::str::from_utf8(&file.content).ok()?;
            text.contains(&format!("func {}(", id.name)).then(|| written(path, text, id.name))?
        })
    })
}

fn written(path: &str, text: &str, name: &str) -> Option<WrittenTest> {
    let source = parse(text);
    let units = children(source.root());
    let function = *units.iter().find(|unit| {
        unit.kind() == "function_declaration" && source.field(**unit, "name") == name
    })?;
    let (body, clause) = (
        function.child_by_field_name("body")?,
        units.iter().find(|unit| unit.kind() == "package_clause")?,
    );
    // An example has no parameter, and what it must print is in a comment.
    let parameter = pattern!(r"^\(\s*(\w+)\s+\*").captures(source.field(function, "parameters"))?;
    let seal = format!(" {0}.Cleanup(func() {{ if {{when}} {{ {0}.Fail() }} }});", &parameter[1]);
    let mut alterations = Vec::from_iter((&parameter[1] != "_").then(|| {
        Alteration::of_check(
            Kind::Sealed,
            function.byte_range(),
            vec![Edit::at(body.start_byte() + 1, seal)],
        )
    }));
    let checks = checks_in(&source, function);
    for check in &checks {
        let sides = check.sides.into_iter().flatten().map(|side| {
            let values = values_of(&source, function, side, &checks).into_iter();
            Vec::from_iter(values.filter(|value| VALUES.spelt(&source, value) != Spelt::No))
        });
        let values = sides
            .max_by_key(|values| values.iter().map(|value| VALUES.spelt(&source, value)).min());
        let statement = check.node.byte_range();
        for value in values.into_iter().flatten() {
            let others = VALUES.rivals(&source, &value).into_iter();
            alterations.extend(others.map(|other| Alteration::of_value(&statement, &value, other)));
        }
        alterations.extend(
            check
                .reversed
                .clone()
                .map(|edits| Alteration::of_check(Kind::Reversed, statement, edits)),
        );
    }
    let prelude = Some(Edit::at(
        clause.end_byte(),
        r#"; import (osOfVerifier "os"; stringsOfVerifier "strings")"#,
    ));
    Some(WrittenTest {
        path: path.into(),
        name: name.into(),
        text: text.into(),
        inside: Vec::new(),
        whole: function.byte_range(),
        switched: Some(Switched {
            body: (body.start_byte(), body.end_byte()),
            guard: None,
            prelude,
        }),
        alterations,
        in_helpers: Vec::new(),
    })
}

/// Those that run whatever the code under test does.
fn checks_in<'t>(source: &Source, function: Node<'t>) -> Vec<Check<'t>> {
    let is_sure = |node: &Node| {
        !between(*node, function)
            .any(|above| pattern!(r"^(if|go|select|\w+_switch)_statement$").is_match(above.kind()))
    };
    let nodes = all_of(function, &["if_statement", "call_expression"]).into_iter().filter(is_sure);
    nodes
        .filter_map(|node| {
            if node.kind() == "if_statement" { of_if(source, node) } else { of_call(source, node) }
        })
        .collect()
}

fn of_if<'t>(source: &Source, node: Node<'t>) -> Option<Check<'t>> {
    let (condition, block) =
        (node.child_by_field_name("condition")?, node.child_by_field_name("consequence")?);
    let fails = |call: &Node| {
        pattern!(r"^\w+\.(Errorf?|Fatalf?|Fail|FailNow)$").is_match(source.field(*call, "function"))
            && call.parent().is_some_and(|above| above.kind() == "expression_statement")
            && between(*call, block).all(|above| above.kind() != "if_statement")
    };
    all_of(block, &["call_expression"]).iter().find(|call| fails(call))?;
    let compared = |call: &Node<'t>| {
        let [first, second, ..] = children(call.child_by_field_name("arguments")?)[..] else {
            return None;
        };
        pattern!(r"(Equal|Diff)$")
            .is_match(source.field(*call, "function"))
            .then_some([first, second])
    };
    let by_call =
        |part: Option<Node<'t>>| all_of(part?, &["call_expression"]).first().and_then(compared);
    let sides = match (condition.kind(), source.field(condition, "operator")) {
        ("binary_expression", "!=") => {
            by_call(node.child_by_field_name("initializer")).or(condition
                .child_by_field_name("left")
                .zip(condition.child_by_field_name("right"))
                .map(Into::into))
        }
        ("unary_expression", "!") => by_call(Some(condition)),
        _ => None,
    };
    let reversed =
        vec![Edit::at(condition.start_byte(), "!("), Edit::at(condition.end_byte(), ")")];
    Some(Check { node, sides, reversed: Some(reversed), report: block.byte_range() })
}

/// An assertion in the manner of testify.
fn of_call<'t>(source: &Source, node: Node<'t>) -> Option<Check<'t>> {
    let function = node.child_by_field_name("function")?;
    let name =
        pattern!(r"^(?:assert|require)\.(\w+)$").captures(source.text(function))?.get(1)?.as_str();
    let sides = match children(node.child_by_field_name("arguments")?)[..] {
        [_, expected, actual, ..] if ["Equal", "EqualValues", "Exactly"].contains(&name) => {
            Some([actual, expected])
        }
        _ => None,
    };
    let end = function.end_byte();
    let reversed =
        opposite(&OPPOSITES, name).map(|other| vec![Edit(end - name.len(), end, other.into())]);
    Some(Check { node, sides, reversed, report: end..end })
}

/// Follows a variable, or a column of the test's table, unless it is also an input.
fn values_of(source: &Source, function: Node, side: Node, checks: &[Check]) -> Vec<Range<usize>> {
    if !["identifier", "selector_expression"].contains(&side.kind()) {
        return vec![side.byte_range()];
    }
    let is_spare = |used: &Node| {
        checks.iter().any(|check| {
            check.report.contains(&used.start_byte())
                || check.sides.is_some_and(|sides| sides.contains(used))
        })
    };
    let uses = all_of(function, &[side.kind()])
        .into_iter()
        .filter(|used| source.text(*used) == source.text(side));
    let (given, others): (Vec<_>, Vec<_>) =
        uses.map(|used| (used, assigned(used))).partition(|(_, value)| value.is_some());
    let values = match side.kind() {
        _ if !others.iter().all(|(used, _)| is_spare(used)) => Vec::new(),
        "identifier" => Vec::from_iter(
            given
                .iter()
                .rfind(|(used, _)| used.start_byte() < side.start_byte())
                .and_then(|own| own.1),
        ),
        _ => column(source, function, source.field(side, "field")),
    };
    values.iter().map(Node::byte_range).collect()
}

fn assigned(word: Node) -> Option<Node> {
    let above = word.parent()?;
    if ["var_spec", "const_spec"].contains(&above.kind()) {
        return above.child_by_field_name("value")?.named_child(0);
    }
    let statement = above.parent().filter(|own| {
        own.kind() != "range_clause" && own.child_by_field_name("left") == Some(above)
    })?;
    let (targets, values) = (children(above), children(statement.child_by_field_name("right")?));
    let place = targets
        .iter()
        .position(|target| *target == word)
        .filter(|_| above.kind() == "expression_list")?;
    (targets.len() == values.len()).then(|| values[place])
}

fn column<'t>(source: &Source, function: Node<'t>, field: &str) -> Vec<Node<'t>> {
    let mut cells = Vec::new();
    for table in all_of(function, &["composite_literal"]) {
        let (Some(kind), Some(rows)) =
            (table.child_by_field_name("type"), table.child_by_field_name("body"))
        else {
            continue;
        };
        let fields = Vec::from_iter(
            all_of(kind, &["field_identifier"]).into_iter().map(|own| source.text(own)),
        );
        for row in children(rows)
            .into_iter()
            .filter_map(|row| all_of(row, &["literal_value"]).first().copied())
        {
            for (place, cell) in children(row).into_iter().enumerate() {
                match children(cell)[..] {
                    [key, value] if cell.kind() == "keyed_element" => {
                        cells.extend((source.text(key) == field).then_some(value))
                    }
                    _ => cells.extend((fields.get(place) == Some(&field)).then_some(cell)),
                }
            }
        }
    }
    cells
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::checks::described;

    #[test]
    fn only_what_is_expected_is_altered_and_never_an_input() {
        let table = |rows| {
            format!(
                "for _, c := range []struct{{ in, want int }}{{{rows}}} {{ if F(c.in) != c.want {{ t.Error(c.want) }} }}"
            )
        };
        for (body, expected) in [
            ("if got := F(1); got != 2 { t.Errorf(\"3\") }".into(), "2"),
            ("want := []int{2}\nif !reflect.DeepEqual(F(1), want) { t.Fatal(want) }".into(), "2"),
            ("n := 2\nif F(n) != n { t.Fail() }".into(), ""),
            ("if ok { if F(1) != 2 { t.Fail() } }".into(), ""),
            ("if F(1) != 2 { return }".into(), ""),
            ("require.Equal(t, 2, F(1))".into(), "2"),
            (table("{1, 2}, {want: 4, in: 3}"), "2 4"),
        ] {
            let test = written(
                "a_test.go",
                &format!("package a\nfunc TestA(t *testing.T) {{\n{body}\n}}"),
                "TestA",
            )
            .unwrap();
            assert_eq!(Vec::from_iter(described(&test, Kind::Value)).join(" "), expected, "{body}");
            assert_eq!(described(&test, Kind::Sealed).len(), 1);
        }
    }
}
