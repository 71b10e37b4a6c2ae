//! Modal's protocol is written by hand, so it is compared with the official SDK's.

use std::process::Command;

use crate::support::project::Finished;
use crate::support::providers::stand_in_script;
use crate::support::{checkout, user};

#[test]
fn modal_s_messages_match_its_descriptors() {
    let (script, folder) = (stand_in_script("check_modal_messages.py"), user::new_folder());
    let check = |path| Finished::of(Command::new(&script[0]).arg(&script[1]).arg(path));
    let messages = checkout().join("worker/src/sandbox/modal/messages.rs");
    assert!(check(messages.clone()).expect(0).last_event().as_u64() > Some(150));

    let spoiled = folder.path().join("messages.rs");
    std::fs::write(
        &spoiled,
        std::fs::read_to_string(messages).unwrap().replace(r#"tag = "22""#, r#"tag = "11""#),
    )
    .unwrap();
    assert!(check(spoiled).expect(1).stderr.contains("Sandbox.network_access"));
}
