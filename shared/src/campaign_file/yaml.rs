//! YAML as a tree that remembers its lines and keeps scalars as written, so that `3.10` stays `3.10`.
//! The only user of `serde-saphyr`.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Location, NonFiniteFloatPolicy, Spanned};

use super::error::CampaignError;

const MAX_DEPTH: usize = 16;
const MAX_NODES: usize = 2_000_000;
/// Far more than any section has.
const MAX_KEYS: usize = 1000;
/// Aliases can make a small file stand for a huge one, in nodes or in text.
const MAX_ALIASED_NODES: usize = 200_000;
const MAX_TEXT_BYTES: usize = 32 << 20;

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// `None` for what came from the command line.
    pub line: Option<usize>,
    pub value: Value,
}

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Scalar(String),
    List(Vec<Node>),
    /// A value has the line of its key.
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn parse(text: &str) -> Result<Self, CampaignError> {
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_depth: MAX_DEPTH,
                max_nodes: MAX_NODES,
                max_events: 2 * MAX_NODES,
                max_total_scalar_bytes: MAX_TEXT_BYTES,
                enforce_alias_anchor_ratio: false,
            },
            alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_NODES },
            non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
            with_snippet: false,
        };
        let documents: Vec<Spanned<Parsed>> =
            serde_saphyr::from_str_multiple_with_options(text, options).map_err(invalid)?;
        let mut documents = (documents.into_iter())
            .map(|document| node(text, document))
            .filter(|document| !matches!(document.value, Value::Null));
        match (documents.next(), documents.next()) {
            (only, None) => Ok(only.unwrap_or_default()),
            (_, Some(second)) => {
                Err(CampaignError::new(second.line, "", "a campaign file holds one YAML document"))
            }
        }
    }

    /// Sets the value at a dotted path, making the maps on the way.
    pub fn set(&mut self, path: &str, value: Value) {
        let mut node = self;
        for key in path.split('.') {
            if !matches!(node.value, Value::Map(_)) {
                node.value = Value::Map(Vec::new());
            }
            let Value::Map(entries) = &mut node.value else {
                unreachable!("it was just made a map")
            };
            let position = entries.iter().position(|(name, _)| name == key).unwrap_or_else(|| {
                entries.push((key.into(), Node::default()));
                entries.len() - 1
            });
            node = &mut entries[position].1;
        }
        *node = Node { line: None, value };
    }

    /// The content alone: comments, key order and quoting leave no trace.
    pub fn canonical(&self) -> String {
        match &self.value {
            Value::Null => "~".into(),
            Value::Scalar(text) => format!("{}:{text}", text.len()),
            Value::List(items) => {
                format!("[{}]", items.iter().map(Node::canonical).collect::<String>())
            }
            Value::Map(entries) => {
                let mut entries: Vec<_> =
                    entries.iter().map(|(k, v)| format!("{k}={}", v.canonical())).collect();
                entries.sort();
                format!("{{{}}}", entries.join(","))
            }
        }
    }
}

fn invalid(error: serde_saphyr::Error) -> CampaignError {
    let problem = match error.budget_breach() {
        Some(_) => "the file is nested too deeply, or holds too much".into(),
        None => {
            format!(
                "not valid YAML: {}",
                error.render_with_formatter(&serde_saphyr::UserMessageFormatter)
            )
        }
    };
    CampaignError::new(error.location().map(line), "", problem)
}

fn line(location: Location) -> usize {
    location.line() as usize
}

fn node(text: &str, parsed: Spanned<Parsed>) -> Node {
    let value = match parsed.value {
        Parsed::Null => Value::Null,
        Parsed::Text(text) => Value::Scalar(text),
        Parsed::NumberOrFlag => {
            let span = parsed.defined.span();
            let (start, length) = span.byte_offset().zip(span.byte_len()).unwrap_or_default();
            let written = text.get(start as usize..(start + length) as usize).unwrap_or_default();
            Value::Scalar(written.trim_matches(['"', '\'']).into())
        }
        Parsed::List(items) => {
            Value::List(items.into_iter().map(|item| node(text, item)).collect())
        }
        Parsed::Map(entries) => {
            Value::Map(Vec::from_iter(entries.into_iter().map(|(key, value)| {
                (key.value, Node { line: Some(line(key.referenced)), ..node(text, value) })
            })))
        }
    };
    Node { line: Some(line(parsed.referenced)), value }
}

enum Parsed {
    Null,
    Text(String),
    /// Its spelling is taken from the file, since its value may have lost digits.
    NumberOrFlag,
    List(Vec<Spanned<Parsed>>),
    Map(Vec<(Spanned<String>, Spanned<Parsed>)>),
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! number_or_flag {
    ($($visit:ident($kind:ty)),*) => {$(
        fn $visit<E: de::Error>(self, _: $kind) -> Result<Parsed, E> {
            Ok(Parsed::NumberOrFlag)
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Parsed;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value, a list or keys")
    }

    number_or_flag!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_i128(i128),
        visit_u128(u128),
        visit_f64(f64)
    );

    fn visit_unit<E: de::Error>(self) -> Result<Parsed, E> {
        Ok(Parsed::Null)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Parsed, E> {
        Ok(Parsed::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Parsed, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Parsed::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Parsed, A::Error> {
        let entries = std::iter::from_fn(|| entries.next_entry().transpose());
        let entries: Vec<_> = entries.take(MAX_KEYS + 1).collect::<Result<_, _>>()?;
        if entries.len() > MAX_KEYS {
            return Err(de::Error::custom(format!("a section has over {MAX_KEYS} keys")));
        }
        Ok(Parsed::Map(entries))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(text: &str) -> String {
        Node::parse(text).unwrap().canonical()
    }

    /// A campaign's name is a hash of this form, so it must never change.
    #[test]
    fn scalars_stay_as_written() {
        assert_eq!(
            canonical(
                "é: [3.10, 007, 1_000, 1e3, .inf, Yes, off, 'null', null, ~, 2026-12-01] # c"
            ),
            "{é=[4:3.103:0075:1_0003:1e34:.inf3:Yes3:off4:null~~10:2026-12-01]}"
        );
        assert_eq!(canonical("---\r\na: 3.10 # c\r\nb:\r\n---\r\n"), "{a=4:3.10,b=~}");
        assert_eq!(canonical("a: !!int '10'\nb: !!str 1.50"), "{a=2:10,b=4:1.50}");
        assert_eq!(canonical("# nothing\n"), "~");
    }

    #[test]
    fn aliases_and_merge_keys_stand_for_what_they_name() {
        let spelt_out = canonical("a: {x: 3.10}\nb: {x: 3.10}\nc: {x: 3.10, y: 3.10}");
        assert_eq!(canonical("a: &m {x: &v 3.10}\nb: *m\nc: {<<: *m, y: *v}"), spelt_out);
    }

    #[test]
    fn an_error_gives_its_line() {
        for (text, line, words) in [
            ("a: 1\nb: 2\na: 3", 3, "duplicate"),
            ("a: 1\n---\nb: 2", 3, "one YAML document"),
            ("a: 1\nb: *gone", 2, "not valid YAML"),
            ("a: 1\nb: [[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]", 2, "nested too deeply"),
        ] {
            let error = Node::parse(text).unwrap_err();
            assert!(error.line == Some(line) && error.problem.contains(words), "{error:?}");
        }
    }

    #[test]
    fn reading_stops_at_too_many_keys_or_aliased_nodes() {
        // Reading on would meet the broken end, and complain of that.
        let keys: String = (0..2 * MAX_KEYS).map(|key| format!("k{key}: 1\n")).collect();
        assert!(Node::parse(&(keys + "z: [")).unwrap_err().problem.contains("over 1000 keys"));
        let lists = format!("a: &a [{}]\nb: [{}]\nz: [", "x,".repeat(500), "*a,".repeat(500));
        assert!(Node::parse(&lists).unwrap_err().problem.contains("too large"));
    }

    #[test]
    fn aliases_that_repeat_a_long_text_are_refused() {
        let text = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(2_000));
        assert!(Node::parse(&text).unwrap_err().problem.contains("holds too much"));
    }
}
