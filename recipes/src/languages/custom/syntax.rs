//! Reading a language of which nothing is known, as a row of words and strings.

use crate::language::syntax::Syntax;
use crate::pattern;

pub static SYNTAX: Syntax = Syntax {
    grammar: |_| tree_sitter_json::LANGUAGE.into(),
    other_grammar: None,
    disguise: Some(as_json),
    functions: &[],
    types: &[],
    name_of: |_, _| "",
    decorated: &[],
    string_texts: &["string_content"],
    whole_strings: &["string"],
    before_name: "def|function|sub",
    path_directives: &[],
    is_prose: |_, _| false,
    plainly_differ: |old, new| !lines(old).eq(lines(new)),
    logic_lines: |text| lines(text).map(str::trim).collect(),
    inline_tests: None,
};

fn is_comment(line: &str) -> bool {
    pattern!(r"^\s*(# |#$|//|/\*|\* |\*/|-- )").is_match(line)
        && !pattern!(r"^\s*#\s+(if|else|elif|endif|define|include)").is_match(line)
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty() && !is_comment(line))
}

/// Each word becomes a number and each string one of JSON's. The rest is blanked.
fn as_json(text: &str) -> String {
    let mut all = String::new();
    for line in text.split_inclusive('\n') {
        let (start, tokens) =
            (all.len(), pattern!(r#""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+"#));
        for token in tokens.find_iter(line).filter(|_| !is_comment(line)) {
            all += &" ".repeat(start + token.start() - all.len());
            all += &match token.as_str().starts_with(['"', '\'']) {
                true => format!("\"{}\"", "a".repeat(token.len() - 2)),
                false => "1".repeat(token.len()),
            };
        }
        all += &" ".repeat(start + line.len() - all.len());
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_strings_are_found_and_a_line_of_comment_is_not_behaviour() {
        let text = "# it's \"prose\"\nraise Error, 'é \\' b' + \"c\" if x\n";
        let source = SYNTAX.parse(text);
        assert_eq!(Vec::from_iter(source.strings().into_iter().map(|own| own.1)), ["é \\' b", "c"]);
        assert!(source.words().contains("Error") && !source.words().contains("prose"));
        assert!(!SYNTAX.behaviour_differs(text, &text.replace("prose", "words")));
        assert!(SYNTAX.behaviour_differs(text, &text.replace('+', "-")));
    }
}
