//! YAML as a tree that remembers its lines and keeps scalars as written, so that `3.10` stays `3.10`.

use std::collections::HashMap;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::{Marker, TScalarStyle};

use super::CampaignError;

const MAX_DEPTH: usize = 16;
/// Aliases can make a small file stand for a huge one.
const MAX_NODES: usize = 2_000_000;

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
        let mut reader =
            Reader { parser: Parser::new_from_str(text), anchors: HashMap::new(), nodes: 0 };
        let mut document = None;
        loop {
            match reader.next()? {
                (Event::StreamEnd, _) => return Ok(document.unwrap_or_default()),
                (Event::StreamStart | Event::DocumentStart | Event::DocumentEnd, _) => {}
                (event, at) => match (reader.node(event, at, 0)?, &document) {
                    (Node { value: Value::Null, .. }, _) => {}
                    (node, None) => document = Some(node),
                    _ => return Err(problem(at, "a campaign file holds one YAML document")),
                },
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

struct Reader<'a> {
    parser: Parser<std::str::Chars<'a>>,
    /// Each with its number of nodes.
    anchors: HashMap<usize, (Node, usize)>,
    nodes: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Result<(Event, Marker), CampaignError> {
        let invalid = |error: yaml_rust2::ScanError| {
            problem(*error.marker(), &format!("not valid YAML: {}", error.info()))
        };
        self.parser.next_token().map_err(invalid)
    }

    fn node(&mut self, event: Event, at: Marker, depth: usize) -> Result<Node, CampaignError> {
        let nodes_before = self.nodes;
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return Err(problem(at, "the file is nested too deeply, or holds too many values"));
        }
        let (value, anchor) = match event {
            Event::Alias(anchor) => {
                let (node, size) =
                    self.anchors.get(&anchor).ok_or_else(|| problem(at, "unknown alias"))?;
                self.nodes += size;
                (node.value.clone(), 0)
            }
            Event::Scalar(text, TScalarStyle::Plain, anchor, _)
                if ["", "~", "null"].contains(&&*text) =>
            {
                (Value::Null, anchor)
            }
            Event::Scalar(text, _, anchor, _) => (Value::Scalar(text), anchor),
            Event::SequenceStart(anchor, _) => (self.list(depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(depth)?, anchor),
            _ => return Err(problem(at, "not valid YAML")),
        };
        let node = Node { line: Some(at.line()), value };
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), self.nodes - nodes_before));
        }
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Value, CampaignError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Value::List(items)),
                (event, at) => items.push(self.node(event, at, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, CampaignError> {
        let mut entries: Vec<(String, Node)> = Vec::new();
        loop {
            let (key, key_at) = match self.next()? {
                (Event::MappingEnd, _) => return Ok(Value::Map(entries)),
                (Event::Scalar(key, ..), at) => (key, at),
                (_, at) => return Err(problem(at, "a key must be a plain word")),
            };
            if entries.iter().any(|(earlier, _)| *earlier == key) {
                return Err(problem(key_at, &format!("the key `{key}` is given twice")));
            }
            let (event, at) = self.next()?;
            let value = self.node(event, at, depth + 1)?.value;
            entries.push((key, Node { line: Some(key_at.line()), value }));
        }
    }
}

fn problem(at: Marker, text: &str) -> CampaignError {
    CampaignError::new(Some(at.line()), "", text)
}
