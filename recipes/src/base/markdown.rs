//! Reading Markdown, with pulldown-cmark.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::text::words;

/// The text of each inline code span.
pub fn code_spans(text: &str) -> Vec<String> {
    let code = |event| if let Event::Code(code) = event { Some(code.into_string()) } else { None };
    Parser::new(text).filter_map(code).collect()
}

/// Where each inline code span stands, with its backticks.
pub fn code_span_places(text: &str) -> Vec<Range<usize>> {
    let events = Parser::new(text).into_offset_iter();
    events.filter_map(|(event, at)| matches!(event, Event::Code(_)).then_some(at)).collect()
}

/// Where each code block stands, whether it is fenced or indented.
pub fn code_block_places(text: &str) -> Vec<Range<usize>> {
    let untagged = untagged(text);
    let is_block = |event: &Event| matches!(event, Event::Start(Tag::CodeBlock(_)));
    let events = Parser::new(&untagged).into_offset_iter();
    events.filter_map(|(event, at)| is_block(&event).then_some(at)).collect()
}

/// Markdown sees no block right below a tag such as `<details>`, but a reader does.
fn untagged(text: &str) -> String {
    text.replace('<', "x")
}

/// `text` without the fenced code blocks that are labelled as one of `labels`.
pub fn without_fenced_blocks(text: &str, labels: &[&str]) -> String {
    let untagged = untagged(text);
    let (mut kept, mut kept_to) = (String::new(), 0);
    let mut remove = |block: Range<usize>| {
        kept += &text[kept_to..block.start];
        kept_to = block.end;
    };
    let is_labelled = |(label, _): &(String, _)| labels.contains(&label.as_str());
    for block in fenced_blocks(&untagged, 0..text.len()) {
        if is_labelled(&block) {
            remove(block.1);
            continue;
        }
        // A block that was never closed swallows the next one.
        let Range { start, end } = block.1;
        let inside = text[start..end].find('\n').map_or(end, |at| start + at)..end;
        let inner = fenced_blocks(&untagged, inside).filter(is_labelled);
        inner.for_each(|(_, block)| remove(block));
    }
    kept + &text[kept_to..]
}

/// The label and the place in `text` of each fenced block in `part` of it.
fn fenced_blocks(text: &str, part: Range<usize>) -> impl Iterator<Item = (String, Range<usize>)> {
    let offset = part.start;
    Parser::new(&text[part]).into_offset_iter().filter_map(move |(event, at)| {
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) = event else { return None };
        Some((words(&info).next().unwrap_or("").into(), offset + at.start..offset + at.end))
    })
}

pub fn without_code_blocks(text: &str) -> String {
    let mut kept = text.to_owned();
    code_block_places(text).into_iter().rev().for_each(|block| kept.replace_range(block, ""));
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::text::code_span;

    #[test]
    fn a_code_span_may_hold_backticks() {
        let field = "Up int `json:\"up\"`";
        assert_eq!(code_spans(&format!("In `a`: {}", code_span(field))), ["a", field]);
    }

    #[test]
    fn labelled_blocks_go_however_they_are_fenced_and_others_stay() {
        for (text, expected) in [
            ("a\n```diff\n+x\n```\nb", "a\n\nb"),
            ("a\r\n```diff\r\n+x\r\n```\r\nb", "a\r\n\r\nb"),
            ("a\n```diff title\n+x", "a\n"),
            ("a\n~~~diff\n+x\n~~~\nb", "a\n\nb"),
            ("- a\n  ```diff\n  +x\n  ```\nb", "- a\n  \nb"),
            ("````diff\n```\n+x\n````\nb", "\nb"),
            ("<details>\n```diff\n+x\n```\n</details>", "<details>\n\n</details>"),
            ("```py\né\n```diff\n+x\n```\nb", "```py\né\n\nb"),
            ("```different\nx < y\n```", "```different\nx < y\n```"),
        ] {
            assert_eq!(without_fenced_blocks(text, &["diff"]), expected, "{text}");
        }
    }
}
