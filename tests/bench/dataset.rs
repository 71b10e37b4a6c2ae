//! `dataset build` and `dataset stats` on exports of two sizes.

use std::process::Command;

use crate::figure::{self, Target::AtMost, seconds};
use crate::support::project::{Finished, Project};
use crate::support::synthetic::synthetic;
use crate::support::user;

const SIZES: [u32; 2] = [10_000, 100_000];
/// Runs a command, and prints its peak memory in kilobytes.
const PEAK: &str = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";

pub fn run() {
    let project = Project::new();
    SIZES.into_iter().for_each(|size| synthetic(&project, &format!("export{size}"), size));
    for command in ["build", "stats"] {
        let [(small, _), (large, megabytes)] = SIZES.map(|size| {
            Finished::of(&mut Command::new("sync")).expect(0);
            let mut measured = user::command("python3".as_ref(), &project.path(""));
            measured.args(["-c", PEAK]).arg(user::binary("producer")).args([
                "dataset",
                command,
                &format!("export{size}"),
            ]);
            if command == "build" {
                measured.args(["--split", "test=0.1", "--out", &format!("set{size}")]);
            }
            let mut kilobytes = 0.0;
            let took = seconds(|| {
                kilobytes = Finished::of(&mut measured).expect(0).stdout.trim().parse().unwrap()
            });
            (took, kilobytes / 1000.0)
        });
        let name = format!("`dataset {command}`, 100,000 tasks ÷ 10,000");
        figure::print(&name, large / small, AtMost(12.0), format!("{large:.1} s and {small:.1} s"));
        figure::print(
            &format!("`dataset {command}`, peak memory in MB"),
            megabytes,
            AtMost(200.0),
            "100,000 tasks",
        );
    }
}
