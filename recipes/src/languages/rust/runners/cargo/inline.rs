//! The tests that lie inside source files, as `inline_tests.py` plants them.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::language::states::States;
use crate::language::syntax::{Node, Source, children};
use crate::languages::rust::syntax::{attributes, is_for_tests, parse, start_of};
use crate::pattern;

#[derive(Default, Serialize)]
pub struct InlineTests {
    /// They go at the end of the file.
    pub tests: String,
    /// These go at its start, since a macro must be defined before it is used.
    pub macros: String,
    /// The names of the methods among `tests`.
    methods: Vec<String>,
    /// What the file's code imports from the standard library.
    imports: String,
    /// The names in its code, by which it is known if the learner moves it.
    defines: Vec<String>,
    /// Its path in its crate, with `::` after each step.
    pub module: String,
}

/// The solved state's tests inside those source files that the learner starts with.
pub fn inline_tests(states: &States) -> BTreeMap<String, InlineTests> {
    let tests_in = |path: String| {
        let old = states.start.get(&path).filter(|_| !states.deleted.contains(&path))?;
        let text = states.fix.get(&path).unwrap_or(old).text();
        // Every test attribute has one of these, and parsing is slow.
        let own = (text.contains("test") || text.contains("quickcheck"))
            .then(|| InlineTests::of(&path, &text))?;
        (!own.tests.is_empty() || !own.macros.is_empty()).then_some((path, own))
    };
    let files = states.editable_files().into_iter();
    files.filter(|path| states.layout.is_code(path)).filter_map(tests_in).collect()
}

impl InlineTests {
    fn of(path: &str, text: &str) -> Self {
        let (source, mut own) = (parse(text), Self { module: module_of(path), ..Self::default() });
        let whole = |item: Node| format!("{}\n", &text[start_of(item)..item.end_byte()]);
        for item in children(source.root()) {
            let imported = source.field(item, "argument");
            if is_for_tests(&source, item) {
                *if gives_macros(&source, item) { &mut own.macros } else { &mut own.tests } +=
                    &whole(item);
            } else if let ("impl_item", Some(body)) =
                (item.kind(), item.child_by_field_name("body"))
            {
                let is_inherent = item.child_by_field_name("trait").is_none();
                let is_helper = |member: &Node| {
                    is_inherent
                        && member.kind() == "function_item"
                        && is_for_tests(&source, *member)
                };
                for method in children(body).into_iter().filter(is_helper) {
                    let header = &text[start_of(item)..body.start_byte()];
                    own.tests += &format!("#[cfg(test)]\n{header}{{\n{}}}\n", whole(method));
                    own.methods.push(source.field(method, "name").into());
                }
            } else if pattern!(r"^(std|core)::").is_match(imported)
                && attributes(item).next().is_none()
            {
                own.imports += &format!("pub use {imported}; ");
            } else {
                own.defines
                    .extend(item.child_by_field_name("name").map(|name| source.text(name).into()));
            }
        }
        own
    }

    pub fn macro_names(&self) -> impl Iterator<Item = &str> {
        let definitions = pattern!(r"macro_rules\s*!\s*(\w+)").captures_iter(&self.macros);
        definitions.filter_map(|found| Some(found.get(1)?.as_str()))
    }
}

fn gives_macros(source: &Source, item: Node) -> bool {
    item.kind() == "macro_definition"
        || (item.kind() == "mod_item"
            && attributes(item).any(|node| source.text(node).contains("macro_use")))
}

fn module_of(path: &str) -> String {
    let below = path.rsplit_once("src/").map_or(path, |(_, below)| below);
    let steps = below.trim_end_matches(".rs").split('/');
    steps
        .filter(|step| !["lib", "main", "mod"].contains(step))
        .flat_map(|step| [step, "::"])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn macros_and_methods_that_only_tests_have_belong_to_the_tests() {
        let own = InlineTests::of(
            "a/src/b/c/mod.rs",
            "use std::fmt;\nuse crate::x;\nstruct A;\nimpl A { fn real() {} #[cfg(test)] fn fake() {} }\n\
             #[cfg(test)] macro_rules! check { () => {} }\n#[test_case(1)] fn t(_: u8) {}",
        );
        assert_eq!(
            own.tests,
            "#[cfg(test)]\nimpl A {\n#[cfg(test)] fn fake() {}\n}\n#[test_case(1)] fn t(_: u8) {}\n"
        );
        assert_eq!(Vec::from_iter(own.macro_names()), ["check"]);
        assert_eq!(
            (&*own.imports, &*own.module, &own.defines[..]),
            ("pub use std::fmt; ", "b::c::", &["A".into()][..])
        );
    }
}
