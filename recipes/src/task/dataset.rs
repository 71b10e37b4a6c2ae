//! What describes a set of tasks to others: Harbor's dataset manifest, and a dataset card.

use std::collections::{BTreeMap, BTreeSet};

use super::package::packaged;
use crate::base::digest::Digest;
use crate::base::tree::FileTree;
use crate::vocabulary::Recipe;

/// Stands in the first two lines of both files. A file without it is someone else's, and is not overwritten.
pub const MARK: &str = "Written by Slipway.";

/// A task's digest as the manifest gives it.
pub fn manifest_digest(task: &FileTree) -> String {
    format!("sha256:{}", task.digest())
}

/// The hash by which Harbor's registry knows a task.
pub fn harbor_digest(task: &FileTree) -> String {
    let files = packaged(task);
    let lines = files.iter().map(|(path, file)| format!("{path}\0{}\n", Digest::of(&file.content)));
    format!("sha256:{}", Digest::of(lines.collect::<String>()))
}

/// `dataset.toml` is [`Card::manifest_header`], then this for each task.
pub fn manifest_entry(name: &str, harbor_digest: &str) -> String {
    format!(
        "[[tasks]]\n{}",
        toml::toml! { name = name
            digest = harbor_digest
        }
    )
}

/// The Parquet file that holds a split, under a name that `datasets` knows.
pub fn split_file(split: &str) -> String {
    format!("data/{split}-00000-of-00001.parquet")
}

/// What is said of a set of tasks as a whole.
#[derive(Default)]
pub struct Card {
    pub name: String,
    pub recipes: Vec<Recipe>,
    pub authors: BTreeSet<String>,
    /// False if every task is from a release that made no examples.
    pub may_show_examples: bool,
    /// The number of tasks of each repository and licence.
    pub repositories: BTreeMap<(String, String), u64>,
    pub splits: BTreeMap<String, u64>,
}

impl Card {
    pub fn manifest_header(&self, name: &str) -> String {
        let recipes = self.recipes.iter().map(|recipe| format!("the {recipe} recipe"));
        let recipes = Vec::from_iter(recipes).join(" and ");
        let by = if recipes.is_empty() { "" } else { ", by " };
        let description = format!("Verified tasks from merged pull requests{by}{recipes}.");
        format!(
            "# {MARK}\n{}",
            toml::toml! { schema_version = "1.0"
                [dataset]
                name = name
                description = description
            }
        )
    }

    pub fn text(&self) -> String {
        let code = |text: &str| format!("`{}`", text.replace(['`', '|', '\n'], " "));
        let row = |((repo, licence), count): (&(String, String), _)| {
            format!("| {} | {licence} | {count} |\n", code(repo))
        };
        let method = |recipe: &Recipe| {
            format!(
                "Made by Slipway's `{recipe}` recipe, which follows the method of {}.\n",
                recipe.credit()
            )
        };
        let models = self.authors.iter().filter(|author| *author != "none");
        let models = Vec::from_iter(models.map(|model| code(model))).join(", ");
        let instructions = match (&*models, self.authors.contains("none")) {
            ("", _) if self.may_show_examples => "No model wrote or judged the instructions: see each task's `labels`.".into(),
            ("", _) => "Each instruction is its pull request's own words, and only rules judged whether it says enough: see its `labels`.".into(),
            (_, false) => format!("The instructions are model-written, by {models}."),
            (_, true) => {
                let rest =
                    if self.may_show_examples { "not" } else { "their pull requests' own words" };
                format!(
                    "Some instructions are model-written, by {models}, and the rest are {rest}: see each task's `author`."
                )
            }
        };
        format!(
            "{}\n# {}\n\n\
             {} Harbor tasks made from merged pull requests. Each was run before export: untouched it scores 0, and \
             with its reference solution 1. {instructions} `manifest.jsonl` lists each task's commits and tests.\n\n\
             {}## Sources\n\n\
             Each task holds a copy of its repository, which stays under that repository's licence. The names below were \
             read by a program; the licence file in each task is what counts.\n\n\
             | repository | licence | tasks |\n|---|---|---|\n{}\n\
             ## Method\n\n{}",
            self.heading(),
            self.name,
            self.repositories.values().sum::<u64>(),
            self.split_table(),
            String::from_iter(self.repositories.iter().map(row)),
            String::from_iter(self.recipes.iter().map(method)),
        )
    }

    /// With splits, this is the block of YAML from which `datasets` learns them.
    fn heading(&self) -> String {
        if self.splits.is_empty() {
            return format!("<!-- {MARK} -->");
        }
        let file =
            |split: &String| format!("  - split: {split:?}\n    path: {:?}\n", split_file(split));
        let files = String::from_iter(self.splits.keys().map(file));
        format!("---\n# {MARK}\nconfigs:\n- config_name: default\n  data_files:\n{files}---")
    }

    fn split_table(&self) -> String {
        let rows = self.splits.iter().map(|(split, count)| format!("| `{split}` | {count} |\n"));
        match String::from_iter(rows) {
            none if none.is_empty() => none,
            rows => format!("## Splits\n\n| split | tasks |\n|---|---|\n{rows}\n"),
        }
    }
}
