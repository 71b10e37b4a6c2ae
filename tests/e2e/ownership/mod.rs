//! Slipway overwrites or deletes only bytes that it can show it wrote.

mod datasets;
mod sequences;
mod tasks;

use std::fs;

use crate::support::project::{Finished, Project, files_holding};
use crate::support::user;

fn producer(project: &Project, words: &str) -> Finished {
    project.producer(&Vec::from_iter(words.split(' ')))
}

fn write(project: &Project, path: &str, text: &str) {
    let file = project.path(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
    user::hand_over(&project.path(path.split('/').next().unwrap()));
}

fn append(project: &Project, path: &str, text: &str) {
    write(project, path, &(project.read(path) + text));
}

fn is_somewhere_in(project: &Project, folder: &str, text: &str) -> bool {
    !files_holding(&project.path(folder), text).is_empty()
}

/// The system calls that match `calls`, of a command that must succeed.
fn traced(project: &Project, calls: &str, words: &str) -> String {
    let mut strace = user::command("strace".as_ref(), &project.path(""));
    strace.args(["-f", "-y", "-e", &format!("trace={calls}"), "-o", "calls"]);
    user::hand_over(&project.path(""));
    Finished::of(strace.arg(user::binary("producer")).args(words.split(' '))).expect(0);
    project.read("calls")
}
