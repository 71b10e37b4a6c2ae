//! Follows a variable that a check expects back to the values that it is given.

use std::ops::Range;

use super::reading::{Check, is_spare, uses_of};
use crate::base::text::words;
use crate::language::syntax::{Node, Source, all_of, between, children};

/// Nothing, if the variable is also an input: a right fix may do anything with another input.
pub fn values_of(source: &Source, test: Node, side: Node, checks: &[Check]) -> Vec<Range<usize>> {
    if side.kind() != "identifier" {
        return vec![side.byte_range()];
    }
    let name = source.text(side);
    let uses = uses_of(source, test, name);
    let (bindings, others): (Vec<Node>, Vec<Node>) =
        uses.iter().partition(|used| binder(**used).is_some());
    let values = match bindings.iter().rfind(|own| own.start_byte() < side.start_byte()) {
        None => {
            return Vec::from_iter(name.ends_with("Error").then(|| side.byte_range()).or_else(
                || {
                    let value = constant(source, test, side)
                        .filter(|_| others.iter().all(|used| is_spare(*used, checks)));
                    value
                        .map(|value| value.byte_range())
                        .or(name.starts_with(char::is_uppercase).then(|| side.byte_range()))
                },
            ));
        }
        Some(_) if !others.iter().all(|used| is_spare(*used, checks)) => None,
        Some(binding) => bound_values(source, test, *binding),
    };
    values.into_iter().flatten().map(|value| value.byte_range()).collect()
}

/// The assignment, loop or list of parameters that gives this word a value.
fn binder(word: Node) -> Option<Node> {
    let above = word.parent()?;
    let is_unpacked = ["pattern_list", "tuple_pattern"].contains(&above.kind());
    let (target, above) = if is_unpacked { (above, above.parent()?) } else { (word, above) };
    match above.kind() {
        "assignment" | "for_statement" => {
            (above.child_by_field_name("left") == Some(target)).then_some(above)
        }
        "parameters" | "typed_parameter" => Some(above),
        _ => None,
    }
}

fn bound_values<'t>(source: &'t Source, test: Node<'t>, word: Node<'t>) -> Option<Vec<Node<'t>>> {
    let binder = binder(word)?;
    let column = || {
        let targets = word.parent().filter(|above| *above != binder).map(children)?;
        targets.iter().position(|target| *target == word)
    };
    match binder.kind() {
        "assignment" => {
            let is_sure = !between(binder, test).any(|above| above.kind() == "if_statement");
            is_sure.then_some(Vec::from_iter(cell(
                source,
                binder.child_by_field_name("right")?,
                column(),
            )))
        }
        "for_statement" => cells(source, test, binder.child_by_field_name("right")?, column()),
        _ => children(test).into_iter().filter(|part| part.kind() == "decorator").find_map(
            |decorator| {
                let call = decorator
                    .named_child(0)
                    .filter(|call| source.field(*call, "function").ends_with("parametrize"))?;
                let [names, rows, ..] = children(call.child_by_field_name("arguments")?)[..] else {
                    return None;
                };
                let columns = Vec::from_iter(words(source.text(names)));
                let place = columns.iter().position(|own| *own == source.text(word))?;
                cells(source, test, rows, (columns.len() > 1).then_some(place))
            },
        ),
    }
}

fn cells<'t>(
    source: &'t Source,
    test: Node<'t>,
    table: Node<'t>,
    column: Option<usize>,
) -> Option<Vec<Node<'t>>> {
    let table = if table.kind() == "identifier" { constant(source, test, table)? } else { table };
    let rows =
        ["list", "tuple", "expression_list"].contains(&table.kind()).then(|| children(table))?;
    Some(rows.into_iter().filter_map(|row| cell(source, row, column)).collect())
}

fn cell<'t>(source: &Source, row: Node<'t>, column: Option<usize>) -> Option<Node<'t>> {
    match (row.kind(), column) {
        ("call", _) if source.field(row, "function").ends_with("param") => {
            children(row.child_by_field_name("arguments")?).get(column.unwrap_or(0)).copied()
        }
        (_, None) => Some(row),
        ("list" | "tuple" | "expression_list", Some(place)) => children(row).get(place).copied(),
        _ => None,
    }
}

/// The value of a name that is assigned once, and that no other test uses.
fn constant<'t>(source: &'t Source, test: Node<'t>, word: Node) -> Option<Node<'t>> {
    let name = source.text(word);
    let is_assignment = |own: &Node| source.field(*own, "left") == name;
    let own = all_of(test, &["assignment"])
        .into_iter()
        .rfind(|own| is_assignment(own) && own.end_byte() < word.start_byte());
    let shared = || {
        let is_elsewhere = |used: &&Node| !test.byte_range().contains(&used.start_byte());
        let uses = uses_of(source, source.root(), name);
        let [definition] = Vec::from_iter(uses.iter().filter(is_elsewhere))[..] else {
            return None;
        };
        definition.parent().filter(is_assignment)
    };
    own.or_else(shared)?.child_by_field_name("right")
}
