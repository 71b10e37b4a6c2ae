//! Memory and process limits. An ordinary user has no cgroup to rely on, so usage is polled.

use std::fs;
use std::time::Duration;

use crate::sandbox::seam::Exit;

/// Threads count too.
const MAX_PROCESSES: usize = 1024;
const INTERVAL: Duration = Duration::from_millis(50);
/// bubblewrap, and process 1.
const OWN_PROCESSES: usize = 2;
/// For a sandbox in which nothing else runs.
const IDLE_INTERVAL: Duration = Duration::from_millis(250);

/// Returns once the processes below `root` are over a limit.
pub async fn exceeded(root: u32, memory_mb: Option<u64>) -> Exit {
    let mut interval = INTERVAL;
    loop {
        tokio::time::sleep(interval).await;
        let Some(processes) = descendants(root) else { return Exit::TooManyProcesses };
        interval = if processes.len() > OWN_PROCESSES { INTERVAL } else { IDLE_INTERVAL };
        let over = |file, fields: &[&str]| {
            let kilobytes: u64 =
                processes.iter().map(|pid| sum_of(&format!("/proc/{pid}/{file}"), fields)).sum();
            memory_mb.is_some_and(|limit| kilobytes > limit * 1024)
        };
        // `status` is cheap to read, but counts a shared page once for each process. So an excess
        // there is confirmed with `smaps_rollup`.
        if over("status", &["RssAnon:", "RssShmem:"]) && over("smaps_rollup", &["Pss:"]) {
            return Exit::OutOfMemory;
        }
    }
}

/// Waits, for a few seconds at most, until processes that were killed have gone.
pub async fn emptied(root: u32) {
    for _ in 0..100 {
        if descendants(root).is_some_and(|processes| processes.len() <= OWN_PROCESSES) {
            return;
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

fn descendants(root: u32) -> Option<Vec<u32>> {
    let (mut processes, mut visited, mut threads) = (vec![root], 0, 0);
    while let Some(pid) = processes.get(visited) {
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            processes
                .extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
            threads += 1;
            if threads.max(processes.len()) > MAX_PROCESSES {
                return None;
            }
        }
        visited += 1;
    }
    Some(processes)
}

fn sum_of(file: &str, fields: &[&str]) -> u64 {
    let text = fs::read_to_string(file).unwrap_or_default();
    let values =
        text.lines().filter_map(|line| fields.iter().find_map(|field| line.strip_prefix(field)));
    values.filter_map(|value| value.trim_end_matches("kB").trim().parse::<u64>().ok()).sum()
}
