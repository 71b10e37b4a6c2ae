//! `producer serve`: rollouts over HTTP, until it is told to stop.

use std::time::Duration;

use serde_json::json;
use slipway_shared::data::{Settings, variable};
use slipway_worker::queue::service::interruption;

use crate::catalogue;
use crate::cli::ServeArguments;
use crate::exit::Exit;
use crate::service::{Options, Service, TOKEN_VARIABLE};
use crate::ui::Style;

pub async fn run(
    arguments: ServeArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let (tasks, told_to_stop) = (&arguments.tasks, interruption()?);
    let catalogue = catalogue::read(&tasks.folder, tasks.split.as_deref()).await?;
    let options = Options {
        address: &arguments.addr,
        token: variable(TOKEN_VARIABLE),
        sandbox: tasks.on.sandbox,
        limits: arguments.limits(),
    };
    let service = Service::start(catalogue, options, &settings).await?;
    let (url, count) =
        (format!("http://{}", service.address), service.desk.catalogue().tasks.len());
    style.emit(
        format!("Serving {count} tasks at {url}, described at {url}/openapi.json"),
        json!({"event": "serving", "url": url, "tasks": count}),
    );
    told_to_stop.await;
    service.stop(Duration::from_secs(arguments.grace_sec)).await;
    Ok(Exit::Success)
}
