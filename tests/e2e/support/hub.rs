//! A loopback stand-in for the Hugging Face Hub, written from the requests in `huggingface_hub`.
//! It asks for every file inside its commit, and so speaks neither LFS nor Xet.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use slipway_recipes::digest::Digest;
use tiny_http::Request;

use super::forge::{Reply, answer_with, header, reply};

pub const TOKEN: &str = "hf_planted0123456789";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

#[derive(Clone, Default)]
pub struct Dataset {
    pub is_private: bool,
    pub files: BTreeMap<String, Vec<u8>>,
}

pub struct Hub {
    server: Arc<tiny_http::Server>,
    pub datasets: Arc<Mutex<BTreeMap<String, Dataset>>>,
}

impl Hub {
    pub fn serve() -> Self {
        let hub = Self {
            server: Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap()),
            datasets: Arc::default(),
        };
        let (url, datasets) = (hub.url(), hub.datasets.clone());
        answer_with(hub.server.clone(), move |request| {
            answer(&url, &mut datasets.lock().unwrap(), request)
        });
        hub
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(server: &str, datasets: &mut BTreeMap<String, Dataset>, request: &mut Request) -> Reply {
    let (url, mut body) = (request.url().to_owned(), Vec::new());
    request.as_reader().read_to_end(&mut body).unwrap();
    if header(request, "authorization") != format!("Bearer {TOKEN}") {
        return reply(401, &[], json!({"error": "Invalid credentials in Authorization header"}));
    }
    let lines: Vec<Value> =
        serde_json::Deserializer::from_slice(&body).into_iter().flatten().collect();
    let parts = Vec::from_iter(url.split('?').next().unwrap().split('/').skip(1));
    let ok = |body| reply(200, &[], body);
    let (name, action) = match parts[..] {
        ["api", "validate-yaml"] => return ok(json!({"errors": [], "warnings": []})),
        ["api", "repos", "create"] => {
            let asked = &lines[0];
            assert_eq!(asked["type"], "dataset");
            let name = format!(
                "{}/{}",
                asked["organization"].as_str().unwrap(),
                asked["name"].as_str().unwrap()
            );
            let status = if datasets.contains_key(&name) { 409 } else { 200 };
            let is_private = asked["private"] == true || asked["visibility"] == "private";
            datasets.entry(name.clone()).or_insert(Dataset { is_private, ..Dataset::default() });
            return reply(status, &[], json!({"url": format!("{server}/datasets/{name}")}));
        }
        ["datasets", owner, name, "resolve", _, ref path @ ..] => {
            let content = datasets[&format!("{owner}/{name}")].files[&path.join("/")].clone();
            let headers = [
                ("x-repo-commit", COMMIT.into()),
                ("etag", Digest::of(&content).to_string()),
                ("x-linked-size", content.len().to_string()),
            ];
            return (200, headers.map(|(name, value)| (name.into(), value)).into(), content);
        }
        ["api", "datasets", owner, name, ref rest @ ..] => {
            (format!("{owner}/{name}"), rest.first())
        }
        _ => return reply(404, &[], json!({})),
    };
    let Some(dataset) = datasets.get_mut(&name) else {
        return reply(404, &[("x-error-code", "RepoNotFound")], json!({}));
    };
    match action.copied() {
        None | Some("revision") => {
            let files = Vec::from_iter(dataset.files.keys().map(|path| json!({"rfilename": path})));
            ok(json!({"id": name, "private": dataset.is_private, "sha": COMMIT, "siblings": files}))
        }
        Some("tree") => {
            let listed = |(path, content): (_, &Vec<u8>)| json!({"type": "file", "path": path, "size": content.len(), "oid": COMMIT});
            ok(dataset.files.iter().map(listed).collect())
        }
        Some("preupload") => {
            let mode = |file: &Value| json!({"path": file["path"], "uploadMode": "regular", "shouldIgnore": false});
            ok(
                json!({"files": Vec::from_iter(lines[0]["files"].as_array().unwrap().iter().map(mode))}),
            )
        }
        Some("commit") => {
            for line in lines.iter().filter(|line| line["key"] != "header") {
                let text = |key: &str| line["value"][key].as_str().unwrap().to_owned();
                match line["key"].as_str().unwrap() {
                    "file" => dataset
                        .files
                        .insert(text("path"), BASE64_STANDARD.decode(text("content")).unwrap()),
                    "deletedFile" => dataset.files.remove(&text("path")),
                    other => panic!("a commit holds a {other}"),
                };
            }
            ok(
                json!({"commitUrl": format!("{server}/datasets/{name}/commit/{COMMIT}"), "commitOid": COMMIT}),
            )
        }
        Some(_) => reply(404, &[], json!({})),
    }
}
