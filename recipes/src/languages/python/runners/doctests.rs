//! The examples in the source's docstrings.

use std::collections::BTreeMap;

use crate::base::tree::{file_name, folder_of};
use crate::language::layout::Role;
use crate::language::runner::ExampleFinder;
use crate::language::states::States;
use crate::language::syntax::{Node, Source, children};
use crate::languages::python::modules::is_code;
use crate::languages::python::syntax::parse;

pub const SCRIPT: (&str, &str) = ("doctests.py", include_str!("doctests.py"));
const PROMPT: &str = ">>>";

/// The solved docstrings of the files that the fix alters, without its code, which the tests'
/// process must not see. The launcher reads the rest from the learner's first tree.
pub fn outlines(states: &States) -> BTreeMap<&str, String> {
    let altered = states.fix.iter().filter(|(path, _)| is_code(path));
    let outlines = altered.filter_map(|(path, file)| {
        let (old, new) = (states.start.text(path)?, file.text());
        let source = (old.contains(PROMPT) || new.contains(PROMPT)).then(|| parse(&new))?;
        Some((path, outline(&source, source.root(), "")))
    });
    outlines.collect()
}

fn outline(source: &Source, body: Node, indent: &str) -> String {
    let mut text = format!("{indent}{}\n", examples_in(source, body).unwrap_or("pass"));
    for (definition, inner) in definitions(body) {
        let (name, indent_within) = (source.field(definition, "name"), format!("{indent} "));
        let within = match definition.kind() {
            "class_definition" => outline(source, inner, &indent_within),
            _ => format!("{indent_within}{}\n", examples_in(source, inner).unwrap_or("pass")),
        };
        if within.contains(PROMPT) {
            text += &format!("{indent}class {name}:\n{within}");
        }
    }
    text
}

/// The functions and classes directly in a body, each with its own.
fn definitions(body: Node) -> impl Iterator<Item = (Node, Node)> {
    let statements = children(body).into_iter();
    let bare = statements.map(|node| node.child_by_field_name("definition").unwrap_or(node));
    let bare = bare.filter(|node| node.kind().ends_with("_definition"));
    bare.filter_map(|node| Some((node, node.child_by_field_name("body")?)))
}

/// The docstring as it is written, if it has examples.
fn examples_in<'a>(source: &Source<'a>, body: Node) -> Option<&'a str> {
    let first =
        children(body).into_iter().next().filter(|node| node.kind() == "expression_statement")?;
    let string = first.named_child(0).filter(|node| node.kind() == "string")?;
    Some(source.text(string)).filter(|text| text.contains(PROMPT))
}

/// A doctest's name is that of its module, and then of what it documents.
pub fn examples(states: &States) -> ExampleFinder<'_> {
    Box::new(|id| {
        let is_source = is_code(id.unit) && states.layout.role(id.unit) == Role::Source;
        let module = file_name(id.unit).strip_suffix(".py").filter(|_| is_source)?;
        let module = if module == "__init__" { file_name(folder_of(id.unit)) } else { module };
        let steps = Vec::from_iter(id.name.split('.'));
        let text = states.fix.text(id.unit).or_else(|| states.start.text(id.unit))?;
        let source = parse(&text);
        (0..steps.len()).filter(|at| steps[*at] == module).find_map(|at| {
            let body = steps[at + 1..].iter().try_fold(source.root(), |body, name| {
                let named =
                    definitions(body).filter(|(own, _)| source.field(*own, "name") == *name);
                Some(named.last()?.1)
            });
            examples_in(&source, body?)
                .map(|text| text[text.find(PROMPT).unwrap_or(0)..].to_owned())
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;
    use crate::vocabulary::TestId;

    #[test]
    fn the_copy_has_the_solved_examples_and_none_of_the_fix() {
        let new = "class A:\n  @property\n  def f(self):\n    'Why. >>> 6'\n    return SECRET\ndef g():\n  'Prose.'\n";
        let states = states_of(&[("pkg/__init__.py", "")], &[("pkg/__init__.py", new)]);
        assert_eq!(
            outlines(&states)["pkg/__init__.py"],
            "pass\nclass A:\n pass\n class f:\n  'Why. >>> 6'\n"
        );
        let example = |id| examples(&states)(TestId::without_case(id));
        assert_eq!(example("pkg/__init__.py::pkg.A.f").as_deref(), Some(">>> 6'"));
        assert_eq!(
            [example("pkg/__init__.py::pkg.g"), example("pkg/__init__.py::g")],
            [None, None]
        );
    }
}
