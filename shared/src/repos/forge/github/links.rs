//! The issues that a pull request's text says it closes, for when GitHub has recorded none.

use slipway_recipes::pattern;

const MAX_LINKS: usize = 20;

/// Whole keywords only, and only issues of this repository on this server.
pub fn closed_in(text: &str, server: &str, repository: &str) -> Vec<u64> {
    let keyword = r"(?:^|[^\w-])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+";
    let issue = r"(?:([\w.-]+/[\w.-]+)?#|(https?://\S+?)/issues/)(\d{1,9})\b";
    let links = pattern!(format!("(?i){keyword}{issue}"));
    let mut numbers = Vec::new();
    for link in links.captures_iter(&pattern!(r"(?s)<!--.*?-->").replace_all(text, "")) {
        let is_here = link.get(1).is_none_or(|name| name.as_str().eq_ignore_ascii_case(repository))
            && link.get(2).is_none_or(|url| {
                url.as_str().eq_ignore_ascii_case(&format!("{server}/{repository}"))
            });
        let number = link[3].parse().unwrap_or(0);
        if is_here && number > 0 && !numbers.contains(&number) && numbers.len() < MAX_LINKS {
            numbers.push(number);
        }
    }
    numbers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_are_whole_and_the_repository_is_this_one() {
        let text = "Fixes #1, closes: A/b#2 and resolved https://h/a/b/issues/3. Fixes #1.\n\
                    hotfix #4, pre-fix #5, see #6, fixes c/d#7, fixes https://other/a/b/issues/8 <!-- Fixes #9 -->";
        assert_eq!(closed_in(text, "https://h", "a/b"), [1, 2, 3]);
    }
}
