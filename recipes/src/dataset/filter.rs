//! A condition on a line of the manifest, such as `kind=bug,feature` or `solve_rate<0.5`.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::str::FromStr;

use serde_json::Value;

use super::line::ManifestLine;

/// Each with the orderings that it accepts. One that starts with another comes before it.
const OPERATORS: [(&str, &[Ordering]); 7] = [
    ("!=", &[Equal]),
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("==", &[Equal]),
    ("=", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
];

#[derive(Clone, Debug)]
pub struct Filter {
    pub field: String,
    accepts: &'static [Ordering],
    is_negated: bool,
    /// Any of them will do.
    values: Vec<String>,
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || "expected a condition such as kind=bug or solve_rate<0.5".to_owned();
        let (field, rest) = text.split_at(text.find(['!', '<', '>', '=']).ok_or_else(expected)?);
        let known = OPERATORS.iter().find(|(sign, _)| rest.starts_with(sign));
        let (sign, accepts) = known.ok_or_else(expected)?;
        let values = Vec::from_iter(rest[sign.len()..].split(',').map(|v| v.trim().to_lowercase()));
        if field.trim().is_empty() || values.iter().any(String::is_empty) {
            return Err(expected());
        }
        Ok(Self { field: field.trim().into(), accepts, is_negated: *sign == "!=", values })
    }
}

impl Filter {
    pub fn admits(&self, line: &ManifestLine) -> bool {
        let found = line.field(&self.field).unwrap_or(&Value::Null);
        self.values.iter().any(|wanted| self.holds(found, wanted)) != self.is_negated
    }

    fn holds(&self, found: &Value, wanted: &str) -> bool {
        let as_number = |number: f64| number.partial_cmp(&wanted.parse().ok()?);
        let ordering = match found {
            Value::Null => (wanted == "null").then_some(Equal),
            Value::Bool(flag) => (wanted == flag.to_string()).then_some(Equal),
            Value::Number(number) => number.as_f64().and_then(as_number),
            Value::String(text) => Some(compared(text, wanted)),
            Value::Array(items) if wanted.parse::<f64>().is_err() => {
                return items.iter().any(|item| self.holds(item, wanted));
            }
            Value::Array(items) => as_number(items.len() as f64),
            Value::Object(entries) => as_number(entries.len() as f64),
        };
        ordering.is_some_and(|ordering| self.accepts.contains(&ordering))
    }
}

/// A date or a time counts only as far as `wanted` gives it, so that a day or a month is all of it.
fn compared(text: &str, wanted: &str) -> Ordering {
    let text = text.to_lowercase();
    match text.get(..10).is_some_and(|day| day.parse::<chrono::NaiveDate>().is_ok()) {
        true => text.get(..wanted.len()).unwrap_or(&text).cmp(&wanted.replace('/', "-")),
        false => text.as_str().cmp(wanted),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_field_is_compared_as_one_would_expect() {
        let entry = serde_json::json!({
            "language": "python", "pr": 12, "merged_at": "2026-03-31T23:00:00Z", "solve_rate": null,
            "labels": {"kind": {"value": "bug", "by": "rule"}}, "fail_to_pass": ["a", "b"], "edited": true,
        });
        let admits = |text: &str| text.parse::<Filter>().unwrap().admits(&ManifestLine::of(&entry));
        for text in [
            "language=go,Python",
            "language != go",
            "pr>9",
            "date<=2026-03-31",
            "merged_at=2026/03",
            "kind=bug",
            "labels.kind.by==rule",
            "fail_to_pass>=2",
            "fail_to_pass=b",
            "solve_rate=null",
            "edited=true",
        ] {
            assert!(admits(text), "{text}");
        }
        for text in
            ["language=py", "language!=go,python", "date>2026-03-31", "solve_rate<1", "pr=1"]
        {
            assert!(!admits(text), "{text}");
        }
        for text in ["python", "=python", "pr>", "pr!12"] {
            assert!(text.parse::<Filter>().is_err(), "{text}");
        }
    }
}
