//! `producer plan` on a list of 5,000 repositories, beside one of a tenth the size.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::figure::{self, Target::AtMost};
use crate::history;
use crate::scale::peak_megabytes;
use crate::support::project::{Finished, Project};
use crate::support::user;

const REPOS: usize = 5_000;
const PRS_A_REPO: usize = 20;

pub fn run() {
    let project = Project::new();
    history::write(&project.path("r0"), PRS_A_REPO);
    std::fs::remove_dir_all(project.path("r0/hooks")).unwrap();
    for number in 1..REPOS {
        let mut copy = Command::new("cp");
        Finished::of(copy.args(["-rl", "r0", &format!("r{number}")]).current_dir(project.path("")))
            .expect(0);
    }
    user::hand_over(&project.path(""));
    let [(small, _), (large, megabytes)] = [REPOS / 10, REPOS].map(|repos| plan(&project, repos));
    let from = format!("{large:.0} s and {small:.0} s");
    figure::print("`plan`, 5,000 ÷ 500 repositories", large / small, AtMost(12.0), from);
    figure::print("MB of memory for `plan`", megabytes, AtMost(200.0), "at 5,000 repositories");
}

/// Its seconds, and its peak of memory.
fn plan(project: &Project, repos: usize) -> (f64, f64) {
    let list = String::from_iter((0..repos).map(|number| format!("r{number}\n")));
    std::fs::write(project.path("repos.txt"), list).unwrap();
    let mut command =
        project.command("producer", &["plan", "repos.txt", "--target-per-repo=2", "--json"]);
    let (started, mut plan, mut megabytes) =
        (Instant::now(), project.spawn(&mut command, "plan.txt"), 0.0);
    while plan.0.try_wait().unwrap().is_none() {
        megabytes = peak_megabytes(&plan).unwrap_or(megabytes);
        std::thread::sleep(Duration::from_millis(20));
    }
    let took = started.elapsed().as_secs_f64();
    assert_eq!(project.read("plan.txt").matches(r#""event":"ranked""#).count(), repos);
    (took, megabytes)
}
