//! The old code that a reviewer is shown. It is chosen without regard to the fix.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use super::brief::Brief;
use crate::base::text::{head, words};
use crate::language::layout::Role;

const MAX_FUNCTION_BYTES: usize = 6_000;
const MAX_TYPE_BYTES: usize = 1_500;
/// A name that has more definitions than this does not say which is meant.
const MAX_NAMESAKES: usize = 3;

impl Brief<'_> {
    /// The old definitions that the failing tests or the instruction name. Those that both name come first.
    pub(super) fn old_code(&self, instruction: &str, max_bytes: usize) -> Vec<Value> {
        let before_name = self.states.layout.syntax().before_name;
        let defined =
            Regex::new(&format!("(?:{before_name}) ([[:word:]]+)")).expect("it is built in");
        let tested = BTreeSet::from_iter(self.failing.iter().flat_map(|test| words(&test.code)));
        let (said, layout, mut found) =
            (BTreeSet::from_iter(words(instruction)), &self.states.layout, Vec::new());
        for (path, file) in self
            .states
            .start
            .iter()
            .filter(|(path, _)| layout.is_code(path) && layout.role(path) == Role::Source)
        {
            let text = file.text();
            // Parsing costs far more than this look.
            if !defined
                .captures_iter(&text)
                .any(|found| tested.contains(&found[1]) || said.contains(&found[1]))
            {
                continue;
            }
            for part in layout.syntax().parse(&text).named_parts() {
                let weight = 2 * usize::from(tested.contains(part.name))
                    + usize::from(said.contains(part.name));
                let is_plain_word = weight == 1
                    && !instruction.contains(&format!("{}(", part.name))
                    && !instruction.contains(&format!("{}`", part.name));
                if weight > 0 && !is_plain_word {
                    let code = head(
                        part.text,
                        if part.is_function { MAX_FUNCTION_BYTES } else { MAX_TYPE_BYTES },
                    );
                    let is_owner_named = part
                        .owner
                        .is_some_and(|owner| tested.contains(owner) || said.contains(owner));
                    found.push((
                        weight,
                        is_owner_named,
                        part.name.to_owned(),
                        path,
                        code.into_owned(),
                    ));
                }
            }
        }
        let namesakes = |name: &str| found.iter().filter(|(_, _, other, ..)| other == name).count();
        let mut chosen = Vec::from_iter(found.iter().filter(|(_, is_owner_named, name, ..)| {
            *is_owner_named || namesakes(name) <= MAX_NAMESAKES
        }));
        chosen.sort_by_key(|(weight, ..)| std::cmp::Reverse(*weight));
        let mut room = max_bytes;
        chosen.retain(|(.., code)| {
            room.checked_sub(code.len()).inspect(|left| room = *left).is_some()
        });
        chosen.into_iter().map(|(.., path, code)| json!({"file": path, "code": code})).collect()
    }
}
