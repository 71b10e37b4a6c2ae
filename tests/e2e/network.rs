//! What a `local` build can reach, what it is told, and how a host that is down reads.
//!
//! Every server here is the test's own, and no name that ends in `.invalid` is ever looked up.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::json;
use slipway_recipes::outage::unreachable_host;
use slipway_recipes::plan::{Step, WORKSPACE};
use slipway_recipes::toolchain::Environment;
use slipway_recipes::tree::{File, FileTree};
use slipway_shared::data::{SandboxKind, Settings};
use slipway_worker::sandbox::{self, Build};

use crate::support::project::{Finished, Project};
use crate::support::repo::Repo;
use crate::support::user;

/// A web server, which as a proxy is also every host behind it.
struct Server {
    port: u16,
    /// The head of each request.
    asked: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn answering(answer: impl Fn(&str) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
        let server = Self { port: listener.local_addr().unwrap().port(), asked: Arc::default() };
        let asked = server.asked.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (answer, asked) = (answer.clone(), asked.clone());
                std::thread::spawn(move || {
                    let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
                    loop {
                        let head =
                            Vec::from_iter(lines.by_ref().take_while(|line| !line.is_empty()));
                        let head = head.join("\n");
                        asked.lock().unwrap().push(head.clone());
                        if !head.starts_with("CONNECT up.") {
                            return (&stream).write_all(&answer(&head));
                        }
                        (&stream).write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
                    }
                });
            }
        });
        server
    }

    fn asked(&self) -> String {
        self.asked.lock().unwrap().join("\n\n")
    }
}

fn response(status: u16, header: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let length = body.as_ref().len();
    let head = format!(
        "HTTP/1.1 {status} -\r\n{header}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n"
    );
    [head.as_bytes(), body.as_ref()].concat()
}

const TEXT: &str = "Content-Type: text/plain";

/// Runs `script` as a project's build would run, and gives all that it prints.
async fn in_build(language: &str, script: &str) -> String {
    let settings = Settings::load().unwrap();
    let image = match language {
        "rust" => "rust:1.95-slim".into(),
        "go" => "golang:1.26".into(),
        _ => sandbox::default_base_image(SandboxKind::Local, &settings).unwrap(),
    };
    let stored = json!({"language": language, "base_image": image, "layer": [], "install": ""});
    let files = FileTree::from_iter([("script", File::regular(script.to_owned()))]);
    let plan = serde_json::from_value::<Environment>(stored).unwrap().layer().then([
        Step::Copy { from: "source".into(), to: WORKSPACE.into(), files },
        Step::Run { command: "sh script 2>&1; echo ran; exit 1".into(), network: true },
    ]);
    let provider = sandbox::connect(SandboxKind::Local, &settings).unwrap();
    let Build::Failed(log) = provider.ensure_image(&plan).await.unwrap() else {
        panic!("it built")
    };
    log.rsplit_once("ran\n").unwrap_or_else(|| panic!("{log}")).0.into()
}

/// Runs the calling test twice more, and is false in the last run, which has these `variables`. The one
/// before fetches the toolchains, which the test's servers do not have.
async fn has_rerun_with(
    languages: &[&str],
    variables: impl FnOnce() -> Vec<(&'static str, String)>,
) -> bool {
    match std::env::var("STEP").as_deref() {
        Ok("test") => return false,
        Ok(_) => {
            for language in languages {
                in_build(language, "").await;
            }
        }
        Err(_) => {
            user::rerun_this_test(|command| {
                command.env("STEP", "prepare");
            });
            user::rerun_this_test(|command| {
                command
                    .env("STEP", "test")
                    .env_remove("NO_PROXY")
                    .env_remove("no_proxy")
                    .envs(variables());
            });
        }
    }
    true
}

fn wheel() -> Vec<u8> {
    let pack = r"import io, sys, zipfile
with zipfile.ZipFile(packed := io.BytesIO(), 'w') as z:
    z.writestr('own-1.dist-info/METADATA', 'Metadata-Version: 2.1\nName: own\nVersion: 1\n')
    z.writestr('own-1.dist-info/WHEEL', 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n')
    z.writestr('own-1.dist-info/RECORD', '')
sys.stdout.buffer.write(packed.getvalue())";
    Command::new("python3").args(["-c", pack]).output().unwrap().stdout
}

/// Wants a token in its path, its query and its login, and repeats them wherever it can.
fn private_index(elsewhere: String) -> Server {
    let wheel = wheel();
    Server::answering(move |head| {
        // The login is `me:SECRET@1`.
        let is_known = head.contains("Basic bWU6U0VDUkVUQDE=");
        let path = head.split(' ').nth(1).and_then(|path| path.strip_suffix("?key=SECRET2"));
        match path.filter(|_| is_known).unwrap_or("") {
            "/SECRET3/simple/own/" => {
                let page =
                    "<h1>/SECRET3/</h1><a href='/SECRET3/files/own-1-py3-none-any.whl'>own</a>";
                response(200, "Content-Type: text/html", page)
            }
            "/SECRET3/files/own-1-py3-none-any.whl" => {
                response(302, "Location: /SECRET3/store", "")
            }
            "/SECRET3/store" => response(200, "Content-Location: /SECRET3/store", &wheel),
            "/SECRET3/simple/moved/" => response(302, &elsewhere, ""),
            _ => response(404, TEXT, head),
        }
    })
}

#[tokio::test]
async fn a_build_reaches_the_user_s_index_and_proxy_but_no_secret_and_nothing_else_here() {
    let mut servers = None;
    let variables = || {
        let private = Server::answering(|_| response(200, TEXT, "private"));
        let elsewhere = format!("Location: http://127.0.0.1:{}/", private.port);
        let index = private_index(elsewhere.clone());
        let proxy = Server::answering(move |head| match head {
            _ if head.contains("/moved") => response(302, &elsewhere, ""),
            _ if head.contains("/broken") => response(500, TEXT, head),
            _ => response(200, TEXT, "public\n"),
        });
        let url =
            format!("http://me:SECRET%401@127.0.0.1:{}/SECRET3/simple?key=SECRET2", index.port);
        let through = format!("http://me:SECRET4@127.0.0.1:{}", proxy.port);
        let variables = vec![
            ("PORTS", format!("{} {} {}", private.port, index.port, proxy.port)),
            ("GOPROXY", url.clone()),
            ("PIP_INDEX_URL", url.clone()),
            ("UV_DEFAULT_INDEX", url),
            ("HTTP_PROXY", through.clone()),
            ("HTTPS_PROXY", through),
        ];
        servers = Some((private, proxy));
        variables
    };
    if has_rerun_with(&["python", "go"], variables).await {
        if let Some((private, proxy)) = servers {
            let asked = proxy.asked();
            assert_eq!(private.asked(), "");
            assert!(asked.contains("Basic bWU6U0VDUkVUNA==") && !asked.contains("127."), "{asked}");
        }
        return;
    }

    let name = format!("slipway-test-{}", fastrand::u64(..));
    let _socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let ports = std::env::var("PORTS").unwrap();
    let here = format!(
        r#"ask() {{ curl -s -o /dev/null -w '%{{http_connect}}/%{{http_code}}\n' "$@"; }}
        ask --noproxy '*' --abstract-unix-socket {name} --max-time 20 http://a.invalid; echo exit $?
        for port in {ports}; do
            ask --noproxy '*' http://127.0.0.1:$port
            for host in 127.0.0.1 localhost '[::ffff:127.0.0.1]'; do
                ask --noproxy other "http://$host:$port"; ask --noproxy other --proxytunnel "http://$host:$port"
            done
        done | sort -u
        ask --location --noproxy other http://up.invalid/moved; ask --location $PIP_INDEX_URL/moved/"#
    );
    let refused = "000/000\nexit 7\n000/000\n000/403\n403/000\n000/403\n000/403\n";
    assert_eq!(in_build("python", &here).await, refused);

    let outside = "curl -s http://up.invalid/; curl -s --proxytunnel http://up.invalid:443/";
    assert_eq!(in_build("python", outside).await, "public\npublic\n");

    let all = "uv pip install --python python3 --target installed own && ls installed
        curl -si $PIP_INDEX_URL/own/ $PIP_INDEX_URL/missing/ http://up.invalid/broken
        cat /proc/*/environ /proc/*/cmdline; grep -rs '' installed /opt/sandbox/.tmp*";
    let seen = in_build("python", all).await;
    assert!(seen.contains("own-1.dist-info\n") && seen.contains("UV_DEFAULT_INDEX="), "{seen}");
    assert!(!["SECRET", "Basic", "GOPROXY"].iter().any(|word| seen.contains(word)), "{seen}");
    let seen = in_build("go", "env").await;
    assert!(seen.contains("GOPROXY="), "{seen}");
    assert!(!["SECRET", "PIP_", "UV_", "CARGO_"].iter().any(|word| seen.contains(word)), "{seen}");
}

/// `{}` stands for a URL.
const FETCHES: [(&str, &str); 4] = [
    ("python", "uv pip install --python python3 --target . 'a @ git+{}@v1'"),
    ("python", "uv pip install --python python3 --target . 'a @ {}/a-1.tar.gz'"),
    (
        "rust",
        r#"mkdir -p src && touch src/lib.rs && printf 'package.name = "b"\ndependencies.a = { git = "{}", tag = "v1" }' >Cargo.toml && cargo fetch"#,
    ),
    (
        "go",
        "GOINSECURE=busy.*,gone.*,empty.* GOPROXY=direct TASK_GO_STATE=/tmp go mod download $(echo {} | cut -d/ -f3-)@v1.0.0",
    ),
];

#[tokio::test]
async fn each_tool_s_words_tell_a_host_that_is_down_from_a_repository_that_is_gone() {
    let variables = || {
        let proxy = Server::answering(|head| match head {
            _ if head.contains("busy.") => response(503, TEXT, ""),
            _ if head.contains("empty.") && head.contains("/info/refs") => {
                let refs = format!("{} refs/heads/main\0\n", "1".repeat(40));
                let refs =
                    format!("001e# service=git-upload-pack\n0000{:04x}{refs}0000", refs.len() + 4);
                response(200, "Content-Type: application/x-git-upload-pack-advertisement", refs)
            }
            _ => response(404, TEXT, ""),
        });
        vec![("HTTP_PROXY", format!("http://127.0.0.1:{}", proxy.port))]
    };
    if has_rerun_with(&["python", "rust", "go"], variables).await {
        return;
    }
    // Without the gateway, a build meets what it would in an image with no network.
    let direct = "unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY;";
    let cases = [
        ("", "https://down.invalid/a", true),
        (direct, "https://down.invalid/a", true),
        ("", "http://busy.invalid/a", true),
        ("", "http://gone.invalid/a", false),
        ("", "http://empty.invalid/a", false),
    ];
    for (language, fetch) in FETCHES {
        let run = |(before, url, _)| format!("({before} {}); echo @@\n", fetch.replace("{}", url));
        let script =
            "export UV_HTTP_RETRIES=0 CARGO_NET_RETRY=0\n".to_owned() + &cases.map(run).concat();
        let logs = in_build(language, &script).await;
        for ((_, url, is_down), log) in cases.iter().zip(logs.split("@@\n")) {
            assert!(log.contains(".invalid") || log.contains("v1"), "{url}: {log}");
            assert_eq!(unreachable_host(log).is_some(), *is_down, "{url}: {log}");
        }
    }
    let log = in_build("python", "git ls-remote git://down.invalid/a").await;
    assert!(unreachable_host(&log).is_some_and(|words| words.contains("502")), "{log}");
}

#[test]
fn a_dependency_s_host_that_is_down_is_a_failure_and_only_its_answer_a_skip() {
    let project = Project::new();
    let repo = Repo::calc(&project.path("repo"));
    repo.commit("Need a library", &[("requirements.txt", "six @ git+http://git.invalid/six")]);
    repo.add_fixes(1);
    project.options(json!({"repair_rounds": 0}));
    let run = |proxy: &str| {
        Finished::of(
            project.run_command().env("SLIPWAY_MAX_ATTEMPTS", "1").env("HTTP_PROXY", proxy),
        )
    };

    run("").expect(1);
    project.assert_outcomes(&[(1, "failed")]);
    assert!(project.read("out/failures.jsonl").contains("could not reach a host"));

    let host = Server::answering(|_| response(404, TEXT, ""));
    run(&format!("http://127.0.0.1:{}", host.port)).expect(0);
    project.assert_outcomes(&[(1, "bootstrap_failed")]);
}
