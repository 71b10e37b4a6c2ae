//! Reading a `setup.py` without running it.

use std::collections::BTreeMap;

use super::syntax::parse;
use crate::language::syntax::{Node, Source, children, walk};

/// What the `setup()` call of a `setup.py` says in literals.
#[derive(Debug, Default)]
pub struct SetupCall {
    pub name: Option<String>,
    pub install_requires: Vec<String>,
    pub setup_requires: Vec<String>,
    pub tests_require: Vec<String>,
    pub extras: Vec<(String, Vec<String>)>,
    pub has_computed_extras: bool,
    /// The packages and modules that it names, perhaps by a pattern.
    pub packages: Vec<String>,
    pub excluded_packages: Vec<String>,
    /// Whether it may package others too.
    pub searches_packages: bool,
    /// Each group, with its lines.
    pub entry_points: Vec<(String, Vec<String>)>,
    /// Whether the run-time requirements are computed.
    pub dynamic: bool,
}

impl SetupCall {
    pub fn find(script: &str) -> Self {
        let source = parse(script);
        let (mut arguments, mut assigned) = (None, BTreeMap::new());
        let mut mentions: BTreeMap<&str, usize> = BTreeMap::new();
        walk(source.root(), |node, _| {
            let callee = source.field(node, "function").rsplit('.').next();
            match node.kind() {
                "call" if callee == Some("setup") => {
                    arguments = node.child_by_field_name("arguments")
                }
                "assignment" => {
                    assigned.insert(source.field(node, "left"), node.child_by_field_name("right"));
                }
                "identifier" if node.next_sibling().is_none_or(|next| next.kind() != "=") => {
                    *mentions.entry(source.text(node)).or_default() += 1;
                }
                _ => {}
            }
            true
        });
        // A variable that is mentioned anywhere else may have been changed there.
        let value = |node: Node<'_>| {
            let name = source.text(node);
            assigned.get(name).copied().flatten().filter(|_| mentions.get(name) == Some(&1))
        };
        let list = |node: Node| -> Option<Vec<String>> {
            let node = value(node).unwrap_or(node);
            let items = matches!(node.kind(), "list" | "tuple").then(|| children(node))?;
            items.into_iter().map(|item| string(&source, item)).collect()
        };

        let table = |node: Node| -> Vec<(String, Vec<String>)> {
            let entry = |pair: Node| {
                let name = string(&source, pair.child_by_field_name("key")?)?;
                let given = pair.child_by_field_name("value")?;
                Some((name, list(given).or_else(|| Some(vec![string(&source, given)?]))?))
            };
            children(value(node).unwrap_or(node)).into_iter().filter_map(entry).collect()
        };
        let keyword = |call: Node, name: &str| {
            let arguments = children(call.child_by_field_name("arguments")?);
            let found = arguments.into_iter().find(|given| source.field(*given, "name") == name)?;
            list(found.child_by_field_name("value")?)
        };

        let mut call = Self { dynamic: arguments.is_none(), ..Self::default() };
        for argument in arguments.map(children).unwrap_or_default() {
            let Some(given) = argument.child_by_field_name("value") else {
                call.dynamic = true;
                continue;
            };
            match source.field(argument, "name") {
                "name" => call.name = string(&source, value(given).unwrap_or(given)),
                "setup_requires" => call.setup_requires = list(given).unwrap_or_default(),
                "tests_require" => call.tests_require = list(given).unwrap_or_default(),
                "install_requires" => match list(given) {
                    Some(requirements) => call.install_requires = requirements,
                    None => call.dynamic = true,
                },
                "packages" | "py_modules" => {
                    let named = list(given).or_else(|| keyword(given, "include"));
                    call.searches_packages |= named.is_none();
                    call.packages.extend(named.unwrap_or_default());
                    call.excluded_packages.extend(keyword(given, "exclude").unwrap_or_default());
                }
                "entry_points" => call.entry_points = table(given),
                "extras_require" => {
                    call.extras = table(given);
                    let literal = Some(value(given).unwrap_or(given))
                        .filter(|node| node.kind() == "dictionary");
                    call.has_computed_extras =
                        literal.is_none_or(|node| children(node).len() != call.extras.len());
                    // `":python_version<'3'"` is an old way to write a run-time requirement.
                    call.dynamic |= call.extras.iter().any(|(name, _)| name.starts_with(':'));
                }
                _ => {}
            }
        }
        call
    }
}

pub(super) fn string(source: &Source, node: Node) -> Option<String> {
    let parts = children(node);
    let plain = node.kind() == "string" && parts.iter().all(|p| p.kind() != "interpolation");
    let contents = parts.iter().filter(|part| part.kind() == "string_content");
    plain.then(|| contents.map(|part| source.text(*part)).collect())
}
