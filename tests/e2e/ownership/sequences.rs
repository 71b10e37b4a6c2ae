//! Random sequences of commands, edits and kills, in folders that also hold a user's files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::datasets::lines;
use super::write;
use crate::support::project::{Finished, Project, files_holding, names_in};
use crate::support::repo::Repo;
use crate::support::synthetic::synthetic;
use crate::support::user;

const STEPS: usize = 70;
/// The campaign's destination, a dataset and a copy.
const FOLDERS: [&str; 3] = ["out", "set", "copy"];
const IN_A_FOLDER: [&str; 10] = [
    "notes.txt",
    "swe-bench.jsonl",
    "README.md",
    "dataset.toml",
    "dropped.jsonl",
    "data/test-00000-of-00001.parquet",
    "data/train-00000-of-00001.parquet",
    "tasks/notes.txt",
    "audits/repo-1.json",
    "set-aside/repo-1/instruction.md",
];
const IN_A_TASK: [&str; 3] = ["instruction.md", "notes.txt", "solution/solve.sh"];
const IN_THE_CACHE: [&str; 3] = ["scratch/mine/data", "images/mine/data", "git/mine/data"];

struct World {
    project: Project,
    random: fastrand::Rng,
    /// What has happened, for a failure to show.
    story: Vec<String>,
    /// The words that the user has written and not taken back.
    written: BTreeSet<String>,
    /// Files that the user took out of a task, each with that task.
    deleted: BTreeMap<PathBuf, String>,
    held_out: BTreeSet<String>,
}

impl World {
    fn step(&mut self) {
        let folder = *self.random.choice(&FOLDERS).unwrap();
        let task = self.random.choice(names_in(&self.project.path(&format!("{folder}/tasks"))));
        let task = task.filter(|name| name != "notes.txt").unwrap_or("repo-1".into());
        let place = format!("{folder}/tasks/{task}");
        match self.random.usize(..16) {
            0 => self.command("run -c campaign.yaml"),
            1 => self.command("run -c campaign.yaml --update"),
            2 => self.command(&format!("dataset reject {task} --why no --in {folder}")),
            3..=6 => {
                let (seed, share, gone) =
                    (self.random.u8(..3), self.random.u8(1..50), self.random.u8(..8));
                let split = if self.random.bool() {
                    format!(" --split test={share}% --seed {seed}")
                } else {
                    String::new()
                };
                let exports = self.random.choice(["out", "more", "out more"]).unwrap();
                self.command(&format!(
                    "dataset build {exports} --out set --where pr!={gone}{split}"
                ));
            }
            7 => self.command("export out --out copy"),
            8 => self.command(&format!("export more --format swe-bench --out {folder}")),
            9 => self.command("cache prune --all"),
            10 | 11 => {
                let path = self.random.choice(IN_A_FOLDER).unwrap();
                self.write(&format!("{folder}/{path}"));
            }
            12 => {
                let path = self.random.choice(IN_THE_CACHE).unwrap();
                self.write(&format!("cache/{path}"));
            }
            13 if self.project.path(&place).exists() => {
                let path = self.random.choice(IN_A_TASK).unwrap();
                self.write(&format!("{place}/{path}"));
            }
            14 if self.project.path(&place).exists() => {
                let file = self.project.path(&format!("{place}/tests/test.sh"));
                self.story.push(format!("delete {}", file.display()));
                let _ = fs::remove_file(&file);
                self.deleted.insert(file, place);
            }
            _ => {
                self.story.push(format!("delete {place}"));
                let own = self.project.path(&place);
                self.written.retain(|words| files_holding(&own, words).is_empty());
                let _ = fs::remove_dir_all(own);
            }
        }
    }

    /// Adds to the file if it is there.
    fn write(&mut self, path: &str) {
        let words = format!("The user's words, number {}.", self.story.len());
        self.story.push(format!("write {path}"));
        let mut content = fs::read(self.project.path(path)).unwrap_or_default();
        content.extend(format!("\n{words}\n").bytes());
        write(&self.project, path, "");
        fs::write(self.project.path(path), content).unwrap();
        self.written.insert(words);
    }

    /// One in three is killed. A refusal is as good as a success, but a crash is not.
    fn command(&mut self, words: &str) {
        let mut command = self.project.command("producer", &Vec::from_iter(words.split(' ')));
        if words.starts_with("cache") {
            command.env("SLIPWAY_CACHE_DIR", self.project.path("cache"));
        }
        let life = Duration::from_millis(self.random.u64(20..400));
        if self.random.usize(..3) == 0 {
            self.story.push(format!("{words}, killed after {life:?}"));
            let _killed_when_dropped = self.project.spawn(&mut command, "killed");
            std::thread::sleep(life);
        } else {
            let Finished { code, stderr, .. } = Finished::of(&mut command);
            self.story.push(format!("{words}: {code:?} {stderr}"));
            assert!(matches!(code, Some(0..=2)), "{:#?}", self.story);
        }
    }

    fn check(&mut self) {
        let folders = FOLDERS.iter().chain(&["cache"]).map(|folder| self.project.path(folder));
        let mut found = BTreeSet::new();
        for file in folders.flat_map(|folder| files_holding(&folder, "The user's words")) {
            // What lies in a folder of drafts is about to be swept.
            if !file.to_string_lossy().contains("/.staging/") {
                found.extend(
                    String::from_utf8_lossy(&fs::read(file).unwrap()).lines().map(String::from),
                );
            }
        }
        assert!(
            self.written.is_subset(&found),
            "{:?} is lost: {:#?}",
            self.written.difference(&found),
            self.story
        );

        self.deleted.retain(|_, task| self.project.path(task).exists());
        assert!(
            !self.deleted.keys().any(|file| file.exists()),
            "a deleted file is back: {:#?}",
            self.story
        );

        for line in lines(&self.project, "set") {
            match line.split() {
                Some("test") => drop(self.held_out.insert(line.repo().into())),
                _ => assert!(
                    !self.held_out.contains(line.repo()),
                    "{} is in training: {:#?}",
                    line.repo(),
                    self.story
                ),
            }
        }
    }
}

#[test]
fn no_byte_of_the_user_s_is_lost_and_no_test_repository_enters_training() {
    // `SEEDS=0..50` tries more.
    let seeds = std::env::var("SEEDS").unwrap_or("0..2".into());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let project = Project::new();
        let repo = Repo::with_fixes(&project.path("repo"), 1);
        synthetic(&project, "more", 8);
        project.configure(json!({}));
        project.run();
        project
            .producer(&["dataset", "build", "more", "--out", "set", "--split", "test=0.3"])
            .expect(0);
        repo.add_fixes_numbered(2..=2);
        user::hand_over(&repo.0);
        let (written, deleted, held_out) = Default::default();
        let (random, story) = (fastrand::Rng::with_seed(seed), vec![format!("seed {seed}")]);
        let mut world = World { project, random, story, written, deleted, held_out };
        for _ in 0..STEPS {
            world.check();
            world.step();
        }
        world.check();
        assert!(world.written.len() > 3 && !world.held_out.is_empty(), "{:#?}", world.story);
    }
}
