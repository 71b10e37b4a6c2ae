//! `producer init`: writes a campaign file to start from.

use std::io::Write;

use serde_json::json;
use slipway_recipes::text::shell_word;
use slipway_shared::campaign_file::Draft;
use slipway_shared::data::Settings;

use crate::cli::{self, InitArguments};
use crate::exit::{Exit, usage};
use crate::ui::Style;

pub fn run(
    InitArguments { repo, config }: InitArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let mut draft = Draft::default();
    draft.set("source.repo.url", &repo);
    cli::check(&draft, &settings)?;
    // A JSON string is a YAML string too.
    let text = include_str!("init.yaml").replace("REPOSITORY", &json!(repo).to_string());
    let name = config.display().to_string();
    let written =
        std::fs::File::create_new(&config).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| {
        usage(format!("cannot write {name}: {error}; --config names another file"))
    })?;
    let word = shell_word(&name);
    style.emit(
        format!(
            "Wrote {name}. Next:\n  producer doctor --config {word}\n  producer run --config {word}"
        ),
        json!({"event": "written", "file": name}),
    );
    Ok(Exit::Success)
}
