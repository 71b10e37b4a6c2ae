//! What Python source defines and uses.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::language::syntax::{Node, Source, Syntax, children, walk};

pub static SYNTAX: Syntax = Syntax {
    grammar: |_| tree_sitter_python::LANGUAGE.into(),
    other_grammar: None,
    disguise: None,
    functions: &["function_definition"],
    types: &["class_definition"],
    name_of: |source, node| source.field(node, "name"),
    decorated: &["decorated_definition"],
    string_texts: &["string_content"],
    whole_strings: &["string_content"],
    before_name: "def|class",
    path_directives: &[],
    is_prose: |node, _| is_prose(node),
    plainly_differ,
    logic_lines,
    inline_tests: None,
};

pub fn parse(text: &str) -> Source<'_> {
    SYNTAX.parse(text)
}

fn is_prose(node: Node) -> bool {
    let only_child = node.named_child(0).filter(|_| node.named_child_count() == 1);
    matches!(node.kind(), "comment" | "line_continuation")
        || (node.kind() == "expression_statement"
            && only_child.is_some_and(|c| c.kind() == "string"))
}

/// Whether they differ outside strings and comments, white space aside.
fn plainly_differ(old: &str, new: &str) -> bool {
    static STRING_OR_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
        let string =
            |q: &str| format!(r"{q}{q}{q}(?:[^\\]|\\.)*?{q}{q}{q}|{q}(?:[^\\\n{q}]|\\.)*{q}");
        Regex::new(&format!(r"(?s-u)#[^\n]*|{}|{}", string("'"), string("\""))).unwrap()
    });
    // The letters may be the prefix of a docstring.
    let counts = |byte: &&u8| {
        !matches!(byte.to_ascii_lowercase(), 0..=b' ' | b'\\' | b'r' | b'u' | b'b' | b'f')
    };
    let [old, new] =
        [old, new].map(|text| STRING_OR_COMMENT.split(text.as_bytes()).flatten().filter(counts));
    old.ne(new)
}

fn logic_lines(text: &str) -> Vec<&str> {
    let source = parse(text);
    let mut spans: BTreeMap<usize, (usize, usize)> = BTreeMap::new();
    let mut signature_end = 0;
    walk(source.root(), |node, _| {
        if is_prose(node) || node.kind().starts_with("import_") {
            return false;
        }
        if matches!(node.kind(), "function_definition" | "class_definition") {
            let mut cursor = node.walk();
            let colon = node.children(&mut cursor).find(|child| child.kind() == ":");
            signature_end = colon.map_or(0, |colon| colon.end_byte());
        }
        let is_token = node.child_count() == 0 || node.kind() == "string";
        if is_token && node.start_byte() >= signature_end {
            let span = spans.entry(node.start_position().row).or_insert((node.start_byte(), 0));
            span.1 = node.end_byte();
        }
        !is_token
    });
    spans.values().filter_map(|&(start, end)| text.get(start..end)?.lines().next()).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefinitionKind {
    Function,
    Class,
    Variable,
    Import,
}

/// A name that code outside its module can reach.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub kind: DefinitionKind,
    /// The class that it belongs to, if any.
    pub owner: Option<String>,
    pub name: String,
    /// The `def` or `class` header on one line; otherwise the name.
    pub signature: String,
    /// A function's parameters, without `self` or `cls`.
    pub parameters: Vec<String>,
}

pub fn definitions(text: &str) -> Vec<Definition> {
    let source = parse(text);
    let mut found = Vec::new();
    // The enclosing classes and functions, with their depths.
    let mut scopes: Vec<(u32, Node)> = Vec::new();
    walk(source.root(), |node, depth| {
        scopes.retain(|(scope_depth, _)| *scope_depth < depth);
        let is_class = |scope: &Node| scope.kind() == "class_definition";
        let classes: Vec<_> = scopes.iter().map(|(_, scope)| *scope).take_while(is_class).collect();
        let in_function = classes.len() < scopes.len();
        let owner: Vec<_> = classes.iter().map(|class| source.field(*class, "name")).collect();
        let mut define = |kind, name: &str, signature: String, parameters| {
            let owner = (!owner.is_empty()).then(|| owner.join("."));
            found.push(Definition { kind, owner, name: name.into(), signature, parameters });
        };
        match node.kind() {
            "function_definition" | "class_definition" => {
                if !in_function {
                    let kind = if is_class(&node) {
                        DefinitionKind::Class
                    } else {
                        DefinitionKind::Function
                    };
                    let name = source.field(node, "name");
                    define(kind, name, signature(&source, node), parameters(&source, node));
                }
                scopes.push((depth, node));
            }
            "assignment" => {
                let Some(left) = node.child_by_field_name("left") else { return false };
                let is_list = matches!(left.kind(), "pattern_list" | "tuple_pattern");
                for target in if is_list { children(left) } else { vec![left] } {
                    let name = match target.kind() {
                        "identifier" if !in_function => source.text(target),
                        "attribute" if source.field(target, "object") == "self" => {
                            source.field(target, "attribute")
                        }
                        _ => continue,
                    };
                    define(DefinitionKind::Variable, name, name.into(), Vec::new());
                }
            }
            "import_statement" | "import_from_statement" if scopes.is_empty() => {
                for name in node.children_by_field_name("name", &mut node.walk()) {
                    let bound = name.child_by_field_name("alias").or(name.named_child(0));
                    let bound = source.text(bound.unwrap_or(name));
                    define(DefinitionKind::Import, bound, bound.into(), Vec::new());
                }
            }
            _ => {}
        }
        true
    });
    found
}

fn signature(source: &Source, definition: Node) -> String {
    let decorated = definition.parent().filter(|parent| parent.kind() == "decorated_definition");
    let decorators =
        decorated.map(children).unwrap_or_default().into_iter().map(|d| source.text(d));
    let shaping = decorators.filter(|d| ["@property", "@staticmethod", "@classmethod"].contains(d));
    let decorators: String = shaping.map(|decorator| format!("{decorator} ")).collect();
    decorators + &source.header(definition, "body")
}

fn parameters(source: &Source, function: Node) -> Vec<String> {
    let list = function.child_by_field_name("parameters").map(children).unwrap_or_default();
    let names = list.into_iter().filter_map(|parameter| {
        let text = source.text(parameter).split([':', '=']).next()?.trim();
        (!["self", "cls", "*", "/"].contains(&text)).then(|| text.to_owned())
    });
    names.collect()
}

/// The names that some code uses.
#[derive(Debug, Default)]
pub struct Uses {
    /// `(qualifier, name)` for `qualifier.name`, `from qualifier import name` and
    /// `"qualifier.name"`. The qualifier is its last segment, and empty for a bare string.
    pub qualified: BTreeSet<(String, String)>,
    /// Those of `qualified` that are code, and not strings.
    pub reached: BTreeSet<(String, String)>,
    pub bare: BTreeSet<String>,
    pub keywords: BTreeSet<String>,
    /// The most positional arguments that each name is called with.
    pub positional: BTreeMap<String, usize>,
    pub star_import: bool,
}

impl Uses {
    /// Adds what `new` uses in the functions and statements that `old` lacks or has differently.
    pub fn add_changed(&mut self, old: &str, new: &str) {
        let (old, new) = (parse(old), parse(new));
        let imports_all = |unit: Node| children(unit).iter().any(|p| p.kind() == "wildcard_import");
        self.star_import |= units(&new).into_iter().any(imports_all);
        for unit in new.changed(&old, units) {
            walk(unit, |node, _| self.add_node(&new, node));
        }
    }

    pub fn has_qualified(&self, name: &str) -> bool {
        self.qualified.iter().any(|(_, used)| used == name)
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.bare.contains(name) || self.qualified.iter().any(|(a, b)| a == name || b == name)
    }

    fn reach(&mut self, qualifier: String, name: &str) {
        self.reached.insert((qualifier.clone(), name.into()));
        self.qualified.insert((qualifier, name.into()));
    }

    fn add_node(&mut self, source: &Source, node: Node) -> bool {
        let last = |dotted: &str| dotted.rsplit('.').next().unwrap_or("").to_owned();
        match node.kind() {
            "identifier" => drop(self.bare.insert(source.text(node).into())),
            "keyword_argument" => drop(self.keywords.insert(source.field(node, "name").into())),

            "attribute" => {
                self.reach(last(source.field(node, "object")), source.field(node, "attribute"));
            }
            "import_from_statement" => {
                for name in node.children_by_field_name("name", &mut node.walk()) {
                    let name = source.text(name.child_by_field_name("name").unwrap_or(name));
                    self.reach(last(source.field(node, "module_name")), name);
                }
            }
            "string_content" if !source.text(node).contains(' ') => {
                let (qualifier, name) =
                    source.text(node).rsplit_once('.').unwrap_or(("", source.text(node)));
                self.qualified.insert((last(qualifier), name.into()));
            }
            "call" => {
                let arguments =
                    node.child_by_field_name("arguments").map(children).unwrap_or_default();
                let count = arguments.iter().filter(|a| a.kind() != "keyword_argument").count();
                let most = self.positional.entry(last(source.field(node, "function"))).or_default();
                *most = count.max(*most);
            }
            _ => {}
        }
        !is_prose(node)
    }
}

/// The names of the tests that `old` lacks, or has differently.
pub fn changed_tests(old: &str, new: &str) -> Vec<String> {
    let (old, new, mut names) = (parse(old), parse(new), Vec::new());
    for unit in new.changed(&old, units) {
        walk(unit, |node, _| {
            let is_fixture = node.kind() == "decorated_definition"
                && children(node)
                    .iter()
                    .any(|part| part.kind() == "decorator" && is_fixture_mark(new.text(*part)));
            let is_function = node.kind() == "function_definition";
            let name = new.field(node, "name");
            names.extend((is_function && name.starts_with("test")).then(|| name.into()));
            !is_function && !is_fixture
        });
    }
    names
}

fn is_fixture_mark(decorator: &str) -> bool {
    decorator.split('(').next().is_some_and(|name| name.trim_end().ends_with("fixture"))
}

/// The statements of a module, with each class replaced by its own statements and its bases.
fn units<'t>(source: &'t Source) -> Vec<Node<'t>> {
    let mut pending = children(source.root());
    let mut units = Vec::new();
    while let Some(node) = pending.pop() {
        let definition = node.child_by_field_name("definition").unwrap_or(node);
        if definition.kind() == "class_definition" || node.kind() == "block" {
            pending.extend(children(node));
        } else {
            units.push(node);
        }
    }
    units
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logic_excludes_prose_imports_and_signatures() {
        let text = "import os\ndef f(a,\n      b):\n    '''Doc.'''\n    return a + b  # sum\n";
        assert_eq!(logic_lines(text), ["return a + b"]);
    }

    #[test]
    fn definitions_carry_owner_and_signature() {
        let text = "from x import y as z\nclass A(B):\n    K = 1\n    @property\n    def f(\n        self,  # me\n        n: int = 2,\n    ) -> str:\n        self.seen = local = 1\n        def inner(): pass\n";
        let shown =
            |d: &Definition| format!("{}|{}", d.owner.as_deref().unwrap_or(""), d.signature);
        assert_eq!(
            definitions(text).iter().map(shown).collect::<Vec<_>>(),
            ["|z", "|class A(B)", "A|K", "A|@property def f(self, n: int = 2) -> str", "A|seen"]
        );
    }

    #[test]
    fn a_fixture_and_an_inner_function_are_no_tests() {
        let new = "@pytest.fixture\ndef test_data(): pass\n@mark.usefixtures('a')\ndef test_a():\n  def test_inner(): pass\n";
        assert_eq!(changed_tests("", new), ["test_a"]);
    }
}
