//! A task that the last release made, on each sandbox that builds its Dockerfiles.

use std::process::Command;

use crate::support::project::{Finished, Project};
use crate::support::providers::Remote;
use crate::support::{checkout, user};

#[test]
fn an_old_task_verifies_everywhere_with_a_warning_about_modal() {
    let project = Project::new();
    let archive = checkout().join("tests/released/f940a0d/embedded.tar.gz");
    Finished::of(
        Command::new("tar").current_dir(project.path("")).arg("-xzf").arg(archive).arg("out"),
    )
    .expect(0);
    user::hand_over(&project.path("out"));
    for name in ["docker", "modal", "daytona"] {
        let remote = Remote::start(name);
        let mut verify = project.command("producer", &["verify", "out"]);
        let printed = Finished::of(remote.equip(&mut verify)).expect(0).stdout;
        let expected = "ok      sample__calc-1  nop 0, oracle 1\n\
                        warning sample__calc-1  Harbor cannot build it on Modal";
        assert!(printed.starts_with(expected), "{name}: {printed}");
    }
}
