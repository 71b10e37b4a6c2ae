//! Keys of Repo2RLEnv's campaign files that do nothing here. Each gets a notice or a refusal.

use super::section::{Read, Section};

enum Handling {
    /// Whatever its value, Slipway does without it, for this reason.
    NotNeeded(&'static str),
    /// Slipway behaves as this value does, and refuses any other.
    Only(&'static str),
}
use Handling::{NotNeeded, Only};

const OWN_WORKERS: Handling = NotNeeded("Slipway runs its own workers");
const OTHER_PIPELINES: Handling = NotNeeded("these two recipes do not use it");
const BUG_EDITS: Handling = NotNeeded("it applies only with require_bug_edit");
const UPLOADS: Handling = NotNeeded("only `producer dataset push` uploads");
/// Only an empty list or map.
const NOTHING: Handling = Only("");

const KEYS: &[(&str, &str, Handling)] = &[
    ("", "spec_version", Only("0.1.0")),
    ("", "qa", OTHER_PIPELINES),
    ("", "bootstrap", OTHER_PIPELINES),
    ("", "sandbox", NotNeeded("`execution.sandbox` chooses one")),
    ("auth", "github_token_env", Only("GITHUB_TOKEN")),
    ("auth", "use_gh_cli", Only("true")),
    ("auth", "hf_token_env", UPLOADS),
    ("auth", "use_hf_cli", UPLOADS),
    ("auth", "build_secrets_env", NOTHING),
    ("source.repo", "access", NotNeeded("a token is used whenever there is one")),
    ("source.repo", "auth_token_env", Only("GITHUB_TOKEN")),
    ("source.repo", "sparse_paths", NOTHING),
    ("pipeline.options", "materialize_document_links", NotNeeded("links are kept as links")),
    ("pipeline.options", "use_system_site_packages", Only("false")),
    ("pipeline.options", "hub_assets", NOTHING),
    ("pipeline.options", "freeze_git_version", NotNeeded("a version from git is always frozen")),
    ("pipeline.options", "require_bug_edit", Only("false")),
    ("pipeline.options", "require_test_match", Only("false")),
    ("pipeline.options", "max_added_entities", BUG_EDITS),
    ("pipeline.options", "max_edited_entities", BUG_EDITS),
    ("pipeline.options", "max_statement_entities", BUG_EDITS),
    ("execution", "worker_receipt", OWN_WORKERS),
    ("execution", "runtime_wheel", OWN_WORKERS),
    ("output", "visibility", UPLOADS),
    (
        "pipeline.options",
        "task_install_command",
        NotNeeded("the task installs itself as the contrast did"),
    ),
    ("execution", "timeout_sec", NotNeeded("each stage has its own limit")),
    ("execution", "resume", NotNeeded("a campaign always resumes")),
];

pub fn keys_of(section: &str) -> impl Iterator<Item = &'static str> {
    KEYS.iter().filter(move |(home, ..)| *home == section).map(|(_, key, _)| *key)
}

/// A notice for each such key that the section has.
pub fn review(section: &Section, name: &str) -> Read<Vec<String>> {
    let mut notices = Vec::new();
    for (_, key, handling) in KEYS.iter().filter(|(home, ..)| *home == name) {
        let Some(field) = section.get(key) else { continue };
        let why = match handling {
            NotNeeded(why) => why,
            Only(value)
                if field.is_empty()
                    || field.text().is_ok_and(|text| text.eq_ignore_ascii_case(value)) =>
            {
                "Slipway always works so"
            }
            Only("") => {
                return Err(
                    field.error("Slipway does not support this option of Repo2RLEnv's; remove it")
                );
            }
            Only(value) => {
                return Err(field.error(format!("Slipway supports only the value {value}")));
            }
        };
        notices.push(format!("{} is not needed here: {why}", field.key()));
    }
    Ok(notices)
}
