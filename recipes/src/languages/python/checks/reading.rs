//! Finds the statements by which a test checks something.

use crate::language::checks::{Edit, opposite};
use crate::language::syntax::{Node, Source, all_of, between, children};
use crate::pattern;

pub struct Check<'t> {
    pub node: Node<'t>,
    pub claim: Claim<'t>,
    /// What makes it claim the opposite.
    pub reversed: Option<Vec<Edit>>,
    /// What it prints if it fails.
    pub message: Option<Node<'t>>,
}

#[derive(Clone, Copy)]
pub enum Claim<'t> {
    /// It `is_direct` if the two meet in `==` as they are.
    Equal {
        sides: [Node<'t>; 2],
        is_direct: bool,
    },
    /// A helper compares this argument with a result.
    Expects {
        value: Node<'t>,
        is_direct: bool,
    },
    /// A result holds this text.
    Holds(Node<'t>),
    /// A type of error or warning, and a pattern for its text.
    Raises(Node<'t>, Option<Node<'t>>),
    Truth,
}

const OPPOSITES: [(&str, &str); 16] = [
    ("==", "!="),
    ("is", "is not"),
    ("in", "not in"),
    ("<", ">="),
    (">", "<="),
    ("assertTrue", "assertFalse"),
    ("assertEqual", "assertNotEqual"),
    ("assertEquals", "assertNotEquals"),
    ("assertIs", "assertIsNot"),
    ("assertIsNone", "assertIsNotNone"),
    ("assertIn", "assertNotIn"),
    ("assertIsInstance", "assertNotIsInstance"),
    ("assertLess", "assertGreaterEqual"),
    ("assertGreater", "assertLessEqual"),
    ("assertRegex", "assertNotRegex"),
    ("assert_called", "assert_not_called"),
];

/// The files in which a test's helpers may be, its own first.
pub struct Helpers<'a, 's>(pub &'a [(&'s str, Source<'s>)]);

impl<'a, 's> Helpers<'a, 's> {
    pub fn called_by(
        &self,
        source: &Source,
        call: Node,
    ) -> Option<(&'s str, &'a Source<'s>, Node<'a>)> {
        let name = callee(source, call);
        self.0.iter().filter(|(_, own)| own.whole().contains(&format!("def {name}("))).find_map(
            |(path, own)| {
                let mut functions = all_of(own.root(), &["function_definition"]).into_iter();
                Some((*path, own, functions.find(|function| own.field(*function, "name") == name)?))
            },
        )
    }

    /// The argument that a helper compares with what it works out from the others.
    fn expectation<'t>(&self, source: &Source, call: Node<'t>) -> Option<Claim<'t>> {
        let (_, own, helper) = self.called_by(source, call)?;
        let names = children(helper.child_by_field_name("parameters")?).into_iter();
        let names = names.filter_map(|parameter| own.text(parameter).split([':', '=']).next());
        let names =
            Vec::from_iter(names.map(str::trim).filter(|name| !["self", "cls"].contains(name)));
        let checks = checks_in(own, helper, None);
        checks.iter().find_map(|check| {
            let Claim::Equal { sides, is_direct } = check.claim else { return None };
            sides.into_iter().rev().find_map(|side| {
                let (name, body) = (own.text(side), helper.child_by_field_name("body")?);
                let place = names.iter().position(|known| *known == name)?;
                let value = argument(source, call, place, name)?;
                let is_only_expected =
                    uses_of(own, body, name).iter().all(|used| is_spare(*used, &checks));
                // Where both sides are arguments, either may be the result.
                let other = sides.iter().find(|other| **other != side)?;
                let other = names.iter().position(|known| *known == own.text(*other));
                match other.and_then(|at| argument(source, call, at, names[at])) {
                    Some(other) => Some(Claim::Equal { sides: [other, value], is_direct: false }),
                    None => is_only_expected.then_some(Claim::Expects { value, is_direct }),
                }
            })
        })
    }
}

/// The places where a name is a variable.
pub fn uses_of<'t>(source: &Source, scope: Node<'t>, name: &str) -> Vec<Node<'t>> {
    let is_variable = |word: &Node| {
        let above = word.parent();
        let label = above.and_then(|above| match above.kind() {
            "attribute" => above.child_by_field_name("attribute"),
            "keyword_argument" => above.child_by_field_name("name"),
            _ => None,
        });
        source.text(*word) == name && label != Some(*word)
    };
    all_of(scope, &["identifier"]).into_iter().filter(is_variable).collect()
}

/// Whether this use of a variable only tells a check what to expect, or what to print.
pub fn is_spare(used: Node, checks: &[Check]) -> bool {
    checks.iter().any(|check| {
        check.message.is_some_and(|message| message.byte_range().contains(&used.start_byte()))
            || match check.claim {
                Claim::Equal { sides, .. } => sides.contains(&used),
                Claim::Expects { value, .. } | Claim::Holds(value) => value == used,
                Claim::Raises(error, text) => error == used || text == Some(used),
                Claim::Truth => false,
            }
    })
}

/// Those that run whatever the code under test does. A right fix might pass another by.
pub fn checks_in<'t>(
    source: &Source,
    function: Node<'t>,
    helpers: Option<&Helpers>,
) -> Vec<Check<'t>> {
    let is_sure = |node: &Node| {
        between(*node, function).all(|above| match above.kind() {
            "if_statement"
            | "while_statement"
            | "function_definition"
            | "lambda"
            | "match_statement" => false,
            "try_statement" => {
                node.kind() == "except_clause"
                    || !children(above).iter().any(|part| part.kind() == "except_clause")
            }
            "with_statement" => {
                let (header, body) =
                    (source.header(above, "body"), above.child_by_field_name("body"));
                !(pattern!(r"(?i)raises|suppress").is_match(&header)
                    && body.is_some_and(|body| body.start_byte() <= node.start_byte()))
            }
            _ => true,
        })
    };
    let nodes = all_of(function, &["assert_statement", "call", "except_clause"]).into_iter();
    let read = |node: Node<'t>| match node.kind() {
        "assert_statement" => of_assert(source, node),
        "call" => of_call(source, node, helpers),
        _ => of_except(source, node),
    };
    nodes.filter(is_sure).filter_map(read).collect()
}

fn of_assert<'t>(source: &Source, node: Node<'t>) -> Option<Check<'t>> {
    let parts = children(node);
    let (claim, reversed) = of_condition(source, *parts.first()?)?;
    Some(Check { node, claim, reversed: Some(reversed), message: parts.get(1).copied() })
}

fn of_condition<'t>(source: &Source, condition: Node<'t>) -> Option<(Claim<'t>, Vec<Edit>)> {
    let (parts, range) = (children(condition), condition.byte_range());
    Some(match (condition.kind(), &parts[..]) {
        ("true" | "false" | "integer" | "tuple", _) => return None,
        ("parenthesized_expression", &[inner]) => return of_condition(source, inner),
        ("not_operator", &[inner]) => {
            (Claim::Truth, vec![Edit(range.start, inner.start_byte(), String::new())])
        }
        ("comparison_operator", &[left, right]) => {
            let operator = condition.child_by_field_name("operators")?;
            let word = Vec::from_iter(source.text(operator).split_whitespace()).join(" ");
            let claim = match &*word {
                "==" | "is" => Claim::Equal { sides: [left, right], is_direct: word == "==" },
                "in" => Claim::Holds(left),
                _ => Claim::Truth,
            };
            (claim, vec![Edit::over(operator.byte_range(), opposite(&OPPOSITES, &word)?)])
        }
        ("boolean_operator" | "conditional_expression", _) => {
            (Claim::Truth, vec![Edit::at(range.start, "not ("), Edit::at(range.end, ")")])
        }
        _ => (Claim::Truth, vec![Edit::at(range.start, "not ")]),
    })
}

fn callee<'a>(source: &Source<'a>, call: Node) -> &'a str {
    source.field(call, "function").rsplit('.').next().unwrap_or("")
}

fn argument<'t>(source: &Source, call: Node<'t>, place: usize, keyword: &str) -> Option<Node<'t>> {
    let all = children(
        call.child_by_field_name("arguments").filter(|list| list.kind() == "argument_list")?,
    );
    let is_named = |own: &&Node| own.kind() == "keyword_argument";
    let named = all.iter().filter(is_named).find(|own| source.field(**own, "name") == keyword);
    let placed = || all.iter().filter(|own| !is_named(own)).nth(place).copied();
    named.and_then(|own| own.child_by_field_name("value")).or_else(placed)
}

fn of_call<'t>(source: &Source, node: Node<'t>, helpers: Option<&Helpers>) -> Option<Check<'t>> {
    let (name, at) = (callee(source, node), |place| argument(source, node, place, ""));
    let end = node.child_by_field_name("function")?.end_byte();
    let reversed =
        opposite(&OPPOSITES, name).map(|other| vec![Edit(end - name.len(), end, other.into())]);
    let mut message = argument(source, node, usize::MAX, "msg");
    let claim = match name {
        "raises" | "warns" | "assertRaises" | "assertWarns" | "assert_raises" => {
            Claim::Raises(at(0)?, argument(source, node, usize::MAX, "match"))
        }
        _ if pattern!(r"^assert(Raises|Warns)(Regexp?|Message)$").is_match(name) => {
            Claim::Raises(at(0)?, at(1))
        }
        "assertIn" => Claim::Holds(at(0)?),
        "assertRegex" | "assertContains" => Claim::Holds(at(1)?),
        "assertTrue" => of_condition(source, at(0)?)?.0,
        _ if pattern!(r"^assert_(called(_once)?_with|any_call)$").is_match(name) => {
            Claim::Expects { value: at(0)?, is_direct: false }
        }
        _ if pattern!(r"(?i)assert\w*(equals?|allclose)$|^assertIs$|^eq_$").is_match(name)
            && !name.to_lowercase().contains("not")
            && !pattern!("Less|Greater").is_match(name) =>
        {
            message = message.or(at(2));
            Claim::Equal {
                sides: [at(0)?, at(1)?],
                is_direct: ["assertEqual", "assertEquals"].contains(&name),
            }
        }
        _ if reversed.is_some() && name.starts_with("assert") => Claim::Truth,
        _ => helpers?.expectation(source, node)?,
    };
    Some(Check { node, claim, reversed, message })
}

/// The old way to expect an error: catch it, and fail if there was none.
fn of_except<'t>(source: &Source, node: Node<'t>) -> Option<Check<'t>> {
    let (attempt, error) = (node.parent()?, *children(node).first()?);
    let fails = pattern!(r"assert (False|0)\b|\bfail\(|raise AssertionError");
    let error = if error.kind() == "as_pattern" { error.named_child(0)? } else { error };
    (fails.is_match(source.text(attempt))
        && !fails.is_match(source.text(node))
        && error.kind() != "block")
        .then_some(Check {
            node: attempt,
            claim: Claim::Raises(error, None),
            reversed: None,
            message: None,
        })
}
