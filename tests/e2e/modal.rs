//! Slipway's Modal client is its own, so it is held to what the official SDK does.

use std::process::Command;

use crate::support::project::{Finished, Project};
use crate::support::providers::stand_in_script;
use crate::support::proxy::{assert_asks_for_a_tunnel, request_before_tls};
use crate::support::{checkout, user};

#[test]
fn modal_s_messages_match_its_descriptors() {
    let (script, folder) = (stand_in_script("check_modal_messages.py"), user::new_folder());
    let check = |path| Finished::of(Command::new(&script[0]).arg(&script[1]).arg(path));
    let messages = checkout().join("worker/src/sandbox/modal/messages.rs");
    assert!(check(messages.clone()).expect(0).last_event().as_u64() > Some(150));

    let spoiled = folder.path().join("messages.rs");
    std::fs::write(&spoiled, std::fs::read_to_string(messages).unwrap().replace("= 22;", "= 11;"))
        .unwrap();
    assert!(check(spoiled).expect(1).stderr.contains("Sandbox.network_access"));
}

#[test]
fn modal_is_reached_through_the_proxy_unless_that_is_switched_off() {
    let project = Project::new();
    let request = |is_off| {
        let mut doctor = project.command("producer", &["doctor", "--sandbox", "modal"]);
        doctor.envs([("MODAL_TOKEN_ID", "a"), ("MODAL_TOKEN_SECRET", "b")]);
        doctor.env("MODAL_DISABLE_API_PROXY", is_off);
        request_before_tls(&project, &mut doctor, "MODAL_SERVER_URL")
    };
    assert_asks_for_a_tunnel(&request("0"));
    assert_eq!(request("1"), "");
}
