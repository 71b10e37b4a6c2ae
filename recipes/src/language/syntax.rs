//! Reading source with tree-sitter, in the ways that all languages share.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub use tree_sitter::{Language as Grammar, Node};
use tree_sitter::{Parser, Tree};

use crate::base::text::words;

pub(crate) struct NamedPart<'a> {
    pub name: &'a str,
    pub owner: Option<&'a str>,
    pub text: &'a str,
    pub is_function: bool,
}

/// A source file that holds tests, taken apart.
pub struct Split {
    pub code: String,
    pub tests: String,
}

/// How to read a language's source. The kinds of node are those of its grammar.
pub struct Syntax {
    /// The one for this text.
    pub grammar: fn(&str) -> Grammar,
    /// A dialect's, for a text in which the first finds errors.
    pub other_grammar: Option<fn() -> Grammar>,
    /// What the grammar is given in place of a text that it could not read. It is just as long.
    pub disguise: Option<fn(&str) -> String>,
    pub functions: &'static [&'static str],
    pub types: &'static [&'static str],
    /// The name of one of those. A function that has none is looked into, as a part of what holds it.
    pub name_of: for<'a> fn(&Source<'a>, Node) -> &'a str,
    /// What holds a function or a type together with its decorators.
    pub decorated: &'static [&'static str],
    /// The text of a string, without its quotes.
    pub string_texts: &'static [&'static str],
    /// What counts as one token though it has children, since a string's own text lies between them.
    pub whole_strings: &'static [&'static str],
    /// A pattern for what stands before the name of a function or a type. It spares a parse.
    pub before_name: &'static str,
    /// How the lines begin that name a file without quotes.
    pub path_directives: &'static [&'static str],
    /// Whether a node, with this text, is a comment or a docstring.
    pub is_prose: fn(Node, &str) -> bool,
    /// A quick check, without parsing. True means that two versions surely behave differently.
    pub plainly_differ: fn(&str, &str) -> bool,
    /// The lines that hold logic, without their comments. Imports and signatures are not logic.
    pub logic_lines: fn(&str) -> Vec<&str>,
    /// Finds the tests in a source file, each with the white space before it, if one can hold any.
    pub inline_tests: Option<fn(&str) -> ByteRanges>,
}

type ByteRanges = Vec<Range<usize>>;

impl Syntax {
    pub fn parse<'a>(&'static self, text: &'a str) -> Source<'a> {
        let disguised = self.disguise.map(|disguise| disguise(text));
        let read = |grammar: Grammar| {
            let mut parser = Parser::new();
            parser.set_language(&grammar).expect("the grammar is built in");
            parser
                .parse(disguised.as_deref().unwrap_or(text), None)
                .expect("parsing is never cancelled")
        };
        let first = read((self.grammar)(text));
        let other =
            self.other_grammar.filter(|_| first.root_node().has_error()).map(|own| read(own()));
        let tree = other.filter(|tree| !tree.root_node().has_error()).unwrap_or(first);
        Source { syntax: self, text, tree, string_words: OnceCell::new() }
    }

    /// Whether two versions differ in more than prose and formatting.
    pub fn behaviour_differs(&'static self, old: &str, new: &str) -> bool {
        (self.plainly_differ)(old, new) || self.shapes_differ(old, new)
    }

    pub fn shapes_differ(&'static self, old: &str, new: &str) -> bool {
        let (old, new) = (self.parse(old), self.parse(new));
        old.shape(old.root()) != new.shape(new.root())
    }

    pub fn logic_lines<'a>(&self, text: &'a str) -> Vec<&'a str> {
        (self.logic_lines)(text)
    }

    pub fn has_tests_in_source(&self) -> bool {
        self.inline_tests.is_some()
    }

    pub fn test_ranges(&self, text: &str) -> ByteRanges {
        self.inline_tests.map(|find| find(text)).unwrap_or_default()
    }

    /// Takes out the [`Self::test_ranges`].
    pub fn split(&self, text: &str) -> Split {
        if !self.has_tests_in_source() {
            return Split { code: text.into(), tests: String::new() };
        }
        let (mut split, mut kept_to) = (Split { code: String::new(), tests: String::new() }, 0);
        for range in self.test_ranges(text) {
            split.code += &text[kept_to..range.start];
            kept_to = range.end;
            split.tests += text[range].trim_start();
            split.tests.push('\n');
        }
        split.code += text[kept_to..].trim_end();
        split.code.push('\n');
        split
    }
}

pub struct Source<'a> {
    syntax: &'static Syntax,
    text: &'a str,
    tree: Tree,
    string_words: OnceCell<BTreeSet<&'a str>>,
}

impl<'a> Source<'a> {
    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn text(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or("")
    }

    pub fn whole(&self) -> &'a str {
        self.text
    }

    pub fn slice(&self, range: &Range<usize>) -> &'a str {
        self.text.get(range.clone()).unwrap_or("")
    }

    pub fn is_string_text(&self, node: Node) -> bool {
        self.syntax.string_texts.contains(&node.kind())
    }

    pub fn is_prose(&self, node: Node) -> bool {
        (self.syntax.is_prose)(node, self.text(node))
    }

    /// What `split` finds in its strings. It is worked out once.
    pub fn string_words(&self, split: fn(&str) -> Vec<&str>) -> &BTreeSet<&'a str> {
        self.string_words
            .get_or_init(|| self.strings().into_iter().flat_map(|(_, text)| split(text)).collect())
    }

    pub fn field(&self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.text(child))
    }

    pub fn name_of(&self, node: Node) -> &'a str {
        (self.syntax.name_of)(self, node)
    }

    /// The node's tokens and nesting, without prose or formatting.
    pub fn shape(&self, root: Node) -> Vec<(u32, &'a str)> {
        let mut shape = Vec::new();
        self.tokens(root, |token, depth| shape.push((depth, self.text(token))));
        shape
    }

    /// The node on one line, without prose, as far as the field `end` if it has one.
    pub fn header(&self, node: Node, end: &str) -> String {
        let end = if end == "body" { body_of(node) } else { node.child_by_field_name(end) };
        let end = end.map_or(node.end_byte(), |end| end.start_byte());
        let (mut header, mut previous_end) = (String::new(), node.start_byte());
        self.tokens(node, |token, _| {
            if token.start_byte() < end {
                let text = self.text(token);
                if token.start_byte() > previous_end && !header.ends_with('(') && text != ")" {
                    header.push(' ');
                }
                header.push_str(text);
                previous_end = token.end_byte();
            }
        });
        header.trim_end_matches([' ', '=', ';', ':']).replace(",)", ")")
    }

    /// The lines of the bodies of its functions, without prose.
    pub fn body_lines(&self) -> Vec<&'a str> {
        let mut spans: BTreeMap<usize, (usize, usize)> = BTreeMap::new();
        walk(self.root(), |node, _| {
            let body = body_of(node).filter(|_| self.syntax.functions.contains(&node.kind()));
            let Some(body) = body else { return true };
            self.tokens(body, |token, _| {
                let row = token.start_position().row;
                spans.entry(row).or_insert((token.start_byte(), 0)).1 = token.end_byte();
            });
            false
        });
        let line = |&(start, end): &(usize, usize)| self.text.get(start..end)?.lines().next();
        spans.values().filter_map(line).collect()
    }

    /// The text of each string as it is written, with the byte at which that starts.
    pub fn strings(&self) -> Vec<(usize, &'a str)> {
        let mut strings = Vec::new();
        walk(self.root(), |node, _| {
            if self.syntax.string_texts.contains(&node.kind()) {
                strings.push((node.start_byte(), self.text(node)));
                return false;
            }
            !(self.syntax.is_prose)(node, self.text(node))
        });
        strings
    }

    /// The words of its code and its strings.
    pub(crate) fn words(&self) -> BTreeSet<&'a str> {
        self.shape(self.root()).into_iter().flat_map(|(_, token)| words(token)).collect()
    }

    /// The functions that belong to no type, and that nothing decorates.
    pub(crate) fn free_functions(&self) -> Vec<NamedPart<'a>> {
        let is_free = |unit: &Node| {
            self.syntax.functions.contains(&unit.kind())
                && unit.child_by_field_name("receiver").is_none()
        };
        let part = |unit| NamedPart {
            name: self.name_of(unit),
            owner: None,
            text: self.text(unit),
            is_function: true,
        };
        children(self.root()).into_iter().filter(is_free).map(part).collect()
    }

    /// Each function and type, with the classes around it and its text, decorators included.
    pub(crate) fn named_parts(&self) -> Vec<NamedPart<'a>> {
        let (mut parts, mut owners) = (Vec::new(), Vec::<(u32, &str)>::new());
        walk(self.root(), |node, depth| {
            let is_function =
                self.syntax.functions.contains(&node.kind()) && !self.name_of(node).is_empty();
            if is_function || self.syntax.types.contains(&node.kind()) {
                owners.retain(|(owner_depth, _)| *owner_depth < depth);
                let whole =
                    node.parent().filter(|parent| self.syntax.decorated.contains(&parent.kind()));
                let (name, text) = (self.name_of(node), self.text(whole.unwrap_or(node)));
                parts.push(NamedPart {
                    name,
                    owner: owners.last().map(|(_, name)| *name),
                    text,
                    is_function,
                });
                owners.extend((!is_function).then_some((depth, name)));
            }
            !is_function
        });
        parts
    }

    /// Those of its `units` that `old` lacks, or has differently.
    pub fn changed<'t>(
        &'t self,
        old: &Source,
        units: for<'s> fn(&'s Source) -> Vec<Node<'s>>,
    ) -> Vec<Node<'t>> {
        let known: BTreeSet<_> = units(old).into_iter().map(|unit| old.shape(unit)).collect();
        units(self).into_iter().filter(|unit| !known.contains(&self.shape(*unit))).collect()
    }

    fn tokens<'t>(&self, root: Node<'t>, mut visit: impl FnMut(Node<'t>, u32)) {
        walk(root, |node, depth| {
            let (kind, text) = (node.kind(), self.text(node));
            if (self.syntax.is_prose)(node, text) {
                return false;
            }
            let is_string = self.syntax.whole_strings.contains(&kind);
            if is_string || (node.child_count() == 0 && !text.trim().is_empty()) {
                visit(node, depth);
            }
            !is_string
        });
    }
}

/// Visits nodes in source order, entering those for which `visit` is true. It does not recurse,
/// because a repository decides how deep the tree is.
pub fn walk<'t>(root: Node<'t>, mut visit: impl FnMut(Node<'t>, u32) -> bool) {
    let (mut cursor, mut depth) = (root.walk(), 0);
    loop {
        if visit(cursor.node(), depth) && cursor.goto_first_child() {
            depth += 1;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
            depth -= 1;
        }
    }
}

/// That of a function or a type. Not every grammar has a field for it.
pub fn body_of(node: Node) -> Option<Node> {
    let last = || children(node).pop().filter(|own| own.kind().ends_with("_body"));
    node.child_by_field_name("body").or_else(last)
}

/// The named children, less comments.
pub fn children(node: Node) -> Vec<Node> {
    let mut cursor = node.walk();
    node.named_children(&mut cursor).filter(|child| !child.kind().ends_with("comment")).collect()
}

/// The nodes of these kinds at or below `root`, in source order.
pub fn all_of<'t>(root: Node<'t>, kinds: &[&str]) -> Vec<Node<'t>> {
    let mut found = Vec::new();
    walk(root, |node, _| {
        found.extend(kinds.contains(&node.kind()).then_some(node));
        true
    });
    found
}

/// The nodes above `node` and below `top`, the nearest first.
pub fn between<'t>(node: Node<'t>, top: Node<'t>) -> impl Iterator<Item = Node<'t>> {
    std::iter::successors(node.parent(), Node::parent).take_while(move |above| *above != top)
}
