//! What a project's own automation installs and sets before it runs the tests: CI, tox and nox.

use std::collections::BTreeMap;

use super::ini::ini_section;
use super::requirement_text::is_requirement;
use super::tools::TOOLS;
use crate::base::tree::FileTree;
use crate::builds::plan::WORKSPACE;
use crate::language::ci::{assignments, workflows};
use crate::pattern;

/// Options of an installer whose value is not a package.
const WITH_VALUE: [&str; 11] = [
    "-c",
    "-f",
    "-i",
    "-p",
    "--constraint",
    "--python",
    "--index-url",
    "--extra-index-url",
    "--find-links",
    "--only-binary",
    "--no-binary",
];

/// As the lines of a requirements file, in which `.[name]` stands for an extra or a group.
pub fn installed_for_tests(tree: &FileTree) -> Vec<String> {
    let install =
        pattern!(r"(?:pip3? install|uv sync|poetry install|pdm (?:install|sync))([^\n&|;#]*)");
    let test_session = pattern!(r"(?ms)^def \w*test\w*\(.*?(?:^[@d]|\z)");
    let install_call = pattern!(r"(?s)\.(?:install|run_install)\((.*?)\)");
    let literal = pattern!(r#""([^"]*)"|'([^']*)'"#);
    let mut lines = Vec::new();
    for text in workflows(tree)
        .map(|workflow| workflow.commands)
        .filter(|text| ["pytest", "unittest"].iter().any(|word| text.contains(word)))
    {
        for command in install.captures_iter(&text) {
            lines.extend(as_lines(shlex::split(&command[1]).unwrap_or_default()));
        }
    }
    let noxfile = tree.text("noxfile.py").unwrap_or_default();
    for call in test_session
        .find_iter(&noxfile)
        .flat_map(|session| install_call.captures_iter(session.as_str()))
    {
        let words = literal.captures_iter(&call[1]).map(|word| word.extract::<1>().1[0].to_owned());
        lines.extend(as_lines(
            words
                .filter(|word| !["uv", "sync", "pip", "install"].contains(&word.as_str()))
                .collect(),
        ));
    }
    lines
}

fn as_lines(arguments: Vec<String>) -> Vec<String> {
    let split = |word: &String| match word.split_once('=').filter(|_| word.starts_with("--")) {
        Some((option, value)) => vec![option.to_owned(), value.to_owned()],
        None => vec![word.clone()],
    };
    let (mut words, mut lines) = (arguments.iter().flat_map(split), Vec::new());
    while let Some(word) = words.next() {
        match word.as_str() {
            "-r" | "-Ur" | "--requirement" => {
                lines.extend(words.next().map(|path| format!("-r {path}")))
            }
            "--group" | "--extra" | "--with" | "--extras" | "-E" | "-G" => {
                lines.extend(words.next().map(|name| format!(".[{name}]")))
            }
            option if WITH_VALUE.contains(&option) => drop(words.next()),
            // The rest of a line with a placeholder in it cannot be told apart from the placeholder.
            _ if word.contains(['$', '{']) => break,
            _ if word.starts_with(".[") || (is_requirement(&word) && !word.ends_with(".whl")) => {
                lines.push(word)
            }
            _ => {}
        }
    }
    lines
}

/// The variables that tox or CI set to a plain value.
pub fn variables(tree: &FileTree, project: &FileTree) -> BTreeMap<String, String> {
    let tox = ini_section(project, "tox.ini", "testenv").unwrap_or_default();
    let tox = ["setenv", "set_env"].into_iter().filter_map(|key| tox.get(key));
    let all = workflows(tree)
        .flat_map(|workflow| workflow.variables)
        .chain(tox.flat_map(|text| assignments(text)));
    let all = all.map(|(name, value)| (name, value.replace("{toxinidir}", WORKSPACE)));
    all.filter(|(name, value)| {
        TOOLS.allows_variable(name) && !value.is_empty() && !value.contains(['$', '{'])
    })
    .collect()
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
            ["a>=1", ".[fast]", "-r ci/b.txt", ".[checks]", "d", "-r e.txt"]
        );
    }

    #[test]
    fn only_a_workflow_s_commands_name_packages() {
        let workflow = "- name: pip install tests\n  # pip install works\n  run: |\n    \
            pip install -Ur dev.txt 'mock>=1' \\\r\n      --index-url x six\n    uv sync --group=unit && pytest";
        let lines = installed_for_tests(&tree_of(&[(".github/workflows/ci.yml", workflow)]));
        assert_eq!(lines, ["-r dev.txt", "mock>=1", "six", ".[unit]"]);
    }
}
