//! A condition on a line of the manifest, such as `kind=bug,feature` or `solve_rate<0.5`.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::str::FromStr;

use chrono::{DateTime, NaiveDate};
use serde_json::Value;

use super::line::ManifestLine;
use crate::pattern;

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
        let values = Vec::from_iter(
            rest[sign.len()..]
                .split(',')
                .map(|v| v.trim().trim_matches(['"', '\'']).to_lowercase()),
        );
        if field.trim().is_empty() || values.iter().any(String::is_empty) {
            return Err(expected());
        }
        Ok(Self { field: field.trim().into(), accepts, is_negated: *sign == "!=", values })
    }
}

impl Filter {
    /// A value that its field could never have is an error, since it would match nothing in silence.
    pub fn admits(&self, line: &ManifestLine) -> Result<bool, String> {
        let (found, mut holds) = (line.field(&self.field).unwrap_or(&Value::Null), false);
        for wanted in &self.values {
            holds |= self
                .holds(found, wanted)
                .map_err(|kind| format!("`{}` is {kind}, and `{wanted}` is not", self.field))?;
        }
        Ok(holds != self.is_negated)
    }

    /// The values that it names and this line does not have, unless it compares by order.
    pub fn not_in<'a>(&'a self, line: &'a ManifestLine) -> impl Iterator<Item = &'a str> {
        let found = line.field(&self.field).unwrap_or(&Value::Null);
        let lacks =
            move |wanted: &&str| self.accepts == [Equal] && self.holds(found, wanted) != Ok(true);
        self.values.iter().map(String::as_str).filter(lacks)
    }

    fn holds(&self, found: &Value, wanted: &str) -> Result<bool, &'static str> {
        let as_number =
            |own: f64| number(wanted).map(|wanted| own.partial_cmp(&wanted)).ok_or("a number");
        let ordering = match found {
            _ if wanted == "null" => found.is_null().then_some(Equal),
            Value::Null => None,
            Value::Bool(flag) => Some(flag.cmp(&wanted.parse().map_err(|_| "true or false")?)),
            Value::Number(own) => as_number(own.as_f64().unwrap_or_default())?,
            Value::String(text) if self.field == "repo" && self.accepts == [Equal] => {
                names_repo(wanted, &text.to_lowercase()).then_some(Equal)
            }
            Value::String(text) if self.field.ends_with("commit") && wanted.len() >= 7 => {
                Some(text.get(..wanted.len()).unwrap_or(text).cmp(wanted))
            }
            Value::String(text) => Some(compared(&text.to_lowercase(), wanted)?),
            Value::Array(items) if number(wanted).is_none() && self.accepts == [Equal] => {
                return Ok(items.iter().any(|item| self.holds(item, wanted) == Ok(true)));
            }
            Value::Array(items) => as_number(items.len() as f64)?,
            Value::Object(entries) => as_number(entries.len() as f64)?,
        };
        Ok(ordering.is_some_and(|ordering| self.accepts.contains(&ordering)))
    }
}

/// `50%` is a half.
pub(super) fn number(text: &str) -> Option<f64> {
    let (digits, whole) =
        text.strip_suffix('%').map_or((text, 1.0), |digits| (digits.trim(), 100.0));
    digits.parse().ok().filter(|number: &f64| number.is_finite()).map(|number| number / whole)
}

/// With its owner or without, or by its URL.
fn names_repo(wanted: &str, repo: &str) -> bool {
    let wanted = wanted.trim_end_matches('/').trim_end_matches(".git");
    let is_url = wanted.contains([':', '.']) && wanted.contains('/');
    let ends = |whole: &str, end: &str| {
        whole.strip_suffix(end).is_some_and(|rest| rest.ends_with(['/', ':']))
    };
    wanted == repo || ends(repo, wanted) || (is_url && ends(wanted, repo))
}

/// A time counts only as far as `wanted` gives it, so that a day or a month is all of it.
fn compared(text: &str, wanted: &str) -> Result<Ordering, &'static str> {
    if text.get(..10).is_none_or(|day| day.parse::<NaiveDate>().is_err()) {
        return Ok(text.cmp(wanted));
    }
    let wanted = as_stored(wanted).ok_or("a date such as 2026-06-01")?;
    Ok(text.get(..wanted.len()).unwrap_or(text).cmp(&wanted))
}

/// A year, a month, a day or a time, as the manifest would start it. The year must come first.
pub(super) fn as_stored(date: &str) -> Option<String> {
    if let Ok(time) = DateTime::parse_from_rfc3339(date) {
        return Some(time.to_utc().format("%Y-%m-%dt%H:%M:%S").to_string());
    }
    let form = pattern!(
        r"^(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?)(?:[t ](\d\d?)(?::(\d\d)(?::(\d\d))?)?z?)?)?|(\d\d)(\d\d))?$"
    );
    let parts = form.captures(date)?;
    let parts = Vec::from_iter(
        parts.iter().skip(1).flatten().filter_map(|part| part.as_str().parse::<u32>().ok()),
    );
    let part = |at: usize, least| parts.get(at).copied().unwrap_or(least);
    NaiveDate::from_ymd_opt(part(0, 0) as i32, part(1, 1), part(2, 1))?.and_hms_opt(
        part(3, 0),
        part(4, 0),
        part(5, 0),
    )?;
    let written = ["", "-", "-", "t", ":", ":"].iter().zip(&parts);
    Some(written.map(|(before, part)| format!("{before}{part:02}")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_field_is_compared_as_one_would_expect() {
        let entry = serde_json::json!({
            "repo": "Team/Private", "merge_commit": "0123456789ab", "language": "python", "pr": 12, "merged_at": "2026-03-31T23:00:00Z", "solve_rate": null,
            "labels": {"kind": {"value": "bug", "by": "rule"}}, "fail_to_pass": ["a", "b"], "edited": true,
        });
        let verdict =
            |text: &str| text.parse::<Filter>().unwrap().admits(&ManifestLine::of(&entry));
        let admits = |text: &str| verdict(text).unwrap();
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
            "date>=2026-3-1",
            "date<2026-4",
            "date=20260331",
            "date<2026.10.1",
            "date>=2026-04-01T00:30:00+02:00",
            "date>2026-3-31 9:30",
            "pr>900%",
            "repo=private",
            "repo=https://git.example/team/private.git",
            "repo=git@git.example:team/private",
            "merge_commit=0123456",
            "kind='bug'",
        ] {
            assert!(admits(text), "{text}");
        }
        for text in [
            "language=py",
            "language!=go,python",
            "date>2026-03-31",
            "solve_rate<1",
            "pr=1",
            "repo!=private",
            "repo=other/private",
            "repo=ate",
        ] {
            assert!(!admits(text), "{text}");
        }
        for text in [
            "date>=1.3.2026",
            "date>=march",
            "date<2026-13",
            "pr>many",
            "edited=yes",
            "fail_to_pass>two",
        ] {
            assert!(verdict(text).is_err(), "{text}");
        }
        for text in ["python", "=python", "pr>", "pr!12"] {
            assert!(text.parse::<Filter>().is_err(), "{text}");
        }
    }
}
