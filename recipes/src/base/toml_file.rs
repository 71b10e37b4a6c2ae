//! Reading a project's TOML files.

use toml::{Table, Value};

use crate::base::tree::FileTree;

/// A TOML file. One that is missing or broken is empty: its build will say what is wrong.
pub struct Toml(pub(crate) Table);

impl Toml {
    pub fn read(tree: &FileTree, path: &str) -> Self {
        Self(tree.text(path).and_then(|text| text.parse().ok()).unwrap_or_default())
    }

    pub fn get(&self, dotted: &str) -> Option<&Value> {
        let mut keys = dotted.split('.');
        keys.next().and_then(|first| keys.try_fold(self.0.get(first)?, |value, key| value.get(key)))
    }

    pub fn table(&self, dotted: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.get(dotted).and_then(Value::as_table).into_iter().flatten()
    }
}

/// The strings of an array; anything else gives none.
pub fn strings(value: Option<&Value>) -> Vec<String> {
    let items = value.and_then(Value::as_array).into_iter().flatten();
    items.filter_map(Value::as_str).map(String::from).collect()
}
