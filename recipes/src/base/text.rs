//! Decoding, bounding and quoting text that comes from a repository.

use std::borrow::Cow;

/// The text of a file that a person may have saved. A byte-order mark is dropped, and what is not
/// UTF-8 becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_with_bom_removal(bytes).0
}

/// Keeps the start of `text`, and says so where the rest was.
pub fn head(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let end = (0..=max_bytes).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0);
    format!("{} [cut]", &text[..end]).into()
}

/// Keeps the end of `text`, which is where a log explains itself.
pub fn tail(text: &str, max_bytes: usize) -> Cow<'_, str> {
    let text = text.trim_end();
    if text.len() <= max_bytes {
        return text.into();
    }
    let start = (text.len() - max_bytes..).find(|&at| text.is_char_boundary(at)).unwrap_or(0);
    format!("[cut] {}", &text[start..]).into()
}

/// Names the first few items and counts the rest.
pub fn some_of(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> =
        items.by_ref().take(3).map(|i| head(i.as_ref(), 120).into_owned()).collect();
    match items.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// The names and numbers in a text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Without any white space.
pub(crate) fn squeezed(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_whitespace(), "")
}

/// `text` as Markdown code on one line, whatever it holds.
pub(crate) fn code_span(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    let longest_run = most_backticks(&text);
    let (fence, gap) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}

/// `code` as a block of Markdown, which no text inside can end.
pub(crate) fn code_block(label: &str, code: &str) -> String {
    let fence = "`".repeat((most_backticks(code) + 1).max(3));
    format!("{fence}{label}\n{}\n{fence}", printable(code).trim_end_matches('\n'))
}

fn most_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Quotes `word` so that a POSIX shell reads it as one literal argument.
pub fn shell_word(word: &str) -> String {
    let word = word.replace('\0', "");
    shlex::try_quote(&word).expect("only NUL cannot be quoted").into_owned()
}

pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| shell_word(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Replaces control characters, so that a terminal shows the text instead of obeying it.
pub fn printable(text: &str) -> String {
    let keep = |c: char| !c.is_control() || c == '\n' || c == '\t';
    text.chars().filter(|&c| c != '\r').map(|c| if keep(c) { c } else { '\u{fffd}' }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_is_dropped_only_at_the_start() {
        assert_eq!(decode(b"\xef\xbb\xbfa\xef\xbb\xbf\xff"), "a\u{feff}\u{fffd}");
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(head("aéb", 2), "a [cut]");
        assert_eq!(tail("aéb", 2), "[cut] b");
        assert_eq!(head("abc", 3), "abc");
    }

    #[test]
    fn a_shell_reads_quoted_words_back_unchanged() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet: Vec<char> = "a '\"$`\\;\n*(é".chars().collect();
        for _ in 0..500 {
            let word: String =
                (0..random.usize(0..8)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            assert_eq!(shlex::split(&shell_word(&word)), Some(vec![word]));
        }
    }

    #[test]
    fn escape_sequences_are_defused() {
        assert_eq!(printable("a\x1b[2J\r\nb"), "a\u{fffd}[2J\nb");
    }
}
