//! `producer init`: writes a campaign file to start from.

use std::io::Write;

use serde_json::{Value, json};
use slipway_recipes::text::shell_word;
use slipway_shared::campaign_file::Draft;
use slipway_shared::data::Settings;

use crate::cli::{self, InitArguments};
use crate::exit::{Exit, usage};
use crate::ui::Style;

const BUDGET_USD: u32 = 10;

pub fn run(
    InitArguments { source, config, model }: InitArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let mut draft = Draft::default();
    let keys = source.keys(&settings);
    cli::set_source(&mut draft, &keys);
    let mut text = include_str!("init.yaml").to_owned();
    let found = slipway_worker::model::found_in_environment().filter(|_| model.is_none());
    let why =
        found.as_ref().map_or(String::new(), |(variable, _)| format!(", since {variable} is set"));
    let model = model.or(found.map(|(_, model)| model)).filter(|model| model != "none");
    if let Some(model) = &model {
        let (provider, name) = model
            .split_once('/')
            .ok_or_else(|| usage("--model is PROVIDER/NAME, such as openai/NAME, or none"))?;
        draft.set("llm.provider", provider);
        draft.set("llm.model", name);
        text = with_model(&text, provider, name);
    }
    cli::check(&draft, &settings)?;
    let text = with_source(&text, &keys);
    let name = config.display().to_string();
    let written =
        std::fs::File::create_new(&config).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| {
        usage(format!("cannot write {name}: {error}; --config names another file"))
    })?;
    let word = shell_word(&name);
    let first = if is_list(&keys) { "plan" } else { "doctor" };
    let author = match &model {
        Some(model) => format!(
            "It uses the model {model}{why}. Running it makes paid calls, up to its budget of ${BUDGET_USD}.\n\
             To pay for nothing, write it with `--model none`."
        ),
        None => "It uses no model, so a pull request that needs one is held.".into(),
    };
    style.emit(
        format!(
            "Wrote {name}. {author}\nNext:\n  producer {first} --config {word}\n  producer run --config {word}"
        ),
        json!({"event": "written", "file": name, "model": model}),
    );
    Ok(Exit::Success)
}

fn is_list(keys: &[(&str, Value)]) -> bool {
    keys.iter().any(|(key, _)| ["repos", "search", "owner"].contains(key))
}

/// JSON is YAML too.
fn with_source(template: &str, keys: &[(&str, Value)]) -> String {
    let line = |(key, value): &(&str, Value)| match *key {
        "repo.url" => format!("  repo:\n    url: {value}\n    ref: HEAD\n"),
        key => format!("  {key}: {value}\n"),
    };
    let text = match keys {
        // With a target alone, the first repository would fill it.
        _ if is_list(keys) => template.replacen(
            "target: 20  # How many tasks to export, or `all`.",
            "target_per_repo: 5  # How many tasks to export from each repository.",
            1,
        ),
        [("urls", _)] => template.replacen(
            "swe_next  # Each task starts from the commit before a merge.",
            "swe_gen  # Each task is a pull request's head, with its source changes reversed.",
            1,
        ),
        _ => template.to_owned(),
    };
    text.replacen("SOURCE\n", &String::from_iter(keys.iter().map(line)), 1)
}

/// Turns on all that a model can do for a task.
fn with_model(template: &str, provider: &str, name: &str) -> String {
    let (before, rest) = template.split_once("  provider: none").expect("the template has it");
    let (_, after) = rest.split_once("\n\n").expect("the template has it");
    let before = before.replace("# review:", "review:").replace("# strengthen:", "strengthen:");
    format!(
        "{before}  provider: {}\n  model: {}\n  budget_usd: {BUDGET_USD}\n\n{after}",
        json!(provider),
        json!(name)
    )
}
