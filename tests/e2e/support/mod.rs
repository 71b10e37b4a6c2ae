pub mod engine;
pub mod fleet;
mod forge;
pub mod github;
pub mod gitlab;
pub mod hub;
pub mod model;
pub mod project;
pub mod providers;
pub mod proxy;
pub mod repo;
pub mod served;
pub mod servers;
pub mod synthetic;
pub mod user;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A program or file that `scripts/setup.sh` installs.
pub fn tool(path: &str) -> PathBuf {
    let tools = std::env::var("SLIPWAY_TEST_TOOLS").unwrap_or("/var/tmp/slipway-test-tools".into());
    let tool = Path::new(&tools).join(path);
    let is_heavy = std::thread::current()
        .name()
        .is_some_and(|test| test.contains("::needs_") || test.starts_with("needs_"));
    let tier = if is_heavy { "test-all" } else { "test" };
    assert!(tool.exists(), "{} is missing: run `scripts/setup.sh {tier}`", tool.display());
    tool
}

/// Below the range that the kernel hands out, so that nothing takes it while a server restarts.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(10_000..25_000).into());
    let ports = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
    ports.take(1000).find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// The status and body of a bodiless request to a loopback server, if it answers.
pub fn http(method: &str, port: u16, path: &str) -> Option<(u16, String)> {
    let mut stream = std::net::TcpStream::connect(("127.0.0.1", port)).ok()?;
    stream.set_read_timeout(Some(Duration::from_secs(10))).ok()?;
    write!(
        stream,
        "{method} {path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\nContent-Length: 0\r\n\r\n"
    )
    .ok()?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).ok()?;
    Some((reply.get(9..12)?.parse().ok()?, reply.split_once("\r\n\r\n")?.1.into()))
}

/// Polls until `holds`. The bound only ends a test that has already failed.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    loop {
        let asked = Instant::now();
        if holds() {
            return;
        }
        assert!(started.elapsed() < Duration::from_secs(240), "gave up waiting until {what}");
        // A question that starts a program must not take a core from the other tests.
        std::thread::sleep(
            (asked.elapsed() * 8).clamp(Duration::from_millis(25), Duration::from_secs(3)),
        );
    }
}

/// How many processes have `mark` in their command line.
pub fn running(mark: &str) -> usize {
    let lines = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .flat_map(|entry| std::fs::read(entry.path().join("cmdline")));
    lines.filter(|line| String::from_utf8_lossy(line).contains(mark)).count()
}

pub fn is_running(mark: &str) -> bool {
    running(mark) > 0
}

/// A child process that does not outlive its test.
pub struct Process(pub std::process::Child);

impl Process {
    pub fn signal(&self, name: &str) {
        let sent = std::process::Command::new("sh")
            .arg("-c")
            .arg(format!("kill -{name} {}", self.0.id()))
            .status();
        assert!(sent.unwrap().success());
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_until("the process exits", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
