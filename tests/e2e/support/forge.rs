//! What the forges' stand-ins share: answering requests, and serving a git repository.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use serde_json::Value;
use tiny_http::{Header, Request, Response};

pub type Reply = (u16, Vec<(String, String)>, Vec<u8>);

pub fn reply(status: u16, headers: &[(&str, &str)], body: Value) -> Reply {
    (
        status,
        headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        body.to_string().into(),
    )
}

pub fn answer_with(
    server: Arc<tiny_http::Server>,
    answer: impl Fn(&mut Request) -> Reply + Send + 'static,
) {
    std::thread::spawn(move || {
        for mut request in server.incoming_requests() {
            let (status, headers, body) = answer(&mut request);
            let headers =
                headers.iter().map(|(name, value)| Header::from_bytes(&**name, &**value).unwrap());
            let _ =
                request.respond(headers.fold(
                    Response::from_data(body).with_status_code(status),
                    Response::with_header,
                ));
        }
    });
}

pub fn header(request: &Request, name: &'static str) -> String {
    request
        .headers()
        .iter()
        .find(|header| header.field.equiv(name))
        .map(|header| header.value.to_string())
        .unwrap_or_default()
}

pub fn git(repository: &std::path::Path, request: &Request, path: &str, body: &[u8]) -> Reply {
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let mut backend = Command::new("git");
    backend.arg("http-backend").env("GIT_PROJECT_ROOT", repository).env("GIT_HTTP_EXPORT_ALL", "1");
    backend.envs([
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "safe.directory"),
        ("GIT_CONFIG_VALUE_0", "*"),
    ]);
    backend.envs([
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
        ("REQUEST_METHOD", request.method().as_str()),
    ]);
    backend
        .env("CONTENT_TYPE", header(request, "content-type"))
        .env("HTTP_CONTENT_ENCODING", header(request, "content-encoding"));
    let mut backend = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    backend.stdin.take().unwrap().write_all(body).unwrap();
    let output = backend.wait_with_output().unwrap().stdout;
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let headers =
        str::from_utf8(&output[..end]).unwrap().lines().filter_map(|line| line.split_once(": "));
    (
        200,
        headers.map(|(name, value)| (name.into(), value.into())).collect(),
        output[end + 4..].into(),
    )
}
