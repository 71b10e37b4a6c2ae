//! Asking a model for the next spec. Its reply is data, and is checked as a profile is.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::repairer::{Repairer, build_files};
use super::repairs::{Repair, Repairs};
use crate::author::{Prompt, object_of};
use crate::base::text::{head, printable, tail};
use crate::base::tree::join;
use crate::builds::plan::is_package_name;
use crate::builds::spec::{Adjustment, is_feature};
use crate::language::toolchain::Wish;
use crate::languages::{self, is_test_variable};

const MAX_LOG_BYTES: usize = 8_000;
const MAX_FILE_BYTES: usize = 8_000;
const MAX_FILES: usize = 6;
const MAX_CHANGES: usize = 30;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Proposal {
    reason: String,

    as_of: String,
    add_requirements: Vec<String>,
    remove_requirements: Vec<String>,
    system_packages: Vec<String>,
    test_env: Vec<Variable>,
    features: Vec<String>,
    test_runner: String,
    /// Has the release of the language, under the language's name.
    #[serde(flatten)]
    others: Value,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: String,
}

impl Repairer<'_> {
    /// `shrink` divides every bound on the evidence.
    pub fn prompt(&self, repairs: &Repairs, log: &str, shrink: usize) -> Prompt {
        let layout = &self.states.layout;
        let manifests =
            layout.rules.files().manifests.iter().map(|name| join(layout.project_dir(), name));
        let mut paths =
            Vec::from_iter(manifests.chain(build_files(self.states)).collect::<BTreeSet<_>>());
        paths.retain(|path| !path.contains("lock") && self.solved.get(path).is_some());
        paths.sort_by_key(|path| (path.matches('/').count(), path.contains("require")));
        let shown = |path: &String| {
            let text = self.solved.text(path).unwrap_or_default();
            (path.clone(), head(&text, MAX_FILE_BYTES / shrink).into_owned())
        };
        let evidence = json!({
            "language": self.states.layout.language(),
            "committed": self.origin.committed,
            "spec": self.spec(repairs),
            "changes_so_far": repairs.story(),
            "failure": tail(log, MAX_LOG_BYTES / shrink),
            "build_files": BTreeMap::from_iter(paths.iter().take(MAX_FILES).map(shown)),
        });
        let text = json!({"type": "string"});
        let list = json!({"type": "array", "items": text});
        let schema = object_of(json!({
            "reason": text, layout.language().0: text, "as_of": text, "add_requirements": list,
            "remove_requirements": list, "system_packages": list, "features": list, "test_runner": text,
            "test_env": {"type": "array", "items": object_of(json!({"name": text, "value": text}))},
        }));
        Prompt {
            system: include_str!("../../prompts/repair.md")
                .replace("{language_notes}", self.toolchain().repair_notes.trim_end()),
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

    fn checked(&self, proposal: Proposal) -> Result<Vec<Adjustment>, String> {
        let granted = |wish: Wish| (self.toolchain().granted)(wish, &self.trees(), &self.origin);
        let version = proposal.others.get(self.states.layout.language().0).and_then(Value::as_str);
        let mut changes = Vec::new();
        let mut take = |texts: &[String], check: &dyn Fn(&str) -> Option<Adjustment>| {
            for text in texts.iter().filter(|text| !text.is_empty()) {
                changes.push(
                    check(text).ok_or_else(|| format!("{:?} is not allowed", head(text, 80)))?,
                );
            }
            Ok::<_, String>(())
        };
        take(&[version.unwrap_or("").into()], &|text| granted(Wish::Version(text)))?;
        take(&[proposal.as_of], &|text| granted(Wish::Day(text.parse().ok()?)))?;
        take(&proposal.remove_requirements, &|text| Some(Adjustment::Drop(text.into())))?;
        take(&proposal.add_requirements, &|text| granted(Wish::Dependency(text)))?;
        take(&proposal.system_packages, &|name| {
            is_package_name(name).then(|| Adjustment::SystemPackage(name.into()))
        })?;
        take(&proposal.features, &|name| {
            is_feature(name).then(|| Adjustment::Feature(name.into()))
        })?;
        take(&[proposal.test_runner], &|name| granted(Wish::Runner(name.parse().ok()?)))?;
        for Variable { name, value } in proposal.test_env {
            let steering = languages::all_tools().flat_map(|tools| tools.steering_variables);
            let mut steering = steering.chain(&["SKIP", "DESELECT"]);
            let is_allowed = !steering.any(|word| name.to_uppercase().contains(word))
                && value.len() < 500
                && !value.contains(char::is_control);
            take(&[name], &|name| {
                (is_allowed && is_test_variable(name))
                    .then(|| Adjustment::Variable(name.into(), value.clone()))
            })?;
        }
        Ok(changes)
    }
}
