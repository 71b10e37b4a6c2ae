//! The parts of Python's tests.

use crate::base::text::words;
use crate::language::anatomy::{Anatomy, Defined};
use crate::language::syntax::{Node, Source, children, walk};
use crate::pattern;

pub const ANATOMY: Anatomy = Anatomy {
    fence: |_| "python",
    comment: "#",
    example_name: "test_example_",
    titled: None,
    named: None,
    start_of: |node| node.start_byte(),
    is_check: |text| {
        !pattern!(r"^(@|def |async def |class )").is_match(text)
            && pattern!(r"(?i)\bassert|\b(raises|warns|fail|eq_|_?(check|verify|expect)\w*)\(")
                .is_match(text)
    },
    binds,
    iterated,
    lists: &["list", "tuple", "dictionary"],
    is_label,
    defines,
    owners: &["class_definition"],
    before_copy: "",
    before_unused: None,
    gist,
};

fn binds<'a>(source: &Source<'a>, statement: Node) -> Vec<&'a str> {
    let mut names = Vec::new();
    walk(statement, |node, _| {
        let is_definition = ["function_definition", "class_definition"].contains(&node.kind());
        let target = match node.kind() {
            "assignment" | "for_statement" => source.field(node, "left"),
            "as_pattern" => source.field(node, "alias"),
            _ if is_definition => source.field(node, "name"),
            _ => "",
        };
        names.extend(words(target).filter(|_| !target.contains(['.', '['])));
        !is_definition
    });
    names
}

fn iterated<'t>(source: &Source, node: Node<'t>) -> Option<Node<'t>> {
    match node.kind() {
        "for_statement" => node.child_by_field_name("right"),
        "call" if source.field(node, "function").ends_with("parametrize") => {
            children(node.child_by_field_name("arguments")?).get(1).copied()
        }
        _ => None,
    }
}

fn is_label(source: &Source, node: Node) -> bool {
    let is_message =
        |above: Node| above.kind() == "assert_statement" && children(above).get(1) == Some(&node);
    let is_name_of_columns = |above: Node| {
        let call = above.parent().filter(|_| above.named_child(0) == Some(node));
        above.kind() == "argument_list" && call.is_some_and(|call| iterated(source, call).is_some())
    };
    match node.kind() {
        "keyword_argument" => ["id", "ids", "reason"].contains(&source.field(node, "name")),
        "call" => pattern!(r"\b(fail|AssertionError)$").is_match(source.field(node, "function")),
        _ => node.parent().is_some_and(|above| is_message(above) || is_name_of_columns(above)),
    }
}

fn defines<'a>(source: &Source<'a>, node: Node) -> Option<(Defined, Vec<&'a str>)> {
    let text = source.text(node);
    if node.kind().starts_with("import") {
        let (_, imported) = text.split_once("import")?;
        let names = Vec::from_iter(words(imported).filter(|word| *word != "as"));
        return Some((if names.is_empty() { Defined::SetUp } else { Defined::Import }, names));
    }
    let names = binds(source, node);
    let sets_up =
        pattern!(r"(?i)^set_?up(_?(class|method|module|function|TestData))?$|^pytestmark$");
    let kind = match (names.first()?, node.kind()) {
        (name, _) if sets_up.is_match(name) => Defined::SetUp,
        (_, "expression_statement") => Defined::Value,
        _ if pattern!(r"^@.*autouse=True").is_match(text) => Defined::SetUp,
        _ => Defined::Helper,
    };
    Some((kind, names))
}

fn gist(message: &str) -> String {
    let message = message.replacen("AssertionError: assert", "assert", 1);
    let message = pattern!(r",\\n +").replace_all(&message, ", ");
    let mut lines = message.lines().take_while(|line| !line.trim().is_empty());
    if pattern!(r"^assert (not )?(False|True|None)\n").is_match(&message) {
        return Vec::from_iter(lines.take(2).map(|line| line.trim_start_matches([' ', '+'])))
            .join(", ");
    }
    let first = lines.next();
    let rest = lines.filter(|line| !line.starts_with([' ', '-', '+', '?']));
    Vec::from_iter(first.into_iter().chain(rest)).join("\n")
}
