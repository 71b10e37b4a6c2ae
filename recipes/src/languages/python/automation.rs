//! What a project's CI and its nox sessions install before they run the tests.

use super::installers::requested;
use super::setup_call::string;
use super::syntax::parse;
use crate::base::tree::FileTree;
use crate::language::ci::{UNKNOWN, commands, workflows};
use crate::language::syntax::{Node, Source, children, walk};

/// As the lines of a requirements file, in which `.[name]` stands for an extra or a group.
pub fn installed_for_tests(tree: &FileTree) -> Vec<String> {
    let scripts = workflows(tree).map(|workflow| workflow.commands);
    let of_ci = scripts
        .filter(|text| ["pytest", "unittest"].iter().any(|word| text.contains(word)))
        .flat_map(|text| commands(&text));
    let of_nox = tree.text("noxfile.py").map(|text| nox_commands(&text)).unwrap_or_default();
    of_ci.chain(of_nox).flat_map(|command| requested(&command)).collect()
}

/// Those of the sessions that are named for tests.
fn nox_commands(noxfile: &str) -> Vec<Vec<String>> {
    let (source, mut found) = (parse(noxfile), Vec::new());
    walk(source.root(), |function, _| {
        let is_function = function.kind() == "function_definition";
        if is_function && source.field(function, "name").contains("test") {
            walk(function, |node, _| {
                found.extend(nox_command(&source, node));
                true
            });
        }
        !is_function
    });
    found
}

fn nox_command(source: &Source, call: Node) -> Option<Vec<String>> {
    let start: &[&str] =
        match source.text(call.child_by_field_name("function")?).rsplit_once('.')?.1 {
            "install" => &["pip", "install"],
            "run" | "run_always" | "run_install" => &[],
            _ => return None,
        };
    let arguments = children(call.child_by_field_name("arguments")?).into_iter();
    let words = arguments
        .filter(|given| !["keyword_argument", "dictionary_splat"].contains(&given.kind()))
        .map(|given| string(source, given).unwrap_or(UNKNOWN.into()));
    Some(start.iter().map(|word| word.to_string()).chain(words).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn only_what_is_installed_for_tests_is_read() {
        let tests = "run: |\n  pip install -U -i url 'a>=1' -e .[fast] \\\n   -r ci/b.txt c==${{ matrix.c }} && pytest\n  uv sync --group=checks";
        let nox = "def lint(s):\n    s.install('ruff')\n\n@nox.session\ndef tests(s):\n    s.install(\n        'd', '-r', \"e.txt\")\n";
        let tree = tree_of(&[
            (".github/workflows/a.yml", tests),
            (".github/workflows/docs.yml", "run: pip install sphinx"),
            ("noxfile.py", nox),
        ]);
        assert_eq!(
            installed_for_tests(&tree),
            ["a>=1", "-e .[fast]", "-r ci/b.txt", ".[checks]", "d", "-r e.txt"]
        );
    }

    #[test]
    fn only_a_workflow_s_commands_name_packages() {
        let workflow = "- name: pip install tests\n  description: pip install them all\n  # pip install works\n  run: |\n    \
            pip install -Ur dev.txt 'mock>=1' \\\r\n      --index-url x six\n    uv sync --group=unit && pytest";
        let lines = installed_for_tests(&tree_of(&[(".github/workflows/ci.yml", workflow)]));
        assert_eq!(lines, ["-r dev.txt", "mock>=1", "six", ".[unit]"]);
    }

    #[test]
    fn only_a_session_s_own_words_name_packages() {
        let nox = "def tests(s):\n    s.install('a', '--python', path, 'b', f'c=={v}', env={'MODE': 'fast'})\n    \
            s.run_install('poetry', 'install', '--without', 'docs', '--with', 'unit', external='error')\n    \
            s.run_install('npm', 'install', 'left-pad')\n    s.install(pins['web'])\n    # s.install('old')\n";
        assert_eq!(installed_for_tests(&tree_of(&[("noxfile.py", nox)])), ["a", "b", ".[unit]"]);
    }
}
