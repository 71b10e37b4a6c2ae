//! A user's working folder, in which `producer` runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::{Process, user};

/// Fixed, so that the tests' dependencies do not change under them.
const CUTOFF: &str = "2026-12-01";

pub struct Project(tempfile::TempDir);

pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    pub fn events(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }

    pub fn last_event(&self) -> Value {
        self.events().pop().unwrap()
    }
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
        .collect()
}

impl Project {
    pub fn new() -> Self {
        Self(user::new_folder())
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative))
            .unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    /// Writes `campaign.yaml`: the repository in `repo`, with `changes` merged in. Unless those give
    /// `accept`, it has the rules that take fewest runs, and unless they say so, no decoys or examples.
    /// A null stands for the default.
    pub fn configure(&self, changes: Value) {
        fn merge(base: &mut Value, changes: Value) {
            match changes {
                Value::Object(keys) => {
                    keys.into_iter().for_each(|(key, value)| merge(&mut base[key], value))
                }
                other => *base = other,
            }
        }
        let mut campaign = json!({
            "source": {"repo": "repo"},
            "pipeline": {"options": {"dependency_cutoff": CUTOFF, "reruns": 0, "decoys": "none", "examples": false}},
        });
        if changes["pipeline"]["options"].get("accept").is_none() {
            let scope =
                if changes["pipeline"]["recipe"] == "swe_gen" { "suite" } else { "changed" };
            merge(
                &mut campaign,
                json!({"pipeline": {"options": {"accept": "strict", "test_scope": scope}}}),
            );
        }
        merge(&mut campaign, changes);
        fs::write(self.path("campaign.yaml"), format!("{campaign:#}")).unwrap();
        user::hand_over(self.0.path());
    }

    pub fn options(&self, options: Value) {
        self.configure(json!({"pipeline": {"options": options}}));
    }

    pub fn command(&self, binary: &str, arguments: &[&str]) -> Command {
        let mut command = user::command(&user::binary(binary), self.0.path());
        command.env("SLIPWAY_RETRY_SEC", "0.05").args(arguments);
        command
    }

    pub fn producer(&self, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.command("producer", arguments))
    }

    pub fn run_command(&self) -> Command {
        self.command("producer", &["run", "--config", "campaign.yaml", "--json"])
    }

    #[track_caller]
    pub fn run(&self) -> Finished {
        Finished::of(&mut self.run_command()).expect(0)
    }

    /// Starts a command whose output goes to the file `log`.
    pub fn spawn(&self, command: &mut Command, log: &str) -> Process {
        let file = fs::File::create(self.path(log)).unwrap();
        Process(command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap())
    }

    pub fn list(&self, name: &str) -> Vec<Value> {
        json_lines(&self.read(&format!("out/{name}.jsonl")))
    }

    /// `exported`, `failed` or the reason for a skip, by number. No pull request may have two.
    pub fn outcomes(&self) -> BTreeMap<u64, String> {
        let mut outcomes = BTreeMap::new();
        for (list, name) in
            [("manifest", Some("exported")), ("skips", None), ("failures", Some("failed"))]
        {
            for line in self.list(list) {
                let outcome = name.unwrap_or_else(|| line["reason"].as_str().unwrap()).to_owned();
                assert_eq!(outcomes.insert(line["pr"].as_u64().unwrap(), outcome), None, "{line}");
            }
        }
        outcomes
    }

    #[track_caller]
    pub fn assert_outcomes(&self, expected: &[(u64, &str)]) {
        let expected: BTreeMap<_, _> =
            expected.iter().map(|(pr, outcome)| (*pr, outcome.to_string())).collect();
        assert_eq!(
            self.outcomes(),
            expected,
            "{}{}",
            self.read("out/skips.jsonl"),
            self.read("out/failures.jsonl")
        );
    }

    /// A pull request's line of the manifest.
    #[track_caller]
    pub fn entry(&self, pr: u64) -> Value {
        self.list("manifest").into_iter().find(|line| line["pr"] == pr).unwrap()
    }

    pub fn task_names(&self) -> Vec<String> {
        names_in(&self.path("out/tasks"))
    }
}

/// A failed test shows the end of every log that its processes left.
impl Drop for Project {
    fn drop(&mut self) {
        let logs = names_in(self.0.path()).into_iter().filter(|name| name.ends_with(".log"));
        for name in logs.filter(|_| std::thread::panicking()) {
            let text = fs::read_to_string(self.path(&name)).unwrap_or_default();
            eprintln!("--- {name}\n{}", slipway_recipes::text::tail(&text, 6000));
        }
    }
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The files below `folder` that hold `needle`.
pub fn files_holding(folder: &Path, needle: &str) -> Vec<PathBuf> {
    let files =
        walkdir::WalkDir::new(folder).into_iter().flatten().map(walkdir::DirEntry::into_path);
    files
        .filter(|path| {
            fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(needle))
        })
        .collect()
}
