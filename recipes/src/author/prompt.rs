//! The one request that a model author gets. Repository text enters it only as JSON strings.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::brief::Brief;
use crate::base::diff::FileChange;
use crate::base::text::head;
use crate::vocabulary::Recipe;

const MAX_DIFF_BYTES: usize = 24_000;
const MAX_PROSE_BYTES: usize = 8_000;
const MAX_FAILURES: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prompt {
    pub system: String,
    pub user: String,
    /// The JSON Schema of the reply.
    pub schema: Value,
}

impl Brief<'_> {
    /// `own_system` replaces the recipe's prompt, and `shrink` divides every bound on the evidence.
    pub fn prompt(&self, own_system: Option<&str>, shrink: usize) -> Prompt {
        let diff = |changes: &[FileChange]| diff(changes, MAX_DIFF_BYTES / shrink);
        let (recipe, description, layout) =
            (self.rules.recipe, self.description, &self.states.layout);
        // People paste their patch into its description, and `swe_gen` must not see it.
        let prose = |text: &str| match recipe {
            Recipe::SweNext => head(text, MAX_PROSE_BYTES / shrink).into_owned(),
            Recipe::SweGen => {
                head(&self.secrets.redact(text), MAX_PROSE_BYTES / shrink).into_owned()
            }
        };
        let failures = self.contrast.failures.iter().take(MAX_FAILURES.div_ceil(shrink));
        let failures: Vec<_> = failures
            .map(|(id, why)| json!({"test": head(id, 300), "failure": head(why, 500)}))
            .collect();
        let names: Vec<_> =
            self.names.iter().map(|new| format!("{} in {}", new.name, new.place)).collect();
        let issues: Vec<_> = description
            .issues
            .iter()
            .map(|issue| format!("{}\n\n{}", issue.title, issue.body))
            .collect();
        let mut evidence = json!({
            "pull_request": {
                "title": prose(&description.title),
                "body": prose(&description.body),
                "commits": prose(&description.commits.join("\n\n")),
            },
            "linked_issues": prose(&issues.join("\n\n---\n\n")),
            "language": layout.language(),
            "failing_tests": self.contrast.failures.len(),
            "test_diff": diff(&self.changes.tests),
            "failing_before": failures,
            "new_names": names,
        });
        let text = json!({"type": "string"});
        let (system, properties) = match recipe {
            Recipe::SweNext => {
                evidence["source_diff"] = diff(&self.changes.source).into();
                evidence["profile"] =
                    json!({"source": layout.source_roots, "tests": layout.test_roots});
                (
                    include_str!("../../prompts/swe_next.md"),
                    json!({"analysis": text, "instruction": text}),
                )
            }
            Recipe::SweGen => {
                evidence["source_files_changed"] = self.changes.source.len().into();
                let properties = json!({
                    "reason": text,
                    "is_substantial": {"type": "boolean"},
                    "instruction": text,
                    "tags": {"type": "array", "items": text, "minItems": 3, "maxItems": 3},
                });
                (include_str!("../../prompts/swe_gen.md"), properties)
            }
        };
        Prompt {
            system: own_system.unwrap_or(system).into(),
            user: format!("{evidence:#}"),
            schema: object_of(properties),
        }
    }
}

/// The schema of an object that has all of these properties, and no others.
pub(crate) fn object_of(properties: Value) -> Value {
    let required = Vec::from_iter(properties.as_object().into_iter().flat_map(|all| all.keys()));
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

pub(super) fn diff(changes: &[FileChange], max_bytes: usize) -> String {
    head(&changes.iter().map(FileChange::unified).collect::<String>(), max_bytes).into_owned()
}
