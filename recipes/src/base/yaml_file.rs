//! Reading a project's YAML files.

use serde_saphyr::granit_parser::{Event, Parser};

/// Each scalar value as it is written, with the key that it stands under, in the file's order. A
/// broken file gives what comes before the fault.
pub fn values(text: &str) -> Vec<(String, String)> {
    // For each open collection: its key, and for a mapping whether a key comes next.
    let (mut open, mut values) = (Vec::<(String, Option<bool>)>::new(), Vec::new());
    for (event, _) in Parser::new_from_str(text).map_while(Result::ok) {
        let (key, is_key) = open.last().cloned().unwrap_or_default();
        let is_node = matches!(
            event,
            Event::Scalar { .. }
                | Event::Alias { .. }
                | Event::MappingStart { .. }
                | Event::SequenceStart { .. }
        );
        if let Some((_, Some(is_key))) = open.last_mut().filter(|_| is_node) {
            *is_key = !*is_key;
        }
        match event {
            Event::Scalar { value, .. } => match open.last_mut() {
                Some((key, _)) if is_key == Some(true) => *key = value.into(),
                _ => values.push((key, value.into())),
            },
            Event::MappingStart { .. } => open.push((String::new(), Some(true))),
            Event::SequenceStart { .. } => open.push((key, None)),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => drop(open.pop()),
            _ => {}
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_keys_and_their_spelling() {
        let text =
            "a: &x {b: 3.10, c: [yes, 'd # e']} # f\r\ng: *x\nh:\n- i: >\n    j\n    k\n- l\nm: [";
        let found =
            Vec::from_iter(values(text).iter().map(|(key, value)| format!("{key}={value}")));
        assert_eq!(found, ["b=3.10", "c=yes", "c=d # e", "i=j k\n", "h=l"]);
    }
}
