//! `producer cache`: what this machine keeps between campaigns.

use std::time::Duration;

use serde_json::json;
use slipway_shared::data::Settings;
use slipway_worker::cache::{self, Entry, Kind, Limit};

use crate::cli::{CacheArguments, CacheCommand};
use crate::exit::Exit;
use crate::ui::Style;

const KINDS: [(Kind, &str); 5] = [
    (Kind::Layer, "layers and toolchains"),
    (Kind::Image, "Docker images"),
    (Kind::Mirror, "git mirrors"),
    (Kind::Answers, "forges' answers"),
    (Kind::Objects, "compiled objects"),
];

pub async fn run(
    arguments: CacheArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let Some(CacheCommand::Prune { max_gb, older_than, all }) = arguments.command else {
        show(&cache::entries(&settings).await?, &settings, style);
        return Ok(Exit::Success);
    };
    let mut limit = Limit::of(&settings);
    limit.bytes =
        if all { 0 } else { max_gb.map_or(limit.bytes, |gigabytes| (gigabytes * 1e9) as u64) };
    limit.max_idle = older_than.map_or(limit.max_idle, |days| Duration::from_secs(86_400) * days);
    let (removed, left) = cache::prune(&settings, limit).await?;
    style.emit(
        format!("Removed {} entries, of {}.\n", removed.len(), size(bytes_of(&removed))),
        json!({"event": "pruned", "entries": removed.len(), "bytes": bytes_of(&removed)}),
    );
    show(&left, &settings, style);
    Ok(Exit::Success)
}

fn show(entries: &[Entry], settings: &Settings, style: Style) {
    let (folder, limit, mut kinds) = (&settings.cache_dir, Limit::of(settings).bytes, Vec::new());
    let heading = format!("{:>30}{:>8}{:>11}", "entries", "in use", "size");
    let mut text = format!("{}\n\n  {heading}", folder.display());
    for (kind, name) in KINDS {
        let own = Vec::from_iter(entries.iter().filter(|entry| entry.kind == kind));
        let (in_use, bytes) =
            (own.iter().filter(|entry| entry.is_in_use()).count(), bytes_of(own.iter().copied()));
        text += &format!("\n  {name:<22}{:>8}{in_use:>8}{:>11}", own.len(), size(bytes));
        kinds.push(json!({"kind": kind, "entries": own.len(), "in_use": in_use, "bytes": bytes}));
    }
    let bytes = bytes_of(entries);
    style.emit(
        format!("{text}\n\n{} in all. The limit, cache_limit_gb, is {}.", size(bytes), size(limit)),
        json!({"event": "cache", "folder": folder, "bytes": bytes, "limit_bytes": limit, "kinds": kinds}),
    );
}

fn bytes_of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> u64 {
    entries.into_iter().map(|entry| entry.bytes).sum()
}

fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}
