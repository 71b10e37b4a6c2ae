//! Assembling a Harbor task. Its bytes depend on the pull request and the campaign's rules alone.

pub mod config;
pub mod dataset;
pub mod images;
mod parts;
pub mod verifier;

use crate::base::text::{code_span, shell_word};
use crate::base::tree::{File, FileTree};
use crate::builds::plan::{Step, WORKSPACE};
use crate::change::states::States;
use crate::vocabulary::rules::Profile;
pub use parts::{Parts, Provenance, task_name};
use verifier::Spec;

/// Begins the note that ends every instruction.
const NOTE_START: &str = "\n\n---\n\nThe project is in ";

/// A task's instruction, without the note on its workspace.
pub fn problem_statement(task: &FileTree) -> String {
    let text = task.text("instruction.md").unwrap_or_default();
    text.rsplit_once(NOTE_START).map_or(&*text, |(statement, _)| statement).into()
}

pub fn assemble(parts: &Parts) -> FileTree {
    let project = parts.environment.project(&parts.states.start);
    let rules = parts.environment.rules(parts.rules);
    let spec = Spec::grading(parts.states, &rules, parts.contrast);
    let mut task = FileTree::default();
    task.insert("instruction.md", File::regular(instruction(parts, &rules.profile)));
    task.insert(
        "task.toml",
        File::regular(config::render(
            parts,
            spec.timeout_sec + verifier::rebuild_sec(parts.states),
        )),
    );
    let mut shown = parts.states.start.clone();
    shown.retain(|path| !rules.profile.hides_from_learner(path));
    shown.drop_unsafe_links();
    task.graft("environment", &parts.environment.project(&shown).then([Step::HandOver]).context());
    task.graft("tests", &verifier::context(project, &spec, parts.states));
    task.graft("solution/files", &parts.states.fix);
    task.insert("solution/solve.sh", File::executable(solve_script(parts.states)));
    task
}

fn instruction(parts: &Parts, profile: &Profile) -> String {
    let layout = &parts.states.layout;
    let root =
        |root: &String| if root == "." { "the source files".into() } else { code_span(root) };
    let rebuild = parts.states.runner().rebuild(parts.states).map(|rebuild| {
        format!(
            "After an edit to compiled code, run `{}`. The grader does so too.\n",
            rebuild.command
        )
    });
    format!(
        "{}{NOTE_START}`{WORKSPACE}`, already installed. You have no network.\n\
         Only your changes to {} are graded, by tests that you cannot see; changes to tests, \
         test settings and other files are discarded.\n\
         Run the existing tests with {}.\n{}",
        parts.instruction.text,
        Vec::from_iter(layout.source_roots.iter().map(root)).join(", "),
        code_span(&parts.states.test_command(profile)),
        rebuild.unwrap_or_default()
    )
}

fn solve_script(states: &States) -> String {
    let place = |path: &str| shell_word(&format!("{WORKSPACE}/{path}"));
    // A folder that is left empty goes too: a file may take its place, and Python would import it.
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
