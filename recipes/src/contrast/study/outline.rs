//! A test taken apart: its statements, its tables, its literals, and what it uses of its file.

use std::collections::BTreeSet;
use std::ops::Range;

use super::definitions::{self, Definition};
use crate::base::text::{squeezed, words};
use crate::language::anatomy::{Anatomy, Defined};
use crate::language::checks::{Edit, WrittenTest};
use crate::language::syntax::{Node, Source, Syntax, all_of, body_of, children, walk};
use crate::pattern;

const MAX_CONTEXTS: usize = 5;

pub struct Outline {
    /// Without a case.
    pub id: String,
    pub test: WrittenTest,
    pub anatomy: &'static Anatomy,
    /// With its attributes.
    pub whole: Range<usize>,
    pub name: Range<usize>,
    /// Whether the learner's files lack a test of this name, or have it with another header.
    pub is_new: bool,
    pub steps: Vec<Step>,
    pub tables: Vec<Table>,
    pub literals: Vec<Literal>,
    /// The header of the class that it is in.
    pub owner: Option<Range<usize>>,
    pub is_owner_new: bool,
    pub definitions: Vec<Definition>,
    /// The values outside it that each copy of it has a copy of, and the places that name them.
    pub values: Vec<Range<usize>>,
    pub names_of_values: Vec<Range<usize>>,
    /// Comments, which may tell of the fix, and what would not fit a part of a table.
    pub asides: Vec<Range<usize>>,
}

/// A statement at the top of the test's body.
pub struct Step {
    pub range: Range<usize>,
    pub binds: Vec<String>,
    pub is_check: bool,
    pub is_new: bool,
}

pub struct Table {
    /// What lies between its brackets.
    pub inside: Range<usize>,
    pub rows: Vec<Row>,
    /// The statement that runs through it. With none, each row is a case of the whole test.
    pub step: Option<usize>,
}

pub struct Row {
    pub range: Range<usize>,
    pub is_new: bool,
}

/// A number, or the text of a string.
pub struct Literal {
    pub range: Range<usize>,
    pub is_string: bool,
    pub role: Role,
    /// Itself, and the expressions around it, the smallest first.
    pub contexts: Vec<Range<usize>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Input,
    Expected,
    /// It picks a part of a result.
    Index,
    Label,
}

impl Outline {
    /// `old` is the text that the learner has of the test's file.
    pub fn of(
        id: &str,
        test: WrittenTest,
        old: &str,
        syntax: &'static Syntax,
        anatomy: &'static Anatomy,
    ) -> Option<Self> {
        let source = syntax.parse(&test.text);
        let node = source.root().descendant_for_byte_range(test.whole.start, test.whole.end)?;
        let node =
            node.parent().filter(|above| above.kind() == "expression_statement").unwrap_or(node);
        let function = all_of(node, syntax.functions).first().copied();
        let (name, body) = match (anatomy.titled, anatomy.named, function) {
            (Some(titled), ..) => {
                titled(&source, node).map(|(name, body)| (name.byte_range(), body))?
            }
            (_, Some(named), _) => named(&source, node).map(|(name, body)| (name, Some(body)))?,
            (.., Some(own)) => {
                (own.child_by_field_name("name")?.byte_range(), own.child_by_field_name("body"))
            }
            (.., None) => {
                let mut words = all_of(node, &["identifier"]).into_iter();
                (words.find(|word| source.text(*word) == test.name)?.byte_range(), None)
            }
        };
        let is_followed = source.whole()[node.end_byte()..].starts_with(';');
        let whole = (anatomy.start_of)(node)..node.end_byte() + usize::from(is_followed);

        let old_source = syntax.parse(old);
        let namesakes = old_source.named_parts().into_iter().filter(|part| part.name == test.name);
        let old_test = match anatomy.titled {
            Some(_) => squeezed(&with_title(&old_source, source.slice(&name))),
            None => squeezed(&String::from_iter(namesakes.map(|part| part.text))),
        };
        let old_file = squeezed(old);
        let is_new = |range: &Range<usize>| {
            let known =
                if body.is_some() && whole.contains(&range.start) { &old_test } else { &old_file };
            !known.contains(&squeezed(source.slice(range)))
        };

        let statements = body.map(|body| statements(&source, body)).unwrap_or_default();
        let step = |(at, own): (usize, &Node)| Step {
            range: own.byte_range(),
            binds: (anatomy.binds)(&source, *own).into_iter().map(String::from).collect(),
            is_check: at + 1 == statements.len()
                || (anatomy.is_check)(source.text(*own))
                || test
                    .alterations
                    .iter()
                    .any(|altered| own.byte_range().contains(&altered.check.start)),
            is_new: is_new(&own.byte_range()),
        };
        let steps = with_semicolons(&source, statements.iter().enumerate().map(step));
        let definitions = definitions::beside(&source, node, &old_file, anatomy);
        let tables = tables(&source, node, (&steps, &definitions), anatomy, &is_new);

        let named = BTreeSet::from_iter(words(source.slice(&whole)));
        let values = Vec::from_iter(definitions.iter().filter(|own| {
            own.kind == Defined::Value
                && own.names.iter().any(|name| {
                    named.contains(&**name) && !steps.iter().any(|step| step.binds.contains(name))
                })
                && (own.is_new
                    || tables.iter().any(|table| own.range.contains(&table.inside.start)))
        }));
        let pieces =
            Vec::from_iter(values.iter().map(|own| own.range.clone()).chain([whole.clone()]));
        let names_of_values = all_of(source.root(), &["identifier"]).into_iter().filter(|word| {
            pieces.iter().any(|piece| piece.contains(&word.start_byte()))
                && values.iter().any(|own| own.names.iter().any(|name| name == source.text(*word)))
        });
        let names_of_values = names_of_values.map(|word| word.byte_range()).collect();
        let values = values.iter().map(|own| own.range.clone()).collect();

        let header = whole.start..body.map_or(whole.end, |body| body.start_byte());
        let has_cases = tables.iter().any(|table| table.step.is_none());
        let owner = std::iter::successors(node.parent(), Node::parent)
            .find(|above| anatomy.owners.contains(&above.kind()));
        let owner = owner.and_then(|own| {
            let end = body_of(own)?.prev_sibling()?;
            let end = std::iter::successors(Some(end), Node::prev_sibling)
                .find(|part| !source.is_prose(*part))?;
            Some(own.start_byte()..end.end_byte())
        });
        Some(Self {
            id: id.into(),
            anatomy,
            name,
            is_new: match has_cases {
                true => old_test.is_empty(),
                false => !old_file.contains(&squeezed(source.slice(&header))),
            },
            literals: literals(&source, &pieces, &test, anatomy),
            asides: asides(&source, anatomy),
            whole,
            steps,
            tables,
            is_owner_new: owner
                .as_ref()
                .is_some_and(|own| !old_file.contains(&squeezed(source.slice(own)))),
            owner,
            definitions,
            values,
            names_of_values,
            test,
        })
    }

    /// The edit that gives it another name.
    pub fn renaming(&self, name: &str) -> Edit {
        let quote = if self.anatomy.titled.is_some() { "'" } else { "" };
        Edit::over(self.name.clone(), format!("{quote}{name}{quote}"))
    }

    /// What the names of its copies begin with, and their ids.
    pub fn stems(&self) -> (&str, String) {
        let name = self.text(&self.name);
        match self.anatomy.titled.and(self.id.rsplit_once("::")) {
            Some((groups, _)) => ("example", format!("{groups}::example")),
            None => (name, self.id[..self.id.rfind(name).map_or(0, |at| at + name.len())].into()),
        }
    }

    pub fn text(&self, range: &Range<usize>) -> &str {
        &self.test.text[range.clone()]
    }
}

/// The calls that are first given this title.
fn with_title(source: &Source, title: &str) -> String {
    let mut found = String::new();
    walk(source.root(), |node, _| {
        let call = (source.text(node) == title).then(|| node.parent()?.parent()).flatten();
        found.extend(call.map(|own| source.text(own)));
        true
    });
    found
}

fn statements<'t>(source: &Source, body: Node<'t>) -> Vec<Node<'t>> {
    let mut all = children(body);
    if let [list] = all[..]
        && list.kind() == "statement_list"
    {
        all = children(list);
    }
    // A test that may end early with an error must end with this.
    all.retain(|own| !source.is_prose(*own) && !["Ok(())", ";"].contains(&source.text(*own)));
    all
}

/// Where a `;` is no part of a statement, those that it joins can only be taken out together.
fn with_semicolons(source: &Source, steps: impl Iterator<Item = Step>) -> Vec<Step> {
    let (mut joined, mut is_open) = (Vec::<Step>::new(), false);
    for mut step in steps {
        let is_beside =
            |last: &&mut Step| !source.slice(&(last.range.end..step.range.start)).contains('\n');
        let last = joined.last_mut().filter(|last| is_open && is_beside(last));
        is_open = source.whole()[step.range.end..].starts_with(';');
        step.range.end += usize::from(is_open);
        match last {
            Some(last) => {
                last.range.end = step.range.end;
                last.binds.append(&mut step.binds);
                last.is_check |= step.is_check;
                last.is_new |= step.is_new;
            }
            None => joined.push(step),
        }
    }
    joined
}

fn tables(
    source: &Source,
    test: Node,
    (steps, definitions): (&[Step], &[Definition]),
    anatomy: &Anatomy,
    is_new: &dyn Fn(&Range<usize>) -> bool,
) -> Vec<Table> {
    let mut found = Vec::<Table>::new();
    walk(test, |node, _| {
        let step = steps.iter().position(|step| step.range.contains(&node.start_byte()));
        let is_checked =
            step.is_none()
                || (anatomy.is_check)(source.text(
                    node.parent().filter(|_| node.kind().ends_with("clause")).unwrap_or(node),
                ));
        let Some(over) = (anatomy.iterated)(source, node).filter(|_| is_checked) else {
            return true;
        };
        let name = words(source.text(over)).next().unwrap_or("");
        let has_name = |names: &[String]| names.iter().any(|own| own == name);
        let local = steps[..step.unwrap_or(0)]
            .iter()
            .rfind(|own| has_name(&own.binds))
            .map(|own| &own.range);
        let holder = local.or(definitions
            .iter()
            .find(|own| own.kind == Defined::Value && has_name(&own.names))
            .map(|own| &own.range));
        let list = list_in(source, holder.unwrap_or(&over.byte_range()), anatomy);
        if let Some(list) = list {
            let rows = rows_of(list).into_iter().map(|range| Row { is_new: is_new(&range), range });
            let table = Table {
                inside: list.start_byte() + 1..list.end_byte() - 1,
                rows: rows.collect(),
                step,
            };
            found.extend((table.rows.len() > 1).then_some(table));
        }
        true
    });
    // Of several that multiply, the one that the pull request added most to is taken apart.
    found
        .sort_by_key(|table| std::cmp::Reverse(table.rows.iter().filter(|row| row.is_new).count()));
    let mut taken = Vec::<Table>::new();
    for table in found {
        let clashes = |other: &Table| {
            other.step.is_none()
                || table.step.is_none()
                || other.step == table.step
                || other.inside == table.inside
        };
        if !taken.iter().any(clashes) {
            taken.push(table);
        }
    }
    taken
}

/// The list that a value is, or that it only hands out.
fn list_in<'t>(source: &'t Source, range: &Range<usize>, anatomy: &Anatomy) -> Option<Node<'t>> {
    let holder = source.root().descendant_for_byte_range(range.start, range.end)?;
    let list = *all_of(holder, anatomy.lists).first()?;
    let rest = source.slice(&(list.end_byte()..range.end));
    // A list whose length is part of its type cannot lose a row.
    let is_counted =
        pattern!(r";\s*\d+\]").is_match(source.slice(&(range.start..list.start_byte())));
    (pattern!(r"^(\s*\.\w+\(\))*;?$").is_match(rest) && !is_counted).then_some(list)
}

fn rows_of(list: Node) -> Vec<Range<usize>> {
    let mut parts = Vec::from_iter(list.children(&mut list.walk()));
    parts.retain(|part| !part.kind().ends_with("comment"));
    let rows = parts
        .get(1..parts.len().saturating_sub(1))
        .unwrap_or_default()
        .split(|part| part.kind() == ",");
    rows.filter_map(|row| Some(row.first()?.start_byte()..row.last()?.end_byte())).collect()
}

fn literals(
    source: &Source,
    pieces: &[Range<usize>],
    test: &WrittenTest,
    anatomy: &Anatomy,
) -> Vec<Literal> {
    let (mut found, mut label_end) = (Vec::new(), 0);
    walk(source.root(), |node, _| {
        let (range, is_string) = (node.byte_range(), source.is_string_text(node));
        if !pieces.iter().any(|piece| piece.start < range.end && range.start < piece.end)
            || source.is_prose(node)
        {
            return false;
        }
        if (anatomy.is_label)(source, node) {
            label_end = label_end.max(range.end);
        }
        if is_string
            || (node.child_count() == 0
                && source.text(node).starts_with(|c: char| c.is_ascii_digit()))
        {
            let before = source.whole()[..range.start].trim_end_matches(['"', '\'', '-']);
            let picks = before.strip_suffix(['[', '.']).is_some_and(|rest| {
                rest.ends_with(|c: char| c.is_alphanumeric() || ")]".contains(c))
            });
            let role = match range.start < label_end {
                true => Role::Label,
                _ if picks => Role::Index,
                _ if test.alterations.iter().any(|own| own.expected.contains(&range.start)) => {
                    Role::Expected
                }
                _ => Role::Input,
            };
            let around =
                std::iter::successors(Some(node), Node::parent).map(|own| own.byte_range());
            let contexts = around.take(MAX_CONTEXTS).collect();
            found.push(Literal { range, is_string, role, contexts });
        }
        !is_string
    });
    found
}

pub fn asides(source: &Source, anatomy: &Anatomy) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    walk(source.root(), |node, _| {
        let (text, comma) =
            (source.text(node), node.prev_sibling().filter(|own| own.kind() == ","));
        let is_prose = source.is_prose(node) && !text.starts_with('\\');
        let names_rows =
            comma.is_some() && text.starts_with("ids") && (anatomy.is_label)(source, node);
        let start = comma.filter(|_| names_rows).unwrap_or(node).start_byte();
        found.extend(
            (is_prose || names_rows).then(|| start..node.start_byte() + text.trim_end().len()),
        );
        !is_prose && !names_rows
    });
    found
}
