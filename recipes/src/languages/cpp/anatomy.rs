//! The parts of the tests in C and C++.

use super::syntax::{FUNCTION, TYPES, test_name, variables_of};
use crate::base::text::words;
use crate::language::anatomy::{Anatomy, Defined};
use crate::language::syntax::{Node, Source, body_of};
use crate::pattern;

pub const ANATOMY: Anatomy = Anatomy {
    fence: |path| if path.ends_with(".c") { "c" } else { "cpp" },
    comment: "//",
    example_name: "Example",
    titled: None,
    named: Some(|source, test| {
        let name = test_name(source, test)?;
        let start = name.as_ptr() as usize - source.whole().as_ptr() as usize;
        Some((start..start + name.len(), body_of(test)?))
    }),
    start_of: |node| node.start_byte(),
    is_check: |text| {
        pattern!(r"\b(\w*(EXPECT|ASSERT|CHECK|REQUIRE|FAIL)\w*|\w*(assert|check|expect|verify)\w*)\s*[(<]").is_match(text)
    },
    binds: variables_of,
    iterated: |_, node| {
        node.child_by_field_name("right").filter(|_| node.kind() == "for_range_loop")
    },
    lists: &["initializer_list"],
    is_label: |source, node| {
        node.kind() == "call_expression"
            && pattern!(r"^(INFO|CAPTURE|SCOPED_TRACE|FAIL)\b").is_match(source.text(node))
    },
    defines,
    owners: &[],
    before_copy: "",
    before_unused: None,
    gist: |message| pattern!(r"(?m)^\S+:\d+:?( Failure)?\n?").replace_all(message, "").into(),
};

fn defines<'a>(source: &Source<'a>, node: Node) -> Option<(Defined, Vec<&'a str>)> {
    let (kind, name) = (node.kind(), source.name_of(node));
    Some(match kind {
        _ if test_name(source, node).is_some() => return None,
        "using_declaration" => (Defined::Import, Vec::from_iter(words(source.text(node)).last())),
        "declaration" | "type_definition" => (Defined::Helper, variables_of(source, node)),
        "template_declaration" => {
            return defines(source, crate::language::syntax::children(node).pop()?);
        }
        FUNCTION | "alias_declaration" | "preproc_def" | "preproc_function_def" => {
            (Defined::Helper, vec![name])
        }
        _ if TYPES.contains(&kind) => (Defined::Helper, vec![name]),
        _ => return None,
    })
}
