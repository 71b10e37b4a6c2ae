//! Broken services. However they break, a campaign ends as if they never had, once they are mended.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use slipway_recipes::digest::Digest;
use slipway_recipes::runtime::INSTALLER_PIN;
use slipway_recipes::toolchain::Environment;

use slipway_recipes::outage::Probe;
use slipway_recipes::plan::{BuildPlan, Step};
use slipway_shared::data::{SandboxKind, Settings};
use slipway_shared::support::disk::read_tree;
use slipway_worker::sandbox::{self, Build};

use crate::support::fleet::{Fleet, project};
use crate::support::model::{self, Model};
use crate::support::project::{Finished, Project};
use crate::support::user;

/// A package index that gives one answer to every request.
struct BrokenIndex(Arc<tiny_http::Server>);

impl BrokenIndex {
    fn answering(status: u16, kind: &'static str, body: &'static str) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let index = Self(server.clone());
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let kind = tiny_http::Header::from_bytes("content-type", kind).unwrap();
                let page = tiny_http::Response::from_string(body).with_header(kind);
                let _ = request.respond(page.with_status_code(status));
            }
        });
        index
    }

    fn in_maintenance() -> Self {
        Self::answering(200, "text/html", "<html><body>Down for maintenance</body></html>")
    }

    /// The run gets a cache that holds uv and nothing else, so that it needs the index.
    fn run(&self, project: &Project) -> Command {
        let (cache, uv) =
            (project.path("bare-cache"), format!("layers/{}", Digest::of(INSTALLER_PIN)));
        if !cache.exists() {
            fs::create_dir_all(cache.join("layers")).unwrap();
            symlink(user::shared_cache().join(&uv), cache.join(&uv)).unwrap();
            user::hand_over(&cache);
        }
        let mut run = project.run_command();
        run.env("SLIPWAY_CACHE_DIR", cache);
        run.env("UV_DEFAULT_INDEX", format!("http://{}/simple", self.0.server_addr()));
        run
    }
}

impl Drop for BrokenIndex {
    fn drop(&mut self) {
        self.0.unblock();
    }
}

/// A run whose sandbox passes the check at the start, and from then on does `instead`.
fn run_with_broken_sandbox(project: &Project, instead: &str) -> Command {
    let script = format!(
        "#!/bin/sh\nfor last; do :; done\n[ -n \"$last\" ] || exec /usr/bin/bwrap \"$@\"\n{instead}\n"
    );
    fs::write(project.path("bwrap"), script).unwrap();
    fs::set_permissions(project.path("bwrap"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut run = project.run_command();
    run.env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", project.path("").display()));
    run
}

type Answer = Arc<Mutex<(u16, Value)>>;

fn changeable_model() -> (Model, Answer) {
    let answer = Arc::new(Mutex::new(model::good_answer()));
    let current = answer.clone();
    (Model::scripted(move |_| current.lock().unwrap().clone()), answer)
}

#[test]
fn after_any_outage_the_export_is_that_of_a_calm_run() {
    let (model, answer) = changeable_model();
    let [calm, rough] = [(); 2].map(|()| project(1, &model));
    calm.run();
    let fails_at = |stage: &str, words: &str, mut run: Command| {
        Finished::of(run.env("SLIPWAY_MAX_ATTEMPTS", "1")).expect(1);
        rough.assert_outcomes(&[(1, "failed")]);
        let failure = &rough.list("failures")[0];
        assert!(failure["stage"] == stage && failure.to_string().contains(words), "{failure}");
    };

    for index in [
        BrokenIndex::in_maintenance(),
        BrokenIndex::answering(404, "text/plain", "No such page"),
        BrokenIndex::answering(403, "text/plain", "Blocked"),
        BrokenIndex::answering(200, "application/vnd.pypi.simple.v1+json", "{\"files\": ["),
    ] {
        fails_at("bootstrap", "check the package index", index.run(&rough));
    }
    let no_namespaces = "echo 'bwrap: no namespaces are left' >&2; exit 1";
    fails_at("bootstrap", "no namespaces", run_with_broken_sandbox(&rough, no_namespaces));
    fails_at("bootstrap", "killed from outside", run_with_broken_sandbox(&rough, "kill -9 $$"));

    for broken in [model::completion("", "error"), (200, json!("Back soon")), (500, json!({}))] {
        *answer.lock().unwrap() = broken;
        fails_at("author", "answered", rough.run_command());
    }
    for (status, error, advice) in [
        (401, "invalid_api_key", "check OPENAI_API_KEY"),
        (402, "no credit", "credit and quota"),
        (429, "insufficient_quota", "credit and quota"),
    ] {
        *answer.lock().unwrap() = (status, json!({"error": {"code": error}}));
        let calls = model.requests().len();
        let run = Finished::of(&mut rough.run_command()).expect(1);
        assert_eq!((run.stdout.matches(advice).count(), model.requests().len()), (1, calls + 1));
        rough.assert_outcomes(&[]);
        let status = rough.producer(&["status"]).expect(0).stdout;
        assert!(status.contains("is paused") && status.contains(advice), "{status}");
    }

    // A worker that lacks the layer builds it again, in a later stage.
    *answer.lock().unwrap() = model::good_answer();
    fails_at("verify", "check the package index", BrokenIndex::in_maintenance().run(&rough));

    rough.run();
    rough.assert_outcomes(&[(1, "exported")]);
    assert!(read_tree(&rough.path("out")).unwrap() == read_tree(&calm.path("out")).unwrap());
}

#[test]
fn a_refused_key_pauses_a_fleet_s_campaign_until_it_is_resumed() {
    let (model, answer) = changeable_model();
    *answer.lock().unwrap() = (401, json!({}));
    let fleet = Fleet::new(project(1, &model));
    let _staff = fleet.staff();
    let waited = fleet.producer(&["enqueue", "-c", "campaign.yaml", "--wait"]).expect(1).stdout;
    assert_eq!(waited.matches("check OPENAI_API_KEY").count(), 1, "{waited}");

    *answer.lock().unwrap() = model::good_answer();
    assert_eq!(fleet.ask("resume")["state"], "running");
    fleet.assert_all_exported(1);
}

/// A probe that could not pass would turn every project that does not build into a failure.
async fn assert_passes_its_probe(kind: SandboxKind, plan: &BuildPlan) {
    let provider = sandbox::connect(kind, &Settings::load().unwrap()).unwrap();
    let probe = Probe::of(plan, provider.builds_dockerfiles(), fastrand::u64(..));
    let Build::Failed(log) = provider.ensure_image(&probe.plan).await.unwrap() else {
        panic!("a probe must leave no image");
    };
    assert!(probe.passed(&log), "{log}");
}

fn base(language: &str, image: &str) -> BuildPlan {
    let stored = json!({"language": language, "base_image": image, "layer": [], "install": ""});
    serde_json::from_value::<Environment>(stored).unwrap().layer()
}

/// Serves the one module that the probe asks for, by the GOPROXY protocol. Gives its URL.
fn go_proxy() -> String {
    let pack = "import io, sys, zipfile
with zipfile.ZipFile(packed := io.BytesIO(), 'w') as z: z.writestr('golang.org/x/sync@v0.1.0/a.go', '')
sys.stdout.buffer.write(packed.getvalue())";
    let zip = Command::new("python3").args(["-c", pack]).output().unwrap().stdout;
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr());
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let body: &[u8] = match request.url().strip_prefix("/golang.org/x/sync/@v/v0.1.0") {
                Some(".info") => br#"{"Version": "v0.1.0"}"#,
                Some(".mod") => b"module golang.org/x/sync\n",
                Some(".zip") => &zip,
                _ => b"",
            };
            let status = if body.is_empty() { 404 } else { 200 };
            let _ = request.respond(tiny_http::Response::from_data(body).with_status_code(status));
        }
    });
    url
}

#[tokio::test]
async fn crates_and_go_modules_pass_their_probes() {
    // The sandbox takes its proxy from the environment.
    if std::env::var_os("HAS_OWN_GO_PROXY").is_none() {
        return user::rerun_this_test(|command| {
            command.env("GOPROXY", go_proxy()).env("HAS_OWN_GO_PROXY", "1");
        });
    }
    for plan in [base("rust", "rust:1.95-slim"), base("go", "golang:1.26")] {
        assert_passes_its_probe(SandboxKind::Local, &plan).await;
    }
}

mod needs_docker {
    use super::*;
    use crate::support::providers::{BASE_IMAGE, Remote};

    #[tokio::test]
    async fn apt_and_the_python_index_pass_their_probes() {
        // The sandbox finds its engine by the environment.
        if std::env::var("SLIPWAY_SANDBOX").as_deref() != Ok("docker") {
            return user::rerun_this_test(|command| {
                Remote::start("docker").equip(command);
            });
        }
        let apt = Step::Run { command: "apt-get install -y jq".into(), network: true };
        let plan = base("python", BASE_IMAGE).then([apt]);
        assert_passes_its_probe(SandboxKind::Docker, &plan).await;
    }
}
