//! The manual's table of Harbor's environments is what Harbor's own code says.

use std::process::Command;

use serde_json::Value;

use crate::support::project::Finished;
use crate::support::{checkout, tool};

#[test]
fn the_table_of_environments_matches_harbor() {
    let page = std::fs::read_to_string(checkout().join("docs/guides/harbor.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| cuts the network")).skip(2);
    let listed = table.take_while(|row| !row.is_empty()).flat_map(|row| {
        let cells: Vec<&str> = row.split('|').map(str::trim).collect();
        let when = cells[1].to_lowercase();
        cells[3].split(", ").map(move |name| (name.trim_matches('`'), when.clone()))
    });
    let mut script = Command::new(tool("harbor/bin/python"));
    script.arg(checkout().join("tests/harbor/environments.py"));
    assert_eq!(Value::from_iter(listed), Finished::of(&mut script).expect(0).last_event());
}
