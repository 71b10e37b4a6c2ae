//! What a description holds besides the problem: a template's parts, and talk of tests and process.

use super::passages::{Passage, rewrite};
use crate::base::markdown::code_block_places;
use crate::pattern;

/// Headings of sections that are about the pull request, or about how it works.
const OTHER_SECTIONS: &str = r"check ?list|type of changes?|types of changes?|how has this been tested|test(?:s|ing)?(?: plan| done)?|verification|validation|related(?: issues?| prs?)?|references?|ai (?:assistance|disclosure|usage).*|(?:the |proposed |possible |suggested )?(?:fix|solution)|implementation(?: details| notes)?|approach|root cause|environment|versions?|system info(?:rmation)?|code of conduct|search before asking|are you willing.*";
const CHATTER: &str = concat!(
    r"^(?:also,? )?(?:i(?:'ve| have)? )?(?:also )?(?:add|updat|includ|extend|adjust|fix)(?:e|s|es|ed)? (?:[\w`-]+ ){0,4}(?:tests?|test cases?|docs|docstrings?|documentation|changelog|release notes?|news fragment)\b",
    r"|\b(?:regression|unit|new) tests?\b|\b(?:all|existing) tests\b|\btest suite\b",
    r"|^(?:thanks?|thank you|cheers|hi|hello|lgtm)\b|\bgenerated with\b|^_?no response_?$",
    r"|^(?:apply suggestions? from|address(?:ed)? (?:review|comments|feedback)|\[pre-commit\.ci\]|for more information, see https://pre-commit\.ci)",
);

pub(crate) fn without_boilerplate(text: &str) -> String {
    let lines = r"[\w-]+-by:.*|change-id:.*|(?:\* )?merge (?:branch|remote-tracking|pull request) .*|\(cherry picked .*|[ \t]*[-*+] +\[[ x]\].*\n?|-{5,}$";
    let trailer = pattern!(format!(r"(?ims)<!--.*?-->|(?-s:^(?:{lines}))"));
    let is_chatter = pattern!(format!("(?i){CHATTER}"));
    rewrite(&without_other_sections(&trailer.replace_all(text, "")), |passage| match passage {
        Passage::Sentence(sentence) if is_chatter.is_match(&sentence.replace('\n', " ")) => None,
        Passage::Sentence(text) | Passage::Code(text) => Some(text.into()),
    })
}

/// Also drops a heading that has nothing under it.
fn without_other_sections(text: &str) -> String {
    let any_heading = pattern!(r"(?m)^(?:#{1,6} +(.+)|\*\*([^*\n]+)\*\*:?)[ \t\r]*$");
    let is_other = pattern!(format!(r"(?i)^\W*(?:{OTHER_SECTIONS})\W*$"));
    let code = code_block_places(text);
    let headings = any_heading
        .captures_iter(text)
        .filter(|found| !code.iter().any(|block| block.contains(&found.get_match().start())));
    let headings = Vec::from_iter(headings);
    let starts = || headings.iter().map(|found| found.get_match().start()).chain([text.len()]);
    let mut kept = text[..starts().next().unwrap_or(0)].to_owned();
    for (heading, end) in headings.iter().zip(starts().skip(1)) {
        let (whole, name) = (
            heading.get_match(),
            heading.get(1).or(heading.get(2)).map_or("", |name| name.as_str()),
        );
        // A line in bold with nothing under it is a sentence.
        let is_empty = heading.get(1).is_some() && text[whole.end()..end].trim().is_empty();
        if !is_empty && !is_other.is_match(name) {
            kept += &text[whole.start()..end];
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_and_talk_of_tests_go_and_the_problem_stays() {
        let text = "## Description\n\nHi all! It is zero. Added a regression test.\n\n```\n# Tests\n```\n\n## Notes\n<!-- Any? -->\n\n\
                    ## Solution\n\nDivide.\n\n## Checklist\n\n- [x] I read it\n\n## Wanted\n\n- [ ] Signed\nTwo.";
        assert_eq!(
            without_boilerplate(text),
            "## Description\n\nIt is zero.\n\n```\n# Tests\n```\n\n## Wanted\n\nTwo."
        );
    }
}
