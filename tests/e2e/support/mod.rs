pub mod model;
pub mod project;
pub mod repo;
pub mod user;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A program or file that `scripts/setup.sh test` installs.
pub fn tool(path: &str) -> PathBuf {
    let tools = std::env::var("SLIPWAY_TEST_TOOLS").unwrap_or("/var/tmp/slipway-test-tools".into());
    let tool = Path::new(&tools).join(path);
    assert!(tool.exists(), "{} is missing: run `scripts/setup.sh test`", tool.display());
    tool
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Polls until `holds`. The bound only ends a test that has already failed.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(240), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// Whether any process has `mark` in its command line.
pub fn is_running(mark: &str) -> bool {
    let mut processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes.any(|entry| {
        std::fs::read(entry.path().join("cmdline"))
            .is_ok_and(|line| String::from_utf8_lossy(&line).contains(mark))
    })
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
