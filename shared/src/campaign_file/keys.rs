//! The keys that each section of a campaign file takes.

use super::foreign;
use super::section::{Field, Read, Section};

const KEYS: [(&str, &[&str]); 9] = [
    ("", &["source", "pipeline", "llm", "execution", "output", "repo", "auth"]),
    ("auth", &[]),
    ("source", &["repo", "repos", "urls", "kind"]),
    ("source.repo", &["url", "ref"]),
    ("pipeline", &["recipe", "name", "options"]),
    ("pipeline.options", OPTIONS),
    (
        "llm",
        &[
            "provider",
            "model",
            "endpoint",
            "timeout_sec",
            "max_tokens",
            "budget_usd",
            "input_usd_per_mtok",
            "output_usd_per_mtok",
            "api_key_env",
            "max_concurrent",
            "prompt",
            "fallback",
        ],
    ),
    ("execution", &["sandbox", "run_id", "campaign_dir"]),
    ("output", &["destination", "org", "dataset_name"]),
];

const OPTIONS: &[&str] = &[
    "target",
    "target_per_repo",
    "max_candidates",
    "history_limit",
    "max_prs",
    "pr_numbers",
    "exclude_candidate_ids",
    "since",
    "until",
    "commits",
    "max_non_test_files",
    "max_non_test_edited_lines",
    "max_patch_length",
    "force_generate_instruction",
    "accept",
    "test_scope",
    "dependency_cutoff",
    "audit",
    "audit_runs",
    "audit_budget_sec",
    "agent_setup_network",
    "reruns",
    "repair_rounds",
    "model_repair",
    "review",
    "review_rounds",
    "reward",
    "submodule_hosts",
    "language",
    "project_dir",
    "system_packages",
    "test_env",
    "extras",
    "build_steps",
    "features",
    "test_runner",
    "test_args",
    "source_paths",
    "test_paths",
    "private_test_paths",
    "public_exclude",
    "base_image",
    "dependencies",
    "install_command",
    "pytest_args",
    "test_selectors",
    "test_timeout_sec",
    "test_cpus",
    "test_memory_mb",
];

pub fn section<'a>(field: &Field<'a>, name: &str) -> Read<Section<'a>> {
    let (_, known) = KEYS.iter().find(|(section, _)| *section == name).expect("a listed section");
    field.section(&Vec::from_iter(known.iter().copied().chain(foreign::keys_of(name))), &KEYS)
}
