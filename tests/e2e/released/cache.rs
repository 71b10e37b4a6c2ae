//! A cache with all that needs no Docker engine: mirrors, both forges' answers, objects and a layer.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::sample::{Sample, assert_holds};
use crate::support::github::{self, GitHub};
use crate::support::gitlab::{self, GitLab};
use crate::support::project::{Finished, Project, names_in};
use crate::support::user;

pub const ARCHIVE: &str = "cache.tar.zst";
/// An entry is named for its repository's URL, so these too are names that the tests lead elsewhere.
const GITHUB: &str = "https://hub.example.invalid";
const GITLAB: &str = "http://lab.example.invalid";
/// The issue that each pull request closes. Only a forge can have told of it.
pub const ISSUE: &str = "Three doubled is five";

/// Both stand-ins serve a `team/calc`, so GitHub's goes by its old name.
pub fn urls() -> [String; 2] {
    [format!("{GITHUB}/team/old"), format!("{GITLAB}/{}", gitlab::PROJECT)]
}

/// The two forges, with their repositories in the folders `hub` and `lab`.
pub struct Forges(GitHub, GitLab);

impl Forges {
    pub fn serve(project: &Project, hub: github::State, lab: gitlab::State) -> Self {
        let folders = ["hub", "lab"].map(|name| project.path(name));
        let rewrites = folders.iter().zip(urls());
        let rewrites = rewrites
            .map(|(folder, url)| format!("[url \"{}\"]\ninsteadOf = {url}\n", folder.display()));
        fs::write(project.path(".gitconfig"), rewrites.collect::<String>()).unwrap();
        let [hub_folder, lab_folder] = folders;
        Self(GitHub::serve(hub_folder, hub), GitLab::serve(lab_folder, lab))
    }

    /// Runs the campaign, with the cache in the folder `cache`.
    pub fn run(&self, project: &Project) {
        let mut run = project.run_command();
        run.env("SLIPWAY_CACHE_DIR", project.path("cache")).envs([
            ("SLIPWAY_GITHUB_URL", GITHUB),
            ("SLIPWAY_GITHUB_API_URL", &format!("{}/api/v3", self.0.url())),
            ("GH_ENTERPRISE_TOKEN", github::TOKEN),
            ("SLIPWAY_GITLAB_URL", GITLAB),
            ("GITLAB_TOKEN", gitlab::TOKEN),
            ("HTTP_PROXY", &proxy_to(self.1.url())),
            ("NO_PROXY", "127.0.0.1"),
        ]);
        Finished::of(&mut run).expect(0);
        project.assert_outcomes(&[(1, "exported"), (2, "exported")]);
        for task in project.task_names() {
            let instruction = project.read(&format!("out/tasks/{task}/instruction.md"));
            assert!(instruction.contains(ISSUE), "{instruction}");
        }
    }
}

/// Hands what is asked of [`GITLAB`] to `server`. GitLab has no setting for its API's address.
fn proxy_to(server: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\r\n");
            let mut server = TcpStream::connect(server.trim_start_matches("http://")).unwrap();
            let head = head.replacen(GITLAB, "", 1).replacen("HTTP/1.1", "HTTP/1.0", 1);
            write!(server, "{head}\r\n\r\n").unwrap();
            std::io::copy(&mut server, &mut client).unwrap();
        }
    });
    url
}

/// How many entries there are of each kind, after `producer cache` with these arguments.
fn entries(project: &Project, arguments: &[&str]) -> Value {
    let mut cache = project.command("producer", &["cache"]);
    cache.args(arguments).arg("--json").env("SLIPWAY_CACHE_DIR", project.path("cache"));
    let shown = Finished::of(&mut cache).expect(0).last_event();
    let count = |kind: &Value| {
        assert_eq!(kind["bytes"] == 0, kind["entries"] == 0, "{kind}");
        (kind["kind"].as_str().unwrap().into(), kind["entries"].clone())
    };
    Value::Object(shown["kinds"].as_array().unwrap().iter().map(count).collect())
}

#[test]
fn it_is_listed_and_pruned_to_nothing() {
    let project = Sample::of("9ec5e8f", ARCHIVE).project;
    let all = json!({"layer": 1, "mirror": 2, "answers": 2, "objects": 1});
    assert_holds(&entries(&project, &[]), &all);
    assert_holds(&entries(&project, &["prune"]), &all);
    entries(&project, &["prune", "--all"]);
    let left = walkdir::WalkDir::new(project.path("cache")).min_depth(2).into_iter().flatten();
    assert_eq!(Vec::from_iter(left.map(|file| file.path().display().to_string())), [""; 0]);
}

#[test]
fn a_run_uses_its_entries_and_asks_no_forge() {
    let project = Sample::of("9ec5e8f", ARCHIVE).project;
    // A layer serves only the host that built it.
    fs::remove_dir_all(project.path("cache/layers")).unwrap();
    std::os::unix::fs::symlink(user::shared_cache().join("layers"), project.path("cache/layers"))
        .unwrap();
    let names = || {
        ["git", "github", "gitlab", "objects"]
            .map(|kind| names_in(&project.path("cache").join(kind)))
    };
    let released = names();
    assert!(released.iter().all(|kind| !kind.is_empty()), "{released:?}");

    let forges = Forges::serve(&project, Default::default(), Default::default());
    forges.run(&project);
    assert_eq!((forges.0.take_requests(), forges.1.state.lock().unwrap().api_requests), (0, 0));
    assert_eq!(names(), released);
}
