//! Who can reach the service, and what a rollout can reach.

use serde_json::Value;

use super::exported;
use crate::support::free_port;
use crate::support::served::Served;

const TOKEN: &str = "a-secret-of-the-service";

#[test]
fn only_loopback_or_the_token_gets_in_and_a_rollout_gets_nowhere() {
    let project = exported(1);
    assert!(
        project
            .producer(&["serve", "out", "--addr", ":0"])
            .expect(2)
            .stderr
            .contains("SLIPWAY_SERVE_TOKEN")
    );
    let open = Served::start(&project, "out", free_port(), |command| command);
    for (header, is_let_in) in [
        ("Host: localhost:1", true),
        ("Host: [::1]", true),
        ("Host: evil.example", false),
        ("Origin: http://evil.example", false),
    ] {
        let reply = open.client.with_header(header).ask("GET /tasks", Value::Null);
        assert_eq!(reply.err(), (!is_let_in).then(|| "403 forbidden".into()), "{header}");
    }

    let guarded = Served::start(&project, "out", free_port(), |command| {
        command.env("SLIPWAY_SERVE_TOKEN", TOKEN)
    });
    for stranger in
        [guarded.client.clone(), guarded.client.with_header("Authorization: Bearer a-secret")]
    {
        assert_eq!(stranger.open("repo-1").err().unwrap(), "401 unauthorized");
        assert_eq!(stranger.metric("rollouts_open"), 0.0);
    }
    let client = guarded.client.with_header(&format!("Authorization: Bearer {TOKEN}"));
    let (first, second) = (client.open("repo-1").unwrap(), client.open("repo-1").unwrap());
    let (port, mark) = (free_port(), "left-by-the-first");
    first.run(&format!("touch {{/tmp,/dev/shm,/logs,~,.}}/{mark}; python -m http.server -b 127.0.0.1 {port} >/dev/null 2>&1 &"));
    let reach = |port| format!("(: </dev/tcp/127.0.0.1/{port}) 2>/dev/null");
    first.run(&format!("until {}; do sleep 0.1; done", reach(port)));
    for port in [port, open.client.port, client.port] {
        second.run(&format!("! {}", reach(port)));
    }
    let seen = second.run("cat /proc/[0-9]*/{environ,cmdline}; find / -xdev; find /tmp /dev /logs /home /workspace /tests /solution /opt; true");
    let found = [TOKEN, mark, "http.server", "test_m1", "spec.json", "solve.sh"]
        .map(|private| seen.contains(private));
    assert!(seen.contains("calc/m1.py") && found == [false; 6], "{found:?}");
}
