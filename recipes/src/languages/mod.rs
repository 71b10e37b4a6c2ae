//! The languages. Each folder implements the four traits of [`Support`], one to a file.

pub mod go;
pub mod python;
pub mod rust;

use crate::base::digest::Digest;
use crate::base::tree::FileTree;
use crate::builds::environment::{Environment, Toolchain};
use crate::builds::plan::{BuildPlan, Step};
use crate::builds::steps::copy_source;
use crate::project::fairness::Fairness;
use crate::project::layout::LayoutRules;
use crate::project::syntax::{Source, Syntax};
use crate::vocabulary::language::Language;

/// In the order of detection. Python comes first: a Python project may hold an extension in
/// another language.
pub(crate) const ALL: [Language; 3] = [Language::Python, Language::Rust, Language::Go];

/// What the rules need to know of one language, by job.
pub(crate) struct Support {
    pub layout: &'static dyn LayoutRules,
    pub syntax: &'static dyn Syntax,
    pub fairness: &'static dyn Fairness,
    pub toolchain: &'static dyn Toolchain,
}

pub(crate) fn of(language: Language) -> Support {
    match language {
        Language::Python => Support {
            layout: &python::layout::PythonLayout,
            syntax: &python::syntax::PythonSyntax,
            fairness: &python::fairness::PythonFairness,
            toolchain: &python::environment::PythonToolchain,
        },
        Language::Rust => Support {
            layout: &rust::layout::RustLayout,
            syntax: &rust::syntax::RustSyntax,
            fairness: &rust::fairness::RUST_FAIRNESS,
            toolchain: &rust::environment::RustToolchain,
        },
        Language::Go => Support {
            layout: &go::layout::GoLayout,
            syntax: &go::syntax::GoSyntax,
            fairness: &go::fairness::GO_FAIRNESS,
            toolchain: &go::environment::GoToolchain,
        },
    }
}

impl Language {
    /// The first language that has a manifest among `paths`, or else Python.
    pub fn detect(paths: &[&str]) -> Self {
        let has_manifest =
            |language: &Self| of(*language).layout.manifests().iter().any(|m| paths.contains(m));
        ALL.into_iter().find(has_manifest).unwrap_or_default()
    }
}

impl Environment {
    /// The dependencies alone. Tasks with equal pins share these steps byte for byte.
    pub fn layer(&self) -> BuildPlan {
        self.layer_with(of(self.language).toolchain)
    }

    /// Tells apart environments in which tests could go differently.
    pub fn key(&self) -> Digest {
        self.key_with(of(self.language).toolchain)
    }

    /// The layer with `source` installed on top.
    pub fn project(&self, source: &FileTree) -> BuildPlan {
        let install = Step::Run { command: self.install.clone(), network: false };
        self.layer().then([copy_source(source), install])
    }
}

impl<'a> Source<'a> {
    pub fn parse(language: Language, text: &'a str) -> Self {
        Self::new(of(language).syntax, text)
    }
}

/// Whether two versions differ in more than prose and formatting.
pub fn behaviour_differs(language: Language, old: &str, new: &str) -> bool {
    of(language).syntax.plainly_differ(old, new) || shapes_differ(language, old, new)
}

fn shapes_differ(language: Language, old: &str, new: &str) -> bool {
    let (old, new) = (Source::parse(language, old), Source::parse(language, new));
    old.shape(old.root()) != new.shape(new.root())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vocabulary::language::Language::{Go, Python, Rust};

    #[test]
    fn prose_and_formatting_are_not_behaviour_but_indentation_is() {
        let old = "def f(a):\n    if a:\n        g('x\\n')\n    h()\n";
        let reworded = "def f( a ):\n  '''Doc.'''\n  if a:  # why\n    g('x\\n')\n\n  h()\n";
        assert!(!behaviour_differs(Python, old, reworded));
        assert!(behaviour_differs(Python, old, &old.replace("    h()", "        h()")));
        assert!(behaviour_differs(Python, old, &old.replace("'x", "'y")));
    }

    #[test]
    fn the_quick_look_never_contradicts_the_parser() {
        let lines = [
            "a = 1",
            "a=1 # it's 2",
            "a = \\\n 1",
            "a = 2",
            "# a = '",
            "b = '#' + c",
            "b = '#' + d",
            "b = '\\'#'",
            "r'''Doc \" # \n a = 3'''",
            "\"\"\"It's\"\"\"",
            "''",
            "b = f'{c}'",
            "b = f'{d}'",
        ];
        let (mut random, mut settled) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..2000 {
            let mut picks = Vec::from_iter((0..3).map(|_| lines[random.usize(..lines.len())]));
            let old = picks.join("\n");
            picks[random.usize(..3)] = lines[random.usize(..lines.len())];
            let new = picks.join("\n");
            if of(Python).syntax.plainly_differ(&old, &new) {
                assert!(shapes_differ(Python, &old, &new), "{old}\n--\n{new}");
                settled += 1;
            }
        }
        assert!(settled > 1000);
    }

    #[test]
    fn a_directive_is_behaviour_and_a_comment_is_not() {
        let go = "package a\nfunc f() string { return \"a b\" }\n";
        assert!(!behaviour_differs(Go, go, &format!("// Why.\n{go}")));
        assert!(behaviour_differs(Go, go, &format!("//go:build linux\n{go}")));
        assert!(behaviour_differs(Go, go, &go.replace("a b", "a  b")));
        let rust = "fn f() { g!(\"a b\", 1) }";
        assert!(!behaviour_differs(Rust, rust, &format!("/// Doc.\n/* why */ {rust}")));
        assert!(behaviour_differs(Rust, rust, &rust.replace("a b", "a  b")));
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let deep = format!("x = {}1{}", "(".repeat(20_000), ")".repeat(20_000));
        assert!(behaviour_differs(Python, &deep, "x = 1"));
    }

    #[test]
    fn the_manifest_at_the_top_decides() {
        for (paths, language) in [
            ("Cargo.toml tools/setup.py", Language::Rust),
            ("go.mod gen.py", Language::Go),
            ("Cargo.toml pyproject.toml", Language::Python),
            ("a.py ext/Cargo.toml", Language::Python),
        ] {
            assert_eq!(Language::detect(&Vec::from_iter(paths.split(' '))), language, "{paths}");
        }
    }
}
