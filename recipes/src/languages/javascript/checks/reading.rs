//! The checks in a test, in the manners of `expect`, `should`, `assert` and SuperTest.

use crate::base::text::words;
use crate::language::checks::{Edit, opposite};
use crate::language::syntax::{Node, Source, all_of, between, walk};
use crate::languages::javascript::syntax::{
    Link, chain_of, ends_a_chain, is_function, parameters_of,
};
use crate::languages::javascript::titles::looped;
use crate::pattern;

const OPPOSITES: [(&str, &str); 13] = [
    ("equal", "notEqual"),
    ("strictEqual", "notStrictEqual"),
    ("deepEqual", "notDeepEqual"),
    ("deepStrictEqual", "notDeepStrictEqual"),
    ("is", "not"),
    ("true", "false"),
    ("truthy", "falsy"),
    ("isTrue", "isFalse"),
    ("match", "doesNotMatch"),
    ("regex", "notRegex"),
    ("include", "notInclude"),
    ("rejects", "doesNotReject"),
    ("throws", "doesNotThrow"),
];

pub struct Check<'t> {
    pub node: Node<'t>,
    /// What it finds equal, the likelier to be the expected one last.
    pub sides: Vec<Node<'t>>,
    /// A text that must occur in the result.
    pub part: Option<Node<'t>>,
    pub reversed: Option<Vec<Edit>>,
}

/// Those that run whatever a right fix does.
pub fn checks_in<'t>(source: &Source, function: Node<'t>) -> Vec<Check<'t>> {
    let mut found = Vec::new();
    walk(function, |node, _| {
        if ends_a_chain(node) {
            let chain = chain_of(source, node);
            let own = of_expect(&chain, node).or_else(|| of_assert(source, &chain, node));
            found.extend(
                own.into_iter()
                    .chain(of_response(source, &chain, node))
                    .filter(|_| is_sure(source, node, function)),
            );
        }
        true
    });
    found
}

/// The parameter that a test calls when it is over.
pub fn done_of<'a>(source: &Source<'a>, function: Node) -> Option<&'a str> {
    let names = parameters_of(function).into_iter().map(|own| source.text(own));
    names.into_iter().find(|name| pattern!(r"^(done|cb|callback|next)$").is_match(name))
}

fn is_sure(source: &Source, check: Node, test: Node) -> bool {
    let given =
        Vec::from_iter(parameters_of(test).into_iter().flat_map(|own| words(source.text(own))));
    // Then the test fails unless this code runs.
    let ends_the_test = |node: Node| {
        let text = source.text(node);
        done_of(source, test).is_some_and(|done| words(text).any(|word| word == done))
            || pattern!(r"\.end\(\)").is_match(text)
    };
    let counts_checks = pattern!(r"\.(plan|assertions)\(\d").is_match(source.text(test));
    between(check, test).all(|above| match above.kind() {
        // The test's own data may choose its checks.
        "if_statement" => {
            let names =
                above.child_by_field_name("condition").map(|own| all_of(own, &["identifier"]));
            let is_data =
                |name: &str| given.contains(&name) || ["fs", "existsSync", "path"].contains(&name);
            names.into_iter().flatten().all(|name| is_data(source.text(name)))
        }
        "catch_clause" => {
            counts_checks
                || ends_the_test(above)
                || pattern!(r"\bfail\(|throw new|unreachable\(").is_match(source.text(test))
        }
        "switch_statement" | "ternary_expression" | "binary_expression" | "while_statement" => {
            false
        }
        _ if is_function(above) => {
            let call = above
                .parent()
                .and_then(|list| list.parent())
                .filter(|own| own.kind() == "call_expression");
            let is_awaited = call.is_some_and(|call| {
                call.parent().is_some_and(|own| own.kind() == "await_expression")
                    || pattern!(r"\.(then|test)$").is_match(source.field(call, "function"))
            });
            let table = call.and_then(|call| looped(source, call)).map(|(table, _)| table.kind());
            counts_checks
                || ends_the_test(above)
                || is_awaited
                || matches!(table, Some("array" | "identifier"))
        }
        _ => true,
    })
}

fn of_expect<'t>(chain: &[Link<'_, 't>], node: Node<'t>) -> Option<Check<'t>> {
    let is_start = |(at, link): &(usize, &Link)| match link.name {
        "expect" | "should" if link.arguments.is_some() => {
            *at == 0 || (*at == 1 && chain[0].arguments.is_none())
        }
        "should" => *at > 0,
        _ => false,
    };
    let (start, _) = chain.iter().enumerate().find(is_start)?;
    let start = start + usize::from(["resolves", "rejects"].contains(&chain.get(start + 1)?.name));
    let (last, rest) = (chain.last()?, &chain[start + 1..]);
    let not =
        rest.iter().position(|link| link.name == "not").map(|at| (&chain[start + at], &rest[at]));
    let reversed = match not {
        Some((before, own)) => Edit(before.upto.end_byte(), own.upto.end_byte(), String::new()),
        None => Edit::at(chain[start].upto.end_byte(), ".not"),
    };
    let given = last.arguments.as_ref().filter(|_| not.is_none());
    let with = |names: &regex::Regex, least: usize| {
        given.filter(|own| own.len() >= least && names.is_match(last.name))?.last().copied()
    };
    let first =
        |names: &regex::Regex| given.filter(|_| names.is_match(last.name))?.first().copied();
    let expected = first(pattern!(r"^(toBe|to(Strict)?Equal|toHaveLength|to(Have)?(Been|Be)CalledTimes|toMatchObject|(deep|strict)?[eE]quals?|eql?|length(Of)?|exactly)$"))
        .or_else(|| with(pattern!(r"InlineSnapshot$|(Last|Nth)CalledWith$"), 1))
        .or_else(|| with(pattern!(r"^(toHave(Property|Attribute)|property)$"), 2));
    Some(Check {
        node,
        sides: Vec::from_iter(expected),
        part: with(
            pattern!(
                r"^(toThrow(Error)?|toContain|toMatch|toHaveTextContent|contains?|includes?|match|throws?)$"
            ),
            1,
        ),
        reversed: (!last.name.contains("Snapshot")).then(|| vec![reversed]),
    })
}

fn of_assert<'t>(source: &Source, chain: &[Link<'_, 't>], node: Node<'t>) -> Option<Check<'t>> {
    let (last, before) = chain.split_last()?;
    let (name, given) = (last.name, last.arguments.as_ref()?);
    let is_checker = |link: &Link| {
        link.arguments.is_none()
            && pattern!(r"^(\w*[aA]ssert|strict|chai|should|test|\w{0,2}t\d?)$").is_match(link.name)
    };
    if !before.iter().all(is_checker)
        || (before.is_empty() && !pattern!(r"^(assert|ok|\w*[eE]qual)$").is_match(name))
    {
        return None;
    }
    let is_equality = pattern!(r"^(is|like|same|strictSame|\w*[eE]quals?)$").is_match(name)
        && !name.starts_with("not")
        && !name.contains("OrEqual");
    // AVA has these names for other things.
    let other = opposite(&OPPOSITES, name)
        .filter(|_| !before.is_empty() && (name != "throws" || before[0].name != "t"));
    let first = *given.first()?;
    let reversed = match other {
        _ if ["assert", "ok", "notOk", "isOk"].contains(&name) => {
            Some(vec![Edit::over(first.byte_range(), format!("!({})", source.text(first)))])
        }
        other => other.map(|other| vec![Edit::over(last.word.byte_range(), other)]),
    };
    let sides =
        Vec::from_iter(given.iter().copied().take(2).filter(|_| is_equality && given.len() > 1));
    let part = given.get(1).copied().filter(|own| {
        pattern!(r"^(throws|rejects|match|regex|include)$").is_match(name)
            && (own.kind() == "regex" || name == "include")
    });
    (reversed.is_some() || !sides.is_empty() || part.is_some()).then_some(Check {
        node,
        sides,
        part,
        reversed,
    })
}

/// In `request(app).get('/').expect(200, 'body', done)`, each `expect` is a check.
fn of_response<'t>(source: &Source, chain: &[Link<'_, 't>], node: Node<'t>) -> Vec<Check<'t>> {
    let after_a_call = chain.iter().skip_while(|link| link.arguments.is_none()).skip(1);
    let given = after_a_call
        .filter(|link| link.name == "expect")
        .filter_map(|link| link.arguments.as_ref());
    let check = |given: &Vec<Node<'t>>| {
        let value = match given[..] {
            [_, second, ..] if second.kind() != "identifier" && !is_function(second) => second,
            [first] => first,
            // Before another argument, a string may be a header's name.
            [first, second]
                if first.kind() != "string"
                    || pattern!(r"^(done|cb)$").is_match(source.text(second)) =>
            {
                first
            }
            _ => return None,
        };
        let (sides, part) =
            if value.kind() == "regex" { (Vec::new(), Some(value)) } else { (vec![value], None) };
        Some(Check { node, sides, part, reversed: None })
    };
    given.filter_map(check).collect()
}
