//! Reading source with tree-sitter, in the ways that all languages share.

use std::collections::{BTreeMap, BTreeSet};

pub use tree_sitter::{Language as Grammar, Node};
use tree_sitter::{Parser, Tree};

const FUNCTION_KINDS: [&str; 4] =
    ["function_definition", "function_item", "function_declaration", "method_declaration"];
const TYPE_KINDS: [&str; 5] =
    ["class_definition", "struct_item", "enum_item", "trait_item", "type_spec"];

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

/// How to read a language's source.
pub(crate) trait Syntax: Sync {
    fn grammar(&self) -> Grammar;

    /// Whether a node, whose text is `text`, is a comment or a docstring.
    fn is_prose(&self, node: Node, text: &str) -> bool;

    /// A quick check, without parsing. True means that two versions surely behave differently.
    fn plainly_differ(&self, _old: &str, _new: &str) -> bool {
        false
    }

    /// The lines that hold logic, without their comments. Imports and signatures are not logic.
    fn logic_lines<'a>(&self, text: &'a str) -> Vec<&'a str>;

    fn has_tests_in_source(&self) -> bool {
        false
    }

    /// Where [`Self::split`] finds tests, in bytes, each with the white space before it.
    fn test_ranges(&self, _text: &str) -> Vec<std::ops::Range<usize>> {
        Vec::new()
    }

    fn split(&self, text: &str) -> Split {
        Split { code: text.into(), tests: String::new() }
    }
}

pub struct Source<'a> {
    syntax: &'static dyn Syntax,
    text: &'a str,
    tree: Tree,
}

impl<'a> Source<'a> {
    pub(crate) fn new(syntax: &'static dyn Syntax, text: &'a str) -> Self {
        let mut parser = Parser::new();
        parser.set_language(&syntax.grammar()).expect("the grammar is built in");
        Self { syntax, text, tree: parser.parse(text, None).expect("parsing is never cancelled") }
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn text(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or("")
    }

    pub fn field(&self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.text(child))
    }

    /// The node's tokens and nesting, without prose or formatting.
    pub fn shape(&self, root: Node) -> Vec<(u32, &'a str)> {
        let mut shape = Vec::new();
        self.tokens(root, |token, depth| shape.push((depth, self.text(token))));
        shape
    }

    /// The node on one line, without prose, as far as the field `end` if it has one.
    pub fn header(&self, node: Node, end: &str) -> String {
        let end = node.child_by_field_name(end).map_or(node.end_byte(), |end| end.start_byte());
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

    /// The lines of the bodies of those nodes that are of the given kinds, without prose.
    pub fn body_lines(&self, kinds: &[&str]) -> Vec<&'a str> {
        let mut spans: BTreeMap<usize, (usize, usize)> = BTreeMap::new();
        walk(self.root(), |node, _| {
            let body = node.child_by_field_name("body").filter(|_| kinds.contains(&node.kind()));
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
            if node.kind().contains("string") && node.kind().ends_with("content") {
                strings.push((node.start_byte(), self.text(node)));
                return false;
            }
            !self.syntax.is_prose(node, self.text(node))
        });
        strings
    }

    /// Each function and type, with the classes around it and its text, decorators included.
    pub(crate) fn named_parts(&self) -> Vec<NamedPart<'a>> {
        let (mut parts, mut owners) = (Vec::new(), Vec::<(u32, &str)>::new());
        walk(self.root(), |node, depth| {
            let is_function = FUNCTION_KINDS.contains(&node.kind());
            if is_function || TYPE_KINDS.contains(&node.kind()) {
                owners.retain(|(owner_depth, _)| *owner_depth < depth);
                let whole = node.parent().filter(|parent| parent.kind() == "decorated_definition");
                let (name, text) = (self.field(node, "name"), self.text(whole.unwrap_or(node)));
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
            if self.syntax.is_prose(node, text) {
                return false;
            }
            // A string's own text lies between its children.
            let is_string = kind == "string_content" || kind.ends_with("string_literal");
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

/// The named children, less comments.
pub fn children(node: Node) -> Vec<Node> {
    let mut cursor = node.walk();
    node.named_children(&mut cursor).filter(|child| !child.kind().ends_with("comment")).collect()
}
