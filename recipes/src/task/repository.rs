//! Making the learner's workspace a git repository with one commit, for agents that submit `git diff`.

use std::collections::{BTreeMap, BTreeSet};

use super::ignore::{Dialect, Rules, ignored_part};
use crate::base::text::shell_words;
use crate::base::tree::{File, FileTree, file_name};
use crate::builds::plan::{LEARNER, Step};
use crate::languages;

const DOCKERFILE: &str = "environment/Dockerfile";
/// With more, every file is committed, ignored or not.
const MAX_NAMED_PATHS: usize = 100;

/// It follows the install, which must find no repository.
pub(super) fn hand_over(source: &FileTree) -> Step {
    let caches = shell_words(languages::caches());
    // With these attributes a diff has the files' very bytes. The threshold puts them in one pack.
    let mut steps = vec![
        "rm -rf .git && git init -q --template= && git symbolic-ref HEAD refs/heads/main && mkdir .git/info".into(),
        "echo '* -text -filter -ident -working-tree-encoding' >.git/info/attributes".into(),
        format!("printf '%s\\n' {caches} >.git/info/exclude"),
        format!("git config user.name {LEARNER} && git config user.email {LEARNER}@localhost"),
        "git -c core.bigFileThreshold=1 add -A".into(),
    ];
    let ignored = ignored_in(source);
    if !ignored.is_empty() {
        let is_plain =
            |path: &String| path.chars().all(|c| c.is_alphanumeric() || "/._- ".contains(c));
        let can_name = ignored.len() <= MAX_NAMED_PATHS && ignored.iter().all(is_plain);
        let paths = if can_name { shell_words(&ignored) } else { ".".into() };
        steps.push(format!("git ls-files -zo -- {paths} | git update-index --add -z --stdin"));
    }
    steps.push("GIT_AUTHOR_DATE='@946684800 +0000' GIT_COMMITTER_DATE='@946684800 +0000' git commit -q --allow-empty -m Start".into());
    Step::HandOver { commit: Some(steps.join(" && ")) }
}

/// The files and folders that a project has committed against its own rules.
fn ignored_in(source: &FileTree) -> BTreeSet<String> {
    let mut texts = BTreeMap::from([(
        String::new(),
        String::from_iter(languages::caches().map(|name| format!("{name}\n"))),
    )]);
    for (path, file) in source.iter().filter(|(path, _)| file_name(path) == ".gitignore") {
        *texts.entry(path.trim_end_matches(".gitignore").into()).or_default() += &file.text();
    }
    let rules = texts
        .into_iter()
        .map(|(folder, text)| (folder, Rules::read(&text, Dialect::Ranked)))
        .collect();
    source.paths().filter_map(|path| ignored_part(&rules, path)).map(String::from).collect()
}

/// An earlier release's task, with the repository that its workspace lacks.
pub fn with_repository(task: &FileTree) -> FileTree {
    let (mut task, bare) = (task.clone(), Step::HandOver { commit: None }.instructions());
    let dockerfile = task.text(DOCKERFILE).unwrap_or_default().into_owned();
    if let Some(start) =
        dockerfile.trim_end().strip_suffix(&bare).filter(|start| start.ends_with('\n'))
    {
        let last = hand_over(&task.subtree("environment/source")).instructions();
        task.insert(DOCKERFILE, File::regular(format!("{start}{last}\n")));
    }
    task
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;
    use crate::builds::plan::BuildPlan;

    #[test]
    fn what_was_committed_against_the_rules_is_named() {
        let source = tree_of(&[
            (".gitignore", "*.log\nbuild/\n!kept.log\n"),
            ("a/.gitignore", "/own.py\n"),
            ("a/own.py", ""),
            ("own.py", ""),
            ("a/b/data.log", ""),
            ("kept.log", ""),
            ("src/build/one.py", ""),
            ("src/build/two.py", ""),
        ]);
        assert_eq!(Vec::from_iter(ignored_in(&source)), ["a/b/data.log", "a/own.py", "src/build/"]);
    }

    #[test]
    fn an_old_task_gains_one_repository_that_reads_back() {
        let dockerfile =
            "FROM a\nCOPY source/ /workspace/\nRUN chown -R learner:learner /workspace\n";
        let source =
            [("environment/source/.gitignore", "*.log"), ("environment/source/$(a)\n.log", "")];
        let task = with_repository(&tree_of(&[(DOCKERFILE, dockerfile), source[0], source[1]]));
        let plan = BuildPlan::from_context(&task.subtree("environment")).unwrap();
        assert_eq!(plan.steps[1..], [hand_over(&task.subtree("environment/source"))]);
        assert!(task.text(DOCKERFILE).unwrap().contains("ls-files -zo -- . |"));
        assert_eq!(with_repository(&task), task);
    }
}
