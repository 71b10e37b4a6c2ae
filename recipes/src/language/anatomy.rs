//! The parts of a language's tests, as far as an example must be cut out of one.

use std::ops::Range;

use super::syntax::{Node, Source};

/// Names, and what they stand for.
pub(crate) type Names<'a> = (Defined, Vec<&'a str>);

/// The title of the test in a node, and its body if its statements can be run apart. `None` if an
/// example could not be understood without the code around it.
type TitleAndBody = for<'t> fn(&Source, Node<'t>) -> Option<(Node<'t>, Option<Node<'t>>)>;

/// The part of a test's name that its copies add to, and the block of its statements.
type NameAndBody = for<'t> fn(&Source, Node<'t>) -> Option<(Range<usize>, Node<'t>)>;

pub(crate) struct Anatomy {
    /// The label of a code block in Markdown, for the tests in this file.
    pub fence: fn(&str) -> &'static str,
    pub comment: &'static str,
    /// What a test is called in an instruction, before its number.
    pub example_name: &'static str,
    /// For a language whose tests have titles, and are not functions with names.
    pub titled: Option<TitleAndBody>,
    /// For one whose grammar has no fields for them.
    pub named: Option<NameAndBody>,
    /// Where a node begins, with the attributes that stand before it.
    pub start_of: fn(Node) -> usize,
    /// Whether a statement, with this text, can fail its test.
    pub is_check: fn(&str) -> bool,
    /// The variables that a statement leaves to those after it.
    pub binds: for<'a> fn(&Source<'a>, Node) -> Vec<&'a str>,
    /// What a node runs through, if it is a loop or gives a test its cases.
    pub iterated: for<'t> fn(&Source, Node<'t>) -> Option<Node<'t>>,
    /// The kinds of node that hold the rows of a table between brackets.
    pub lists: &'static [&'static str],
    /// Whether a node only names a case, or reports a failure.
    pub is_label: fn(&Source, Node) -> bool,
    /// What a node beside a test defines.
    pub defines: for<'a> fn(&Source<'a>, Node) -> Option<Names<'a>>,
    /// The kinds of node whose header belongs with the tests inside them.
    pub owners: &'static [&'static str],
    /// What keeps a compiler from refusing a part of a test: a text before the part, and one that
    /// uses the variable after it.
    pub before_copy: &'static str,
    pub before_unused: Option<&'static str>,
    /// The lines of a failure's message that say what happened, without where.
    pub gist: fn(&str) -> String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Defined {
    Import,
    /// A constant or a variable, which can be copied under another name.
    Value,
    Helper,
    /// It acts on the tests beside it, though none names it.
    SetUp,
}
