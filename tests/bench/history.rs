//! `producer plan` on a long history, beside git's own walk of it.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::figure::{self, Target::AtMost, median, seconds};
use crate::support::project::{Finished, Project};

const COMMITS: usize = 10_000;
const MODULES: usize = 100;
const FUNCTIONS: usize = 40;
const PAIRS: usize = 5;

/// A bare repository of seeded commits, every one a pull request. A quarter change source and a
/// test, a quarter source alone, and the rest docs or tests. A file is about 200 lines.
pub fn write(folder: &Path, commits: usize) {
    Finished::of(Command::new("git").args(["init", "-q", "--bare", "-b", "main"]).arg(folder))
        .expect(0);
    let mut import = Command::new("git");
    let mut import = import
        .args(["fast-import", "--quiet"])
        .current_dir(folder)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stream = std::io::BufWriter::new(import.stdin.take().unwrap());
    let (mut random, mut versions) =
        (fastrand::Rng::with_seed(1), vec![[[0; FUNCTIONS]; 3]; MODULES]);
    for number in 0..=commits {
        let (module, function) = (random.usize(..MODULES), random.usize(..FUNCTIONS));
        let files: Vec<(usize, usize)> = match (number, random.u8(..4)) {
            (0, _) => {
                (0..MODULES).flat_map(|module| [0, 1, 2].map(|kind| (module, kind))).collect()
            }
            (_, 0) => vec![(module, 0), (module, 1)],
            (_, kind) => vec![(module, usize::from(kind) - 1)],
        };
        let title = format!("Mend part {function} of module {module} (#{number})");
        let who = format!("Slipway Bench <bench@example.invalid> {} +0000", 1_750_000_000 + number);
        writeln!(stream, "commit refs/heads/main\ncommitter {who}\ndata {}\n{title}", title.len())
            .unwrap();
        for (module, kind) in files {
            versions[module][kind][function] = number;
            let (path, text) = file(module, kind, &versions[module][kind]);
            writeln!(stream, "M 644 inline {path}\ndata {}\n{text}", text.len()).unwrap();
        }
    }
    drop(stream);
    assert!(import.wait().unwrap().success());
    // As a clone would be packed.
    Finished::of(Command::new("git").args(["repack", "-adfq"]).current_dir(folder)).expect(0);
}

fn file(module: usize, kind: usize, versions: &[usize]) -> (String, String) {
    let part = |(at, version): (usize, &usize)| match kind {
        0 => format!(
            "def part_{at}(values):\n    \"\"\"Scales each of module {module}'s values.\"\"\"\n    return [value * {version} for value in values]\n\n\n"
        ),
        1 => format!(
            "def test_part_{at}():\n    scaled = m{module}.part_{at}([1])\n    assert scaled == [{version}]\n\n\n"
        ),
        _ => format!("## Part {at}\n\nModule {module} scales each value\nby {version}.\n\n"),
    };
    let paths = [
        format!("src/pkg/m{module}.py"),
        format!("tests/test_m{module}.py"),
        format!("docs/m{module}.md"),
    ];
    (paths[kind].clone(), versions.iter().enumerate().map(part).collect())
}

pub fn run() {
    let project = Project::new();
    write(&project.path("repo"), COMMITS);
    project
        .options(json!({"history_limit": COMMITS, "max_prs": COMMITS, "max_candidates": COMMITS}));
    let plan = || project.producer(&["plan", "--config", "campaign.yaml", "--json"]).expect(0);
    let tried = plan().last_event()["to_try"].clone();
    let mut log = Command::new("git");
    log.args(["-c", "safe.directory=*", "log", "--numstat"]).current_dir(project.path("repo"));
    let pairs = Vec::from_iter(
        (0..PAIRS).map(|_| (seconds(plan), seconds(|| Finished::of(&mut log).expect(0)))),
    );
    let [ours, gits, ratio] = [|(a, _)| a, |(_, b)| b, |(a, b)| a / b]
        .map(|pick: fn((f64, f64)) -> f64| median(pairs.iter().copied().map(pick).collect()));
    let from =
        format!("{ours:.2} s and {gits:.2} s, medians of {PAIRS}; {tried} pull requests to try");
    figure::print("`plan` ÷ `git log --numstat`", ratio, AtMost(2.0), from);
}
