//! A line of `manifest.jsonl`. Part of the output contract: fields may be added, never removed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::audit::Audit;
use crate::base::tree::{File, FileTree};
use crate::contrast::LeftOut;
use crate::task::dataset::{harbor_digest, manifest_digest};
use crate::task::images::Images;
use crate::task::verifier::{self, CONFIG_FILE};
use crate::vocabulary::{ChangeId, Difficulty, Labels, Recipe};

/// The fields that belong to a copy whose images were pushed. The rest follow the original.
const OWN_TO_A_COPY: [&str; 8] = [
    "digest",
    "harbor_digest",
    "edited_from",
    "images",
    "built_from",
    "base_image",
    "sandbox",
    "dockerfile_built",
];

/// Any release may have written it, and a user may have added to it. So it keeps every key, in its
/// order, and a field that is missing or of another type reads as empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ManifestLine(Map<String, Value>);

/// Changes to some fields of a line. A null removes one.
pub struct Amendment(Map<String, Value>);

/// A method for each field, under its name in the file.
macro_rules! fields {
    ($($(#[$comment:meta])* $name:ident: $kind:ty,)*) => {$(
        $(#[$comment])*
        pub fn $name(&self) -> $kind {
            let value = self.0.get(stringify!($name));
            value.and_then(|value| Deserialize::deserialize(value).ok()).unwrap_or_default()
        }
    )*};
}

impl ManifestLine {
    fields! {
        task: &str,
        repo: &str,
        pr: Option<u64>,
        recipe: Option<Recipe>,
        fail_to_pass: Vec<&str>,
        pass_to_pass: Vec<&str>,
        digest: &str,
        /// The hash by which Harbor's registry knows the task.
        harbor_digest: &str,
        base_commit: &str,
        solved_commit: &str,
        merge_commit: Option<&str>,
        merged_at: Option<&str>,
        author: Option<&str>,
        licence: &str,
        language: &str,
        accept: Option<&str>,
        reward: Option<&str>,
        /// Those that shaped it, where they differ from their defaults. The first release gave none.
        options: Option<Map<String, Value>>,
        /// Those that its verification ran. Before release 0.3 no line had any.
        checks: Vec<&str>,
        /// The format of its verifier. Before release 0.3 no line had one.
        verifier: u32,
        labels: Option<Labels>,
        /// The digest that it was verified with, if tests have been left out of it since.
        verified_digest: Option<&str>,
        /// The digest that it was made with, if an edit has been accepted since.
        edited_from: Option<&str>,
        /// The digests of the accepted edits that came before its last.
        earlier_edits: Vec<&str>,
        /// What is wrong with it, if it no longer passes.
        rotted: Option<&str>,
        audit: &str,
        solve_rate: Option<f64>,
        split: Option<&str>,
        images: Option<Images>,
        /// For a copy whose images were pushed, the digest of the original.
        built_from: Option<&str>,
    }

    /// A new line, with the fields of `record`.
    pub fn of(record: &impl Serialize) -> Self {
        Self(object(json!(record)))
    }

    /// The change that the task was made from.
    pub fn change(&self) -> ChangeId {
        self.pr().map_or_else(|| ChangeId::of_commit(self.merge_commit().unwrap_or("")), ChangeId)
    }

    /// A field by its dotted path. A label stands for its value, and may go by its own name.
    pub fn field(&self, path: &str) -> Option<&Value> {
        let path = if path == "date" { "merged_at" } else { path };
        let found =
            below(&self.0, path).or_else(|| below(self.0.get("labels")?.as_object()?, path))?;
        Some(found.get("value").unwrap_or(found))
    }

    /// Takes `audit` and `solve_rate` from an audit of these very files, where that gives them.
    pub fn add_audit(&mut self, audit: Option<Audit>) {
        let audit = audit.filter(|audit| audit.digest == self.digest());
        let verdict = match audit.as_ref().filter(|audit| !audit.checks.is_empty()) {
            Some(audit) => json!(if audit.passed { "passed" } else { "failed" }),
            None => self.0.get("audit").cloned().unwrap_or(json!("none")),
        };
        let solve_rate = audit.and_then(|audit| audit.solve_rate).or(self.solve_rate());
        self.set(json!({"audit": verdict, "solve_rate": solve_rate}));
    }

    /// A line without labels stays so, and one without the rate too.
    pub fn set_solve_rate(&mut self, solve_rate: f64) {
        self.0.entry("solve_rate").and_modify(|known| *known = solve_rate.into());
        if let Some(labels) = self.0.get_mut("labels").and_then(Value::as_object_mut) {
            labels.insert("difficulty".into(), json!(Difficulty::of_solve_rate(solve_rate)));
        }
    }

    pub fn put_in_split(&mut self, split: &str, duplicate_of: Option<&str>) {
        self.set(json!({"split": split, "duplicate_of": duplicate_of}));
    }

    /// Takes Harbor's hash from the task as it is stored. An earlier release got some wrong.
    pub fn hash_for_harbor(&mut self, stored: &FileTree) {
        self.set(json!({"harbor_digest": harbor_digest(stored)}));
    }

    /// For a task that passes as it was made. `None` if the line says all that already.
    pub fn passing(&self, files: &FileTree) -> Option<Amendment> {
        let hash = harbor_digest(files);
        let is_news = self.rotted().is_some() || self.harbor_digest() != hash;
        is_news.then(|| Amendment(object(json!({"rotted": null, "harbor_digest": hash}))))
    }

    /// Makes it the line of `copy`, which names the `images` that Docker built on `base_image`.
    pub fn pin(&mut self, copy: &FileTree, images: &Images, base_image: &str) {
        self.set(json!({
            "digest": manifest_digest(copy), "harbor_digest": harbor_digest(copy),
            "images": images, "built_from": self.digest(), "base_image": base_image,
            "sandbox": "docker", "dockerfile_built": true, "edited_from": null,
        }));
        self.0.shift_remove("earlier_edits");
    }

    /// Brings a line that was [pinned](Self::pin) up to date with its original.
    pub fn follow(&mut self, original: Self) {
        let mut own = std::mem::replace(self, original).0;
        self.0.shift_remove("earlier_edits");
        // Its own images may have rotted, whatever became of the original.
        self.0.extend(own.remove_entry("rotted"));
        self.0.extend(OWN_TO_A_COPY.map(|key| (key.into(), own.remove(key).unwrap_or_default())));
    }

    /// For an edit that passes. What was measured of the files as they were no longer holds.
    pub fn accepting(&self, files: &FileTree) -> Amendment {
        let made_with = self.edited_from().unwrap_or(self.digest());
        let mut changes = Self(object(
            json!({"edited_from": made_with, "rotted": null, "audit": null, "solve_rate": null}),
        ));
        if self.edited_from().is_some() {
            changes.set(
                json!({"earlier_edits": ([self.earlier_edits(), vec![self.digest()]].concat())}),
            );
        }
        let graded: Value =
            serde_json::from_str(&files.text(CONFIG_FILE).unwrap_or_default()).unwrap_or_default();
        for list in
            ["fail_to_pass", "pass_to_pass"].into_iter().filter(|list| graded[list].is_array())
        {
            changes.set(json!({list: graded[list]}));
        }
        changes
            .set(json!({"digest": manifest_digest(files), "harbor_digest": harbor_digest(files)}));
        Amendment(changes.0)
    }

    /// The tests that were seen to vary while it was made.
    pub fn varying_tests(&self) -> impl Iterator<Item = &str> {
        self.left_out_as(LeftOut::Varies)
    }

    pub fn left_out_as(&self, reason: LeftOut) -> impl Iterator<Item = &str> {
        let left_out = self.0.get("left_out").and_then(Value::as_object).into_iter().flatten();
        left_out.filter(move |(_, why)| **why == json!(reason)).map(|(id, _)| id.as_str())
    }

    /// Whether an earlier release's verifier grades it.
    pub fn is_outdated(&self) -> bool {
        self.verifier() < verifier::FORMAT
    }

    /// Takes pass-to-pass tests out of the line, and out of its task's `files`.
    pub fn leave_out(&mut self, varying: &BTreeSet<String>, files: &mut FileTree) {
        let (gone, kept): (Vec<_>, Vec<_>) =
            self.pass_to_pass().into_iter().map(String::from).partition(|id| varying.contains(id));
        let mut config: Value =
            serde_json::from_str(&files.text(CONFIG_FILE).unwrap_or_default()).unwrap_or_default();
        config["pass_to_pass"] = json!(kept);
        files.insert(CONFIG_FILE, File::regular(format!("{config:#}\n")));
        let mut left_out =
            BTreeMap::from_iter(object(self.0.get("left_out").cloned().unwrap_or_default()));
        left_out.extend(gone.into_iter().map(|id| (id, json!(LeftOut::VariesInAnotherTask))));
        self.set(json!({
            "pass_to_pass": kept, "left_out": left_out,
            "verified_digest": self.verified_digest().unwrap_or(self.digest()),
            "digest": manifest_digest(files),
        }));
    }

    pub fn amend(&mut self, Amendment(changes): &Amendment) {
        self.0.extend(changes.clone());
        self.0.retain(|key, _| changes.get(key).is_none_or(|value| !value.is_null()));
    }

    fn set(&mut self, fields: Value) {
        self.0.extend(object(fields));
    }
}

impl Amendment {
    /// With no problem, the task passes again.
    pub fn rotted(problem: Option<&str>) -> Self {
        Self(object(json!({"rotted": problem})))
    }
}

/// As it stands in the file.
impl fmt::Display for ManifestLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

fn below<'a>(fields: &'a Map<String, Value>, path: &str) -> Option<&'a Value> {
    let mut keys = path.split('.');
    let top = fields.get(keys.next()?)?;
    keys.try_fold(top, |value, key| value.get(key))
}

fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(fields) = value { fields } else { Map::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_this_release_does_not_know_survives_a_change() {
        let text = r#"{"mine":[1,null],"task":"a-1","language":"cobol","recipe":"later","licence":null,"labels":{"new":1},"pr":1}"#;
        let mut line: ManifestLine = serde_json::from_str(text).unwrap();
        assert_eq!((line.language(), line.recipe(), line.licence()), ("cobol", None, ""));
        line.amend(&Amendment::rotted(Some("it fails")));
        assert_eq!(line.rotted(), Some("it fails"));
        line.amend(&Amendment::rotted(None));
        assert_eq!(line.to_string(), text);

        line.set_solve_rate(1.0);
        let labelled = r#"{"new":1,"difficulty":{"value":"easy","by":"solve_rate"}}"#;
        assert_eq!(line.to_string(), text.replace(r#"{"new":1}"#, labelled));
    }

    #[test]
    fn a_change_without_a_number_goes_by_the_commit_that_landed_it() {
        let line = ManifestLine::of(&json!({"pr": null, "merge_commit": "0123456789abcdef"}));
        assert_eq!(line.change().to_string(), "@0123456789ab");
    }

    #[test]
    fn a_pinned_copy_keeps_its_own_fields_and_follows_the_rest() {
        let mut original = ManifestLine::of(&json!({"digest": "made", "split": "train"}));
        let (mut copy, files) = (original.clone(), FileTree::default());
        copy.pin(&files, &Images { environment: "e".into(), verifier: "v".into() }, "base");
        original.put_in_split("test", None);
        copy.follow(original);
        assert_eq!(
            (copy.digest(), copy.built_from(), copy.split()),
            (&*manifest_digest(&files), Some("made"), Some("test"))
        );
    }

    #[test]
    fn a_task_that_passes_gets_a_wrong_hash_for_harbor_put_right() {
        let files = crate::base::tree::tree_of(&[("task.toml", "")]);
        let mut line = ManifestLine::of(&json!({"harbor_digest": "sha256:0"}));
        line.amend(&line.passing(&files).unwrap());
        assert!(line.harbor_digest() == harbor_digest(&files) && line.passing(&files).is_none());
    }
}
