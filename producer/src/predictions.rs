//! Reading a predictions file in SWE-bench's format.

use serde::Deserialize;
use serde_json::Value;
use slipway_recipes::text::decode;

#[derive(Debug, PartialEq, Deserialize)]
pub struct Prediction {
    pub instance_id: String,
    /// Null where a model gave none.
    #[serde(deserialize_with = "Option::deserialize")]
    pub model_patch: Option<String>,
}

/// JSON lines, a list, or an object keyed by the instances' ids.
pub fn parse(text: &str) -> serde_json::Result<Vec<Prediction>> {
    let mut rows = Vec::new();
    for value in serde_json::Deserializer::from_str(&decode(text.as_bytes())).into_iter() {
        match value? {
            Value::Array(list) => rows.extend(list),
            Value::Object(by_id) if by_id.values().all(Value::is_object) => {
                rows.extend(by_id.into_iter().map(|(id, mut row)| {
                    row["instance_id"] = id.into();
                    row
                }))
            }
            row => rows.push(row),
        }
    }
    rows.into_iter().map(serde_json::from_value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shape_of_the_file_reads_alike() {
        let row = r#"{"instance_id": "a-1", "model_name_or_path": "m", "model_patch": null}"#;
        for text in [
            format!("\u{feff}{row}\r\n\r\n"),
            format!("[{row}]"),
            r#"{"a-1": {"model_patch": null}}"#.into(),
        ] {
            assert_eq!(
                parse(&text).unwrap(),
                [Prediction { instance_id: "a-1".into(), model_patch: None }]
            );
        }
        assert!(
            parse(r#"{"instance_id": "a-1", "patch": "x"}"#)
                .unwrap_err()
                .to_string()
                .contains("model_patch")
        );
    }
}
