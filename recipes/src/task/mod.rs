//! Assembling a Harbor task. Its bytes depend on the pull request and the campaign's rules alone.

pub mod config;
pub mod dataset;
pub mod grade;
pub mod graded;
mod ignore;
pub mod images;
pub mod observer;
mod package;
mod parts;
pub mod portability;
pub mod repository;
pub mod verifier;

use crate::author::sections;
use crate::base::text::shell_word;
use crate::base::tree::{File, FileTree};
use crate::builds::plan::{Step, WORKSPACE};
use crate::change::Suite;
use crate::language::states::States;
pub use parts::{Parts, Provenance, task_name};
use verifier::VerifierConfig;

/// A task's instruction, without the note on its workspace.
pub fn problem_statement(task: &FileTree) -> String {
    let text = task.text("instruction.md").unwrap_or_default();
    sections::without_note(&text).into()
}

/// The keywords in a task's `task.toml`.
pub fn tags_of(task: &FileTree) -> Vec<String> {
    let config = toml::from_str::<toml::Table>(&task.text("task.toml").unwrap_or_default())
        .unwrap_or_default();
    let tags = config.get("task").and_then(|own| own.get("keywords")?.clone().try_into().ok());
    tags.unwrap_or_default()
}

pub fn assemble(parts: &Parts) -> FileTree {
    // So the verifier's image only adds its own files to the learner's.
    let installed = |source: &FileTree| {
        parts.environment.project(source).then([Step::KeepPristine, repository::hand_over(source)])
    };
    let rules = parts.environment.rules(parts.rules);
    let suite = Suite::new(parts.states, parts.environment);
    let verifier = VerifierConfig::grading(suite, &rules, parts.contrast);
    let rebuild = suite.rebuild().filter(|own| !own.endings.is_empty()).map(|own| own.command);
    let note = sections::note(
        &parts.states.layout.source_roots,
        &suite.command(&rules.profile),
        rebuild.as_deref(),
    );
    let mut task = FileTree::default();
    task.insert("instruction.md", File::regular(parts.instruction.text.clone() + &note));
    task.insert("task.toml", File::regular(config::render(parts, verifier.most_sec(suite))));
    let mut shown = parts.states.start.clone();
    shown.retain(|path| !rules.profile.hides_from_learner(path));
    shown.drop_unsafe_links();
    task.graft("environment", &installed(&shown).context());
    task.graft("tests", &verifier::context(installed(&parts.states.start), &verifier, suite));
    task.graft("solution/files", &parts.states.fix);
    task.insert("solution/solve.sh", File::executable(solve_script(parts.states)));
    task
}

fn solve_script(states: &States) -> String {
    let place = |path: &str| shell_word(&format!("{WORKSPACE}/{path}"));
    // A folder that is left empty goes too: a file may take its place, or it may pass for a package.
    let delete = |path: &String| {
        format!("rm -f {0}\nrmdir -p \"$(dirname {0})\" 2>/dev/null || true\n", place(path))
    };
    let install = |(path, file): (&str, &File)| {
        let from = shell_word(&format!("/solution/files/{path}"));
        format!("install -D -m {:o} {from} {}\n", file.mode(), place(path))
    };
    let lines = states.deleted.iter().map(delete).chain(states.fix.iter().map(install));
    format!("#!/bin/sh\nset -eu\n{}", lines.collect::<String>())
}
