//! What stands beside a test and is used by it: imports, constants, helpers and set-up.

use std::ops::Range;

use crate::base::text::squeezed;
use crate::language::anatomy::{Anatomy, Defined};
use crate::language::syntax::{Node, Source, children};

pub struct Definition {
    pub range: Range<usize>,
    pub kind: Defined,
    pub names: Vec<String>,
    pub is_new: bool,
}

/// Those that `test` can name. `old` is the learner's version of the file, without white space.
pub fn beside(source: &Source, test: Node, old: &str, anatomy: &Anatomy) -> Vec<Definition> {
    let scopes = std::iter::successors(test.parent(), Node::parent);
    let mut found = Vec::from_iter(scopes.flat_map(|scope| within(source, scope, old, anatomy)));
    found.retain(|own| {
        !own.range.contains(&test.start_byte()) && own.range.start != test.start_byte()
    });
    found
}

pub fn within(source: &Source, scope: Node, old: &str, anatomy: &Anatomy) -> Vec<Definition> {
    let read = |node: Node| {
        let (kind, names) = (anatomy.defines)(source, node)?;
        Some(Definition {
            range: (anatomy.start_of)(node)..node.end_byte(),
            kind,
            names: names.into_iter().map(String::from).collect(),
            is_new: !old.contains(&squeezed(source.text(node))),
        })
    };
    children(scope).into_iter().filter_map(read).collect()
}
