//! Reading a predictions file in SWE-bench's format.

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use slipway_recipes::text::decode;

const ID: &str = "instance_id";
const PATCH: &str = "model_patch";

#[derive(Debug, PartialEq)]
pub struct Prediction {
    pub task: String,
    /// Empty where a model gave none.
    pub patch: String,
    /// All of the entry but its patch.
    pub fields: Map<String, Value>,
}

/// JSON lines, a list, or an object keyed by the instances' ids. The order is the file's.
pub fn parse(text: &str) -> Result<Vec<Prediction>, String> {
    let mut entries = Vec::new();
    for found in serde_json::Deserializer::from_str(&decode(text.as_bytes())).into_iter() {
        let Entries(found) = found.map_err(|error| error.to_string())?;
        entries.extend(found);
    }
    let numbered = entries.into_iter().zip(1..);
    numbered
        .map(|(entry, at)| read(entry).map_err(|need| format!("entry {at} needs {need}")))
        .collect()
}

fn read(entry: Value) -> Result<Prediction, String> {
    let Value::Object(mut fields) = entry else { return Err("to be an object".into()) };
    let task = fields.get(ID).and_then(Value::as_str).ok_or(format!("a string as `{ID}`"))?.into();
    let patch = match fields.shift_remove(PATCH) {
        Some(Value::String(patch)) => patch,
        Some(Value::Null) => String::new(),
        _ => return Err(format!("a string or null as `{PATCH}`")),
    };
    Ok(Prediction { task, patch, fields })
}

/// The entries in one JSON value. A plain [`Value`] would keep only one of two under the same id.
struct Entries(Vec<Value>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self, A::Error> {
        let pairs = std::iter::from_fn(|| object.next_entry::<String, Value>().transpose());
        let pairs = pairs.collect::<Result<Vec<_>, _>>()?;
        if !pairs.iter().all(|(_, value)| value.is_object()) {
            return Ok(Self(vec![Value::from_iter(pairs)]));
        }
        // As in SWE-bench, an entry's own id goes before its key.
        let with_id = |(key, mut entry): (String, Value)| {
            if entry[ID].is_null() {
                entry[ID] = key.into();
            }
            entry
        };
        Ok(Self(pairs.into_iter().map(with_id).collect()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_shape_of_the_file_gives_every_entry_in_order_with_its_fields() {
        let [one, two] = [r#""try": 2, "model_patch": null"#, r#""try": 1, "model_patch": "x""#];
        let [first, second] = [one, two].map(|rest| format!(r#"{{"instance_id": "a-1", {rest}}}"#));
        for text in [
            format!("\u{feff}{first}\r\n\r\n{second}"),
            format!("[{first}, {second}]"),
            format!(r#"{{"a-1": {{{one}}}, "a-1": {{{two}}}}}"#),
            format!(r#"{{"z": {first}, "y": {second}}}"#),
        ] {
            let read = parse(&text)
                .unwrap()
                .into_iter()
                .map(|own| json!([own.task, own.patch, own.fields]));
            let expected =
                [("", 2), ("x", 1)].map(|(patch, n)| json!(["a-1", patch, {ID: "a-1", "try": n}]));
            assert_eq!(Vec::from_iter(read), expected, "{text}");
        }
        let problem =
            parse(&format!(r#"{first} {{"instance_id": "a-1", "patch": "x"}}"#)).unwrap_err();
        assert_eq!(problem, "entry 2 needs a string or null as `model_patch`");
    }
}
