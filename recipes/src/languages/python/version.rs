//! The version of a project that takes it from git, for a task that has no git history.

use std::sync::LazyLock;

use regex::Regex;

use crate::builds::environment::NearestTag;

/// The version that setuptools-scm's default scheme gives, less the commit hash.
pub fn version_at(tag: Option<&NearestTag>) -> String {
    static RELEASE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|[-_/v])((?:\d{1,9}\.)*(?:\d{1,9}\.?(?:a|b|rc|post))?)(\d{1,9})$").unwrap()
    });
    let Some((tag, parts)) = tag.and_then(|tag| Some((tag, RELEASE.captures(&tag.name)?))) else {
        return "0.1.dev0".into();
    };
    match (tag.commits_since, parts[2].parse::<u64>().unwrap_or(0)) {
        (0, _) => format!("{}{}", &parts[1], &parts[2]),
        (distance, last) => format!("{}{}.dev{distance}", &parts[1], last + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_count_on_from_the_tag() {
        for (name, commits_since, expected) in [
            ("v1.2.0", 0, "1.2.0"),
            ("1.2.9", 3, "1.2.10.dev3"),
            ("tool-2.0rc1", 1, "2.0rc2.dev1"),
            ("$(nightly)", 1, "0.1.dev0"),
        ] {
            assert_eq!(
                version_at(Some(&NearestTag { name: name.into(), commits_since })),
                expected
            );
        }
    }
}
