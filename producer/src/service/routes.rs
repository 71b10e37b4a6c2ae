//! Each path, and what it asks of the desk.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use slipway_recipes::digest::Digest;
use slipway_recipes::plan::WORKSPACE;
use slipway_recipes::text::decode;
use slipway_shared::metrics::rollouts as metrics;
use slipway_shared::support::archive;
use slipway_worker::rollouts::{Answer, Desk, MAX_TRANSFER_BYTES, Refusal, Submission};
use slipway_worker::sandbox::Exit;

use super::access;
use super::errors::Failure;
use crate::ui::extended;

const TAR: &str = "application/x-tar";
const UPLOAD_TIME: Duration = Duration::from_secs(300);
const DEFAULT_AGENT: &str = "serve";
const MAX_AGENT_BYTES: usize = 200;

type Reply<T> = Result<T, Failure>;
type Shared = State<Arc<Desk>>;
type Parameters<T> = Result<Query<T>, QueryRejection>;

pub fn router(desk: Arc<Desk>, token: Option<String>) -> Router {
    let description =
        include_str!("openapi.json").replacen("VERSION", env!("CARGO_PKG_VERSION"), 1);
    let see_description = |status, word| async move {
        Failure::new(status, word, "/openapi.json lists the paths and their methods")
    };
    Router::new()
        .route("/tasks", get(list_tasks))
        .route("/tasks/{task}", get(show_task))
        .route("/tasks/{task}/grade", post(grade))
        .route("/rollouts", post(open))
        .route("/rollouts/{id}", get(touch).delete(close))
        .route("/rollouts/{id}/exec", post(exec))
        .route("/rollouts/{id}/file", get(read_file).put(write_file))
        .route("/rollouts/{id}/archive", get(pack).put(unpack))
        .route("/rollouts/{id}/submit", post(submit))
        .route_layer(middleware::from_fn_with_state(token.map(Digest::of), access::guard))
        .route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], description)))
        .route(
            "/metrics",
            get(async || {
                ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics::text())
            }),
        )
        .route("/healthz", get("ok\n"))
        .route(
            "/readyz",
            get(async |State(desk): Shared| {
                if desk.is_stopping() { Err(Failure::from(Refusal::Stopping)) } else { Ok("ok\n") }
            }),
        )
        .fallback(move || see_description(StatusCode::NOT_FOUND, "unknown_path"))
        .method_not_allowed_fallback(move || {
            see_description(StatusCode::METHOD_NOT_ALLOWED, "unknown_path")
        })
        .with_state(desk)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    split: Option<String>,
}

async fn list_tasks(State(desk): Shared, choice: Parameters<Choice>) -> Reply<Json<Value>> {
    let (Query(Choice { split }), catalogue) = (choice?, desk.catalogue());
    let tasks =
        catalogue.tasks.keys().flat_map(|name| catalogue.find(name)).map(|listed| &listed.summary);
    let tasks = Vec::from_iter(
        tasks.filter(|task| split.as_ref().is_none_or(|split| task["split"] == **split)),
    );
    match split {
        Some(split) if tasks.is_empty() => {
            Err(Refusal::BadRequest(format!("no task is in the split {split}")).into())
        }
        _ => Ok(Json(json!({"tasks": tasks}))),
    }
}

async fn show_task(State(desk): Shared, Path(task): Path<String>) -> Reply<Json<Value>> {
    let listed = desk.catalogue().find(&task)?;
    let text = tokio::fs::read(listed.folder.join("instruction.md")).await;
    let text =
        text.map_err(|error| Refusal::BadTask(format!("cannot read instruction.md: {error}")))?;
    Ok(Json(extended(
        listed.summary.clone(),
        json!({"instruction": String::from_utf8_lossy(&text)}),
    )))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Opening {
    task: String,
    agent: Option<String>,
}

async fn open(State(desk): Shared, body: Body) -> Reply<impl IntoResponse> {
    let Opening { task, agent } = parse(&read(body).await?)?;
    let (id, instruction) = desk.open(&task, &named(agent)?).await?;
    let idle_sec = desk.limits.idle.as_secs();
    Ok((
        StatusCode::CREATED,
        Json(
            json!({"id": id, "task": task, "instruction": instruction, "workspace": WORKSPACE, "idle_sec": idle_sec}),
        ),
    ))
}

async fn touch(State(desk): Shared, Path(id): Path<String>) -> Reply<Json<Value>> {
    Ok(Json(json!({"id": id, "task": desk.touch(&id)?})))
}

async fn close(State(desk): Shared, Path(id): Path<String>) -> Reply<StatusCode> {
    Ok(desk.close(&id).map(|()| StatusCode::NO_CONTENT)?)
}

async fn exec(State(desk): Shared, Path(id): Path<String>, body: Body) -> Reply<Json<Value>> {
    let ran =
        desk.work(&id, async |workspace| workspace.run(parse(&read(body).await?)?).await).await?;
    // The statuses are those of `timeout`, and of a process that was killed.
    let (exit_code, ending) = match ran.exit {
        Exit::Code(code) => (code, "finished"),
        Exit::TimedOut => (124, "timed_out"),
        Exit::OutOfMemory => (137, "out_of_memory"),
        Exit::TooManyProcesses => (137, "too_many_processes"),
    };
    let [stdout, stderr] = [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    Ok(Json(json!({"exit_code": exit_code, "ending": ending, "stdout": stdout, "stderr": stderr})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Place {
    path: String,
}

async fn read_file(
    State(desk): Shared,
    Path(id): Path<String>,
    place: Parameters<Place>,
) -> Reply<Vec<u8>> {
    let Query(Place { path }) = place?;
    Ok(desk.work(&id, async |workspace| workspace.read_file(&path).await).await?)
}

async fn write_file(
    State(desk): Shared,
    Path(id): Path<String>,
    place: Parameters<Place>,
    body: Body,
) -> Reply<StatusCode> {
    let Query(Place { path }) = place?;
    desk.work(&id, async |workspace| workspace.write_file(&path, read(body).await?).await).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn pack(
    State(desk): Shared,
    Path(id): Path<String>,
    place: Parameters<Place>,
) -> Reply<impl IntoResponse> {
    let Query(Place { path }) = place?;
    Ok((
        [(CONTENT_TYPE, TAR)],
        desk.work(&id, async |workspace| workspace.pack(&path).await).await?,
    ))
}

async fn unpack(
    State(desk): Shared,
    Path(id): Path<String>,
    place: Parameters<Place>,
    body: Body,
) -> Reply<StatusCode> {
    let Query(Place { path }) = place?;
    desk.work(&id, async |workspace| workspace.unpack(&path, read(body).await?).await).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn submit(State(desk): Shared, Path(id): Path<String>) -> Reply<Json<Value>> {
    Ok(Json(Value::clone(&*desk.submit(&id).await?)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Author {
    agent: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Patch {
    patch: String,
}

async fn grade(
    State(desk): Shared,
    Path(task): Path<String>,
    author: Parameters<Author>,
    headers: HeaderMap,
    body: Body,
) -> Reply<Json<Value>> {
    let is = |kind: &str| {
        headers.get(CONTENT_TYPE).is_some_and(|given| given.as_bytes().starts_with(kind.as_bytes()))
    };
    let submission = async {
        let bytes = read(body).await?;
        if is(TAR) {
            let files = Some(bytes)
                .filter(|bytes| !bytes.is_empty())
                .and_then(|bytes| archive::unpack(&bytes).ok());
            let files =
                files.ok_or_else(|| Refusal::BadRequest("the body is no tar archive".into()));
            files.map(Submission::Files)
        // No diff begins so, and JSON that lacks its header must not score as a patch that does not apply.
        } else if is("application/json") || bytes.trim_ascii_start().starts_with(b"{") {
            parse(&bytes).map(|Patch { patch }| Submission::Patch(patch.into()))
        } else {
            Ok(Submission::Patch(bytes))
        }
    };
    Ok(Json(desk.grade(&task, &named(author?.0.agent)?, submission).await?))
}

fn named(agent: Option<String>) -> Answer<String> {
    let agent = agent.unwrap_or(DEFAULT_AGENT.into());
    match agent.len() {
        1..=MAX_AGENT_BYTES => Ok(agent),
        _ => Err(Refusal::BadRequest(format!("agent must have from 1 to {MAX_AGENT_BYTES} bytes"))),
    }
}

async fn read(body: Body) -> Answer<Vec<u8>> {
    let too_large =
        || Refusal::TooLarge(format!("a request may hold {} MB at most", MAX_TRANSFER_BYTES >> 20));
    if axum::body::HttpBody::size_hint(&body).lower() > MAX_TRANSFER_BYTES as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(UPLOAD_TIME, axum::body::to_bytes(body, MAX_TRANSFER_BYTES)).await {
        Ok(Ok(bytes)) => Ok(bytes.into()),
        Ok(Err(error)) => Err(Refusal::BadRequest(format!("cannot read the request: {error}"))),
        Err(_) => Err(Refusal::BadRequest("the request took too long to arrive".into())),
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Answer<T> {
    serde_json::from_str(&decode(bytes))
        .map_err(|error| Refusal::BadRequest(format!("the request's JSON: {error}")))
}
