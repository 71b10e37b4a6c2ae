//! Asking a model for the next spec. Its reply is data, and is checked as a profile is.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Repair, Repairs, Search, build_files};
use crate::author::Prompt;
use crate::base::text::{head, printable, tail};
use crate::base::tree::join;
use crate::builds::plan::is_package_name;
use crate::builds::spec::{Change, is_feature, is_test_variable};
use crate::languages::python::guess::change_to_python;
use crate::languages::python::requirement_text::is_requirement;
use crate::languages::python::unittest::change_to_runner;
use crate::vocabulary::language::Language;

const MAX_LOG_BYTES: usize = 8_000;
const MAX_FILE_BYTES: usize = 8_000;
const MAX_FILES: usize = 6;
const MAX_CHANGES: usize = 30;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Proposal {
    reason: String,
    python: String,
    as_of: String,
    add_requirements: Vec<String>,
    remove_requirements: Vec<String>,
    system_packages: Vec<String>,
    test_env: Vec<Variable>,
    features: Vec<String>,
    test_runner: String,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: String,
}

impl Search<'_> {
    /// `shrink` divides every bound on the evidence.
    pub fn prompt(&self, repairs: &Repairs, log: &str, shrink: usize) -> Prompt {
        let layout = &self.states.layout;
        let manifests =
            layout.support().layout.manifests().iter().map(|name| join(layout.project_dir(), name));
        let mut paths =
            Vec::from_iter(manifests.chain(build_files(self.states)).collect::<BTreeSet<_>>());
        paths.retain(|path| !path.ends_with(".lock") && self.solved.get(path).is_some());
        paths.sort_by_key(|path| (path.matches('/').count(), path.contains("require")));
        let shown = |path: &String| {
            let text = self.solved.text(path).unwrap_or_default();
            (path.clone(), head(&text, MAX_FILE_BYTES / shrink).into_owned())
        };
        let evidence = json!({
            "language": self.states.layout.language,
            "committed": self.origin.committed,
            "spec": self.spec(repairs),
            "changes_so_far": repairs.story(),
            "failure": tail(log, MAX_LOG_BYTES / shrink),
            "build_files": BTreeMap::from_iter(paths.iter().take(MAX_FILES).map(shown)),
        });
        let text = json!({"type": "string"});
        let list = json!({"type": "array", "items": text});
        let schema = object(json!({
            "reason": text, "python": text, "as_of": text, "add_requirements": list,
            "remove_requirements": list, "system_packages": list, "features": list, "test_runner": text,
            "test_env": {"type": "array", "items": object(json!({"name": text, "value": text}))},
        }));
        Prompt {
            system: include_str!("../../prompts/repair.md").into(),
            user: format!("{evidence:#}"),
            schema,
        }
    }

    /// The search after the model's reply. An error says why the reply is of no use.
    pub fn follow(&self, repairs: &Repairs, reply: &str) -> Result<Repairs, String> {
        let json = reply.trim().trim_start_matches("```json").trim_matches('`');
        let proposal: Proposal = serde_json::from_str(json)
            .map_err(|error| format!("it is not the JSON asked for: {error}"))?;
        let because = format!(
            "a model says: {}",
            head(&printable(&proposal.reason), 200).trim_end_matches('.')
        );
        let (spec, mut changes) = (self.spec(repairs), self.checked(proposal)?);
        changes.retain(|change| self.is_worth_trying(change, &spec, repairs));
        let found = changes
            .into_iter()
            .take(MAX_CHANGES)
            .map(|change| Repair { because: because.clone(), change });
        repairs.and(found.collect()).ok_or("it proposes nothing new".into())
    }

    fn checked(&self, proposal: Proposal) -> Result<Vec<Change>, String> {
        let is_python = self.states.layout.language == Language::Python;
        let image = |text: &str| {
            let minor = text.strip_prefix("3.")?.parse().ok().filter(|_| is_python)?;
            change_to_python(minor, &self.origin)
        };
        // In the other languages, a later release of a dependency could carry the project's own.
        let last_day = if is_python {
            self.origin.cutoff
        } else {
            self.origin.cutoff.min(self.origin.committed)
        };
        let day = |text: &str| Some(Change::DateAll(last_day.min(text.parse::<NaiveDate>().ok()?)));
        let requirement = |text: &str| {
            (is_python && is_requirement(text) && !text.contains(['@', ':']))
                .then(|| Change::Require(text.into()))
        };
        let project = self.solved.subtree(self.states.layout.project_dir());
        let mut changes = Vec::new();
        let mut take = |texts: &[String], check: &dyn Fn(&str) -> Option<Change>| {
            for text in texts.iter().filter(|text| !text.is_empty()) {
                changes.push(
                    check(text).ok_or_else(|| format!("{:?} is not allowed", head(text, 80)))?,
                );
            }
            Ok::<_, String>(())
        };
        take(&[proposal.python], &image)?;
        take(&[proposal.as_of], &day)?;
        take(&proposal.remove_requirements, &|text| Some(Change::Drop(text.into())))?;
        take(&proposal.add_requirements, &requirement)?;
        take(&proposal.system_packages, &|name| {
            is_package_name(name).then(|| Change::SystemPackage(name.into()))
        })?;
        take(&proposal.features, &|name| is_feature(name).then(|| Change::Feature(name.into())))?;
        take(&[proposal.test_runner], &|name| {
            name.parse().ok().filter(|_| is_python).map(|runner| change_to_runner(runner, &project))
        })?;
        for Variable { name, value } in proposal.test_env {
            let steers_tests = ["SKIP", "PYTEST", "DESELECT"]
                .iter()
                .any(|word| name.to_uppercase().contains(word));
            let steers_installs =
                ["UV_", "PIP_", "CARGO_", "GOPROXY"].iter().any(|start| name.starts_with(start));
            let is_allowed = !steers_tests
                && !steers_installs
                && value.len() < 500
                && !value.contains(char::is_control);
            take(&[name], &|name| {
                (is_allowed && is_test_variable(name))
                    .then(|| Change::Variable(name.into(), value.clone()))
            })?;
        }
        Ok(changes)
    }
}

fn object(properties: Value) -> Value {
    let required = Vec::from_iter(properties.as_object().into_iter().flat_map(|all| all.keys()));
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
