//! Who can pull what `images push` sends, and how each provider gets the user's login.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::images::registry;
use super::remote::one_task;
use crate::support::engine::engine;
use crate::support::project::{Finished, Project, files_holding};
use crate::support::providers::{BASE_IMAGE, Remote, docker, stand_in_script};
use crate::support::repo::Repo;
use crate::support::servers::Server;
use crate::support::{free_port, http, user};

const LOGIN: [&str; 2] = ["owner", "pass~~~word???"];

/// A registry that behaves like Docker Hub, and a user who has logged in to it and to another.
struct Hub {
    host: String,
    store: Server,
    _front: Server,
    config: tempfile::TempDir,
}

impl Hub {
    fn start() -> Self {
        let (store, port) = (registry(free_port()), free_port());
        let ports = [port, store.port].map(|port| port.to_string());
        let argv = [stand_in_script("registry_server.py"), ports.into()].concat();
        let _front = Server::launch(port, user::new_folder(), argv, |server| {
            http("GET", server.port, "/v2/").is_some()
        });
        let hub =
            Self { host: format!("127.0.0.1:{port}"), store, _front, config: user::new_folder() };
        let (helper, [name, secret]) = (hub.config.path().join("docker-credential-tests"), LOGIN);
        let login = json!({"Username": name, "Secret": secret});
        let script =
            format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {}' ] && echo '{login}'\n", hub.host);
        fs::write(&helper, script).unwrap();
        fs::set_permissions(helper, fs::Permissions::from_mode(0o755)).unwrap();
        hub
    }

    fn log_in<'a>(&self, command: &'a mut Command, has_helper: bool) -> &'a mut Command {
        let entry = |pair: &str| json!({"auth": BASE64_STANDARD.encode(pair)});
        let mut config = json!({"auths": {"other.example.invalid": entry("other:secret")}});
        match has_helper {
            true => config["credHelpers"] = json!({&self.host: "tests"}),
            false => config["auths"][&self.host] = entry(&LOGIN.join(":")),
        }
        let folder = self.config.path();
        fs::write(folder.join("config.json"), config.to_string()).unwrap();
        let path = format!("{}:/usr/local/bin:/usr/bin:/bin", folder.display());
        command.env("DOCKER_CONFIG", folder).env("PATH", path)
    }

    fn tags(&self, repository: &str) -> Vec<String> {
        let listed =
            http("GET", self.store.port, &format!("/v2/{repository}/tags/list")).unwrap().1;
        serde_json::from_value(serde_json::from_str::<Value>(&listed).unwrap()["tags"].take())
            .unwrap()
    }

    /// Checks that the provider has this registry's login and no other, and that Slipway kept it nowhere.
    fn assert_only_the_provider_has_it(&self, remote: &Remote, project: &Project, ran: &Finished) {
        if remote.name != "docker" {
            assert_eq!(remote.state()["logins"], json!({&self.host: LOGIN}));
        }
        assert!(!ran.stdout.contains(LOGIN[1]) && !ran.stderr.contains(LOGIN[1]));
        assert!(files_holding(&project.path(""), LOGIN[1]).is_empty());
    }
}

fn producer(project: &Project, remote: &Remote, words: &str) -> Command {
    let mut command = project.command("producer", &Vec::from_iter(words.split(' ')));
    remote.equip(&mut command).env("SLIPWAY_CACHE_DIR", project.path("cache"));
    command
}

#[test]
fn tasks_go_only_to_private_repositories_and_every_provider_pulls_them_from_there() {
    let (hub, project, on_engine) = (Hub::start(), one_task(), Remote::start("docker"));
    let push = |owner: &str| {
        let words = format!("images push out --registry {}/{owner} --out pinned", hub.host);
        Finished::of(hub.log_in(&mut producer(&project, &on_engine, &words), false))
    };
    for (owner, public) in [("open", 2), ("half", 1)] {
        let refusal = push(owner).expect(2).stderr;
        assert_eq!(refusal.matches("anyone can pull from").count(), public, "{refusal}");
        assert!(refusal.contains("--public") && !project.path("pinned/tasks").exists());
        for role in ["environment", "verifier"] {
            let tags = hub.tags(&format!("{owner}/slipway-{role}"));
            assert!(tags.iter().all(|tag| tag.starts_with("empty-")), "{tags:?}");
        }
    }
    push("team").expect(0);

    for (name, has_helper) in [("docker", true), ("modal", false), ("daytona", true)] {
        let remote = Remote::start(name);
        let mut check = producer(&project, &remote, "verify pinned");
        // Prebuilt images need no build context.
        check.env("SLIPWAY_DAYTONA_REGION", "bare");
        let Finished { stdout, stderr, .. } = Finished::of(&mut check).expect(1);
        assert!(format!("{stdout}{stderr}").contains("`docker login`"), "{name}: {stdout}{stderr}");
        let checked = Finished::of(hub.log_in(&mut check, has_helper)).expect(0);
        hub.assert_only_the_provider_has_it(&remote, &project, &checked);
        if name == "daytona" {
            let images = remote.state()["images"].as_array().unwrap().clone();
            let expires =
                |image: &Value| image["name"].is_null() && image["idle_expiry_seconds"].is_u64();
            assert!(images.len() >= 2 && images.iter().all(expires), "{images:?}");
        }
    }
}

#[test]
fn a_base_image_gets_a_login_only_if_it_is_private() {
    let (hub, project) = (Hub::start(), Project::new());
    Repo::calc(&project.path("repo"));
    let [public, private] = ["open", "team"].map(|owner| format!("{}/{owner}/base", hub.host));
    for image in [&public, &private] {
        docker(&["tag", BASE_IMAGE, image]);
        Finished::of(hub.log_in(&mut engine().command("docker"), false).args(["push", image]))
            .expect(0);
        docker(&["rmi", image]);
    }
    let doctor = |remote: &Remote, image: &str| {
        project.options(json!({"base_image": image}));
        Finished::of(hub.log_in(&mut producer(&project, remote, "doctor -c campaign.yaml"), false))
    };
    for name in ["docker", "modal", "daytona"] {
        let remote = Remote::start(name);
        if name != "docker" {
            doctor(&remote, &public).expect(0);
            assert_eq!(remote.state()["logins"], json!({}));
        }
        hub.assert_only_the_provider_has_it(
            &remote,
            &project,
            &doctor(&remote, &private).expect(0),
        );
    }

    let daytona = Remote::start("daytona");
    for host in ["other.example.invalid", &hub.host] {
        daytona.order(&format!("registry/{host}"));
    }
    doctor(&daytona, &private).expect(1);
    assert_eq!(daytona.state()["logins"][&hub.host], json!(["colleague", "stale"]));
    docker(&["rmi", &public, &private]);
}
