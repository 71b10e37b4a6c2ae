//! Following an expected value to where a test spells it: a variable, or a column of its table.

use crate::language::syntax::{Node, Source, all_of, between, children};
use crate::languages::javascript::syntax::parameters_of;
use crate::languages::javascript::titles::{Titled, looped, table_of};

/// `sides` are all that the test's checks compare. A value that is used in any other way may be an input.
pub fn values_of<'t>(
    source: &'t Source,
    test: &Titled<'t>,
    side: Node<'t>,
    sides: &[Node],
) -> Vec<Node<'t>> {
    let name = match side.kind() {
        "identifier" => source.text(side),
        "member_expression" => source.field(side, "object"),
        _ => return vec![side],
    };
    let whole = test.whole(source);
    let uses = all_of(whole, &[side.kind(), "shorthand_property_identifier"]).into_iter();
    let is_binding = |used: &Node| {
        used.parent().is_some_and(|above| {
            above.kind().ends_with("pattern")
                || above.kind().ends_with("parameter")
                || above.child_by_field_name("name") == Some(*used)
        })
    };
    let is_spare = |used: &Node| {
        sides.contains(used)
            || is_binding(used)
            || test.title.byte_range().contains(&used.start_byte())
    };
    if !uses.filter(|used| source.text(*used) == source.text(side)).all(|used| is_spare(&used)) {
        return Vec::new();
    }
    if let Some(value) = declared(source, whole, name).filter(|_| side.kind() == "identifier") {
        return vec![value];
    }
    let loops =
        between(side, source.root()).take_while(|above| above.start_byte() >= whole.start_byte());
    let mut tables = Vec::from_iter(
        loops
            .filter_map(|above| looped(source, above))
            .map(|(table, item)| (table, vec![item], false)),
    );
    if let Some((table, function)) = table_of(source, test.call).zip(test.function) {
        tables.push((table, parameters_of(function), true));
    }
    let cells = tables.into_iter().flat_map(|(table, items, is_spread)| {
        rows_of(source, table).into_iter().filter_map(move |row| match items[..] {
            [item] if !is_spread || row.kind() != "array" || item.kind() == "array_pattern" => {
                cell(source, item, row, side)
            }
            _ => items
                .iter()
                .zip(children(row))
                .find_map(|(item, own)| cell(source, *item, own, side)),
        })
    });
    cells.collect()
}

fn declared<'t>(source: &Source, scope: Node<'t>, name: &str) -> Option<Node<'t>> {
    let all = all_of(scope, &["variable_declarator"]).into_iter();
    match Vec::from_iter(all.filter(|own| source.field(*own, "name") == name))[..] {
        [only] => only.child_by_field_name("value"),
        _ => None,
    }
}

/// A table that has a name must serve this test alone.
fn rows_of<'t>(source: &'t Source, table: Node<'t>) -> Vec<Node<'t>> {
    let name = source.text(table);
    let is_used_once = || {
        all_of(source.root(), &["identifier"])
            .iter()
            .filter(|own| source.text(**own) == name)
            .count()
            == 2
    };
    let table = match table.kind() {
        "identifier" => declared(source, source.root(), name).filter(|_| is_used_once()),
        _ => Some(table),
    };
    let table = table
        .and_then(|own| if own.kind() == "as_expression" { own.named_child(0) } else { Some(own) });
    table.filter(|own| own.kind() == "array").map(children).unwrap_or_default()
}

/// The part of `value` that `side` stands for, if `pattern` is what takes `value`.
fn cell<'t>(source: &Source, pattern: Node, value: Node<'t>, side: Node) -> Option<Node<'t>> {
    let under = |key: &str| {
        let pair = children(value).into_iter().find(|own| source.field(*own, "key") == key)?;
        pair.child_by_field_name("value")
    };
    match pattern.kind() {
        "identifier" if source.text(pattern) == source.text(side) => Some(value),
        "identifier" if source.text(pattern) == source.field(side, "object") => {
            under(source.field(side, "property"))
        }
        "object_pattern" => children(pattern)
            .iter()
            .find(|own| source.text(**own) == source.text(side))
            .and_then(|_| under(source.text(side))),
        "array_pattern" if value.kind() == "array" => children(pattern)
            .into_iter()
            .zip(children(value))
            .find_map(|(item, own)| cell(source, item, own, side)),
        _ => None,
    }
}
