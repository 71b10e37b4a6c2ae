//! Typed reading of a campaign file, with errors that name the key and its line.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use slipway_recipes::text::head;
use strum::VariantNames;

use super::error::CampaignError;
use super::yaml::{Node, Value};

pub type Read<T> = Result<T, CampaignError>;

/// A value, and where it stands.
#[derive(Clone)]
pub struct Field<'a> {
    key: String,
    node: &'a Node,
}

/// A map whose keys are all known.
pub struct Section<'a> {
    field: Field<'a>,
    entries: &'a [(String, Node)],
}

static ABSENT: Node = Node { line: None, value: Value::Null };

impl<'a> Field<'a> {
    pub fn root(node: &'a Node) -> Self {
        Self { key: String::new(), node }
    }

    pub fn error(&self, problem: impl Into<String>) -> CampaignError {
        CampaignError::new(self.node.line, &self.key, problem)
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.node.value, Value::List(items) if items.is_empty())
            || matches!(&self.node.value, Value::Map(entries) if entries.is_empty())
    }

    pub fn dollars(&self) -> Read<f64> {
        self.parsed(|text| {
            let amount = text.trim_start_matches('$').parse().ok();
            let amount = amount.filter(|amount| (0.0..1e9).contains(amount));
            amount.ok_or(format!("expected an amount such as 2.50, not `{text}`"))
        })
    }

    pub fn is_map(&self) -> bool {
        matches!(self.node.value, Value::Map(_))
    }

    /// Refuses a key that is not in `known`. `everywhere` lists every section with its keys, so
    /// that a key in the wrong place can be pointed to the right one.
    pub fn section(&self, known: &[&str], everywhere: &[(&str, &[&str])]) -> Read<Section<'a>> {
        let entries: &[_] = match &self.node.value {
            Value::Map(entries) => entries,
            Value::Null => &[],
            _ => {
                return Err(self.error(format!(
                    "expected keys such as `{}:`",
                    known.first().unwrap_or(&"key")
                )));
            }
        };
        let section = Section { field: self.clone(), entries };
        let Some((key, node)) = entries.iter().find(|(key, _)| !known.contains(&key.as_str()))
        else {
            return Ok(section);
        };
        let hint = match everywhere.iter().find(|(_, keys)| keys.contains(&key.as_str())) {
            Some(("", _)) => "it belongs at the top level".into(),
            Some((home, _)) => format!("it belongs under `{home}`"),
            None => suggestion(key, known),
        };
        Err(section.child(key, node).error(format!("unknown key; {hint}")))
    }

    pub fn text(&self) -> Read<&'a str> {
        match &self.node.value {
            Value::Scalar(text) if !text.trim().is_empty() && !text.contains('\0') => {
                Ok(text.trim())
            }
            Value::List(_) | Value::Map(_) => Err(self.error("expected one value")),
            _ => Err(self.error("expected a value")),
        }
    }

    /// Checks the text with a function that says what is wrong with it.
    pub fn parsed<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Read<T> {
        parse(self.text()?).map_err(|problem| self.error(problem))
    }

    pub fn number<T: FromStr + PartialOrd + Display>(&self, range: RangeInclusive<T>) -> Read<T> {
        self.parsed(|text| {
            let number = text.replace('_', "").parse().ok().filter(|number| range.contains(number));
            let (least, most) = (range.start(), range.end());
            number.ok_or(format!("expected a whole number from {least} to {most}, not `{text}`"))
        })
    }

    pub fn flag(&self) -> Read<bool> {
        self.parsed(|text| match text.to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(format!("expected true or false, not `{text}`")),
        })
    }

    pub fn one_of(&self, choices: &[&'static str]) -> Read<&'static str> {
        self.parsed(|text| {
            let found = choices.iter().find(|choice| **choice == plain(text)).copied();
            found.ok_or_else(|| format!("`{text}` is not available; {}", suggestion(text, choices)))
        })
    }

    pub fn choice<T: FromStr + VariantNames>(&self) -> Read<T> {
        self.choice_of(T::VARIANTS)
    }

    pub fn choice_of<T: FromStr>(&self, names: &[&'static str]) -> Read<T> {
        self.one_of(names)?.parse().map_err(|_| self.error("cannot be read"))
    }

    /// A map of texts, whose keys `check` must accept. A value may be empty.
    pub fn pairs(
        &self,
        check: fn(&str) -> Result<String, String>,
    ) -> Read<BTreeMap<String, String>> {
        let Value::Map(entries) = &self.node.value else {
            return Err(self.error("expected pairs such as `NAME: value`"));
        };
        let pair = |(key, node): &(String, Node)| {
            let field = Field { key: format!("{}.{key}", self.key), node };
            let value = match &node.value {
                Value::Scalar(text) if !text.contains('\0') => text.clone(),
                Value::Null => String::new(),
                _ => return Err(field.error("expected one value")),
            };
            Ok((check(key).map_err(|problem| field.error(problem))?, value))
        };
        entries.iter().map(pair).collect()
    }

    /// A single value counts as a list of one.
    pub fn items(&self) -> Vec<Field<'a>> {
        match &self.node.value {
            Value::List(items) => {
                items.iter().map(|node| Field { key: self.key.clone(), node }).collect()
            }
            _ => vec![self.clone()],
        }
    }

    pub fn list<T>(&self, read: impl Fn(&Field<'a>) -> Read<T>) -> Read<Vec<T>> {
        self.items().iter().map(read).collect()
    }
}

impl<'a> Section<'a> {
    /// A key with no value counts as left out.
    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        let (_, node) = self.entries.iter().find(|(name, _)| name == key)?;
        (!matches!(node.value, Value::Null)).then(|| self.child(key, node))
    }

    /// The field, or an empty one in its place.
    pub fn field(&self, key: &str) -> Field<'a> {
        self.get(key).unwrap_or_else(|| self.child(key, &ABSENT))
    }

    pub fn require(&self, key: &str) -> Read<Field<'a>> {
        self.get(key).ok_or_else(|| self.field.error(format!("`{key}` is missing")))
    }

    pub fn read<T>(&self, key: &str, read: impl FnOnce(&Field<'a>) -> Read<T>) -> Read<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    pub fn parsed<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Read<Option<T>> {
        self.read(key, |field| field.parsed(parse))
    }

    pub fn number<T: FromStr + PartialOrd + Display>(
        &self,
        key: &str,
        range: RangeInclusive<T>,
        default: T,
    ) -> Read<T> {
        Ok(self.read(key, |field| field.number(range))?.unwrap_or(default))
    }

    pub fn choice<T: FromStr + VariantNames>(&self, key: &str, default: T) -> Read<T> {
        Ok(self.read(key, Field::choice)?.unwrap_or(default))
    }

    /// One that is left out is off.
    pub fn flag(&self, key: &str) -> Read<bool> {
        Ok(self.read(key, Field::flag)? == Some(true))
    }

    fn child(&self, key: &str, node: &'a Node) -> Field<'a> {
        let separator = if self.field.key.is_empty() { "" } else { "." };
        Field { key: format!("{}{separator}{key}", self.field.key), node }
    }
}

/// A word as Slipway spells its own.
fn plain(word: &str) -> String {
    word.to_lowercase().replace('-', "_")
}

fn suggestion(given: &str, known: &[&str]) -> String {
    // Comparing takes memory for each pair of letters.
    let plain = plain(&head(given, 100));
    let scored =
        known.iter().map(|word| (strsim::normalized_damerau_levenshtein(&plain, word), word));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, word)) if score >= 0.6 => format!("did you mean `{word}`?"),
        _ => format!("choose from {}", known.join(", ")),
    }
}
