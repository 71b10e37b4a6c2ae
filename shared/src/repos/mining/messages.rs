//! What a commit's message says of the pull request that it landed, in each forge's words.

use std::sync::LazyLock;

use regex::Regex;
use slipway_recipes::pattern;

/// Subjects that a forge writes. Where one has no `title`, the next line of text is the title.
const SUBJECTS: [&str; 9] = [
    // GitHub, and Bitbucket's server.
    r"^Merge pull request #(?<n>\d{1,12})\b",
    r"^Pull request #(?<n>\d{1,12}): (?<title>.*)",
    // Bitbucket's cloud.
    r"^Merged in \S+ \(pull request #(?<n>\d{1,12})\)",
    // Gitea and Forgejo.
    r"^Merge pull request '(?<title>.*)' \([#!](?<n>\d{1,12})\) from ",
    // Azure DevOps.
    r"^Merged PR (?<n>\d{1,12}): (?<title>.*)",
    r"^Merge pull request (?<n>\d{1,12}) from ",
    // bors, in both of its lines.
    r"^(?:Auto|Rollup) merge of (?:[\w./-]+)?#(?<n>\d{1,12})\b",
    r"^Merge #(?<n>\d{1,12})(?<more>(?: #\d{1,12})*)$",
    // A squash, on any forge.
    r"^(?:\[Merged by Bors\] - )?(?<title>.*?)\s*\((?:#|(?:[\w.-]+/[\w./-]+)?!)(?<n>\d{1,12})\)$",
];
/// Lines below the subject, from GitLab, its merge bots and Gitea.
const TRAILERS: &str = r"(?m)^(?:See merge request (?:\S*!|\S+/merge_requests/)|Part-of: <?\S+/merge_requests/|Reviewed-on: \S+/pulls/)(?<n>\d{1,12})>?\s*$";
/// How a long-lived branch is named.
const BRANCH: &str = r"(?:\S+/)?(?:main|master|stable|develop|features|(?:release|maint)[\w./-]*|v?\d+\.[\dx][\w./-]*)";

static SUBJECT_FORMS: LazyLock<[Regex; 9]> =
    LazyLock::new(|| SUBJECTS.map(|form| Regex::new(form).unwrap()));
static TRAILER: LazyLock<Regex> = LazyLock::new(|| Regex::new(TRAILERS).unwrap());

fn split(text: &str) -> (&str, &str) {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    (first.trim(), rest.trim_start_matches('\n'))
}

fn read_subject(subject: &str) -> Option<regex::Captures<'_>> {
    SUBJECT_FORMS.iter().find(|form| form.is_match(subject))?.captures(subject)
}

/// The pull requests that a commit says it landed. Only a batch of bors's has several.
pub fn numbers_in(message: &str) -> Vec<u64> {
    let (subject, body) = split(message);
    // A title's `(#12)` may be an issue, and a trailer cannot.
    let Some(found) = TRAILER.captures_iter(body).last().or_else(|| read_subject(subject)) else {
        return Vec::new();
    };
    let more = found.name("more").map_or("", |more| more.as_str()).split(" #");
    let numbers = [&found["n"]].into_iter().chain(more).filter_map(|digits| digits.parse().ok());
    numbers.filter(|number| *number > 0).collect()
}

/// The pull request's own words, without the forge's.
pub fn title_and_body(message: &str) -> (String, String) {
    let lines = r"Merge in \S+ from \S+ to \S+|\* commit '[0-9a-f]{40}':|Related work items: .*|Reviewed-on: \S+|r\? @?\S+";
    let forge_s_words = pattern!(format!(r"(?m)^(?:{lines})\s*$"));
    let (subject, body) = split(message);
    let (title, body) = match read_subject(subject).map(|found| found.name("title")) {
        Some(Some(title)) => (title.as_str(), body),
        Some(None) => split(body),
        None if subject.starts_with("Merge branch '") && TRAILER.is_match(body) => split(body),
        None => (subject, body),
    };
    let title = match read_subject(title).and_then(|found| found.name("title")) {
        Some(inner) => inner.as_str().into(),
        None => pattern!(r"^\d+: (.*) r=\S+ a=\S+$").replace(title, "$1").into_owned(),
    };
    let body = forge_s_words.replace_all(&TRAILER.replace_all(body, ""), "").into_owned();
    (TRAILER.replace(&title, "").into(), body.trim_start_matches('\n').trim_end().into())
}

/// Whether a title says that one long-lived branch is merged into another.
pub fn is_forward_merge(title: &str) -> bool {
    let merge = r"^\W*(?:forward[- ]?)?merge (?:remote-tracking )?(?:branch |tag )?";
    let branch = || format!(r#"['"`]?{BRANCH}['"`]?"#);
    let into = || format!("(?:$| (?:back )?(?:in)?to {})", branch());
    let form = pattern!(format!(r"(?i){merge}{}(?: branch)?(?: \S+)?{}", branch(), into()));
    // With no branch to merge into, any further word makes it an ordinary title.
    form.is_match(title) && (title.contains("to ") || title.split(' ').count() <= 3)
}

/// Whether a line of the message closes this number, as a maintainer who lands a change by hand writes.
pub fn closes(message: &str, number: u64) -> bool {
    let mut lines =
        pattern!(r"(?im)^(?:closes|pr-url:) (?:#|\S+/pull/)(\d+)\s*$").captures_iter(message);
    lines.any(|line| line[1].parse() == Ok(number))
}

pub fn cherry_picked_from(message: &str) -> Option<&str> {
    let (_, rest) = message.split_once("(cherry picked from commit ")?;
    rest.split(')').next()
}

/// The title of a backport's original, if a tag such as `[7.4.x]` stands before it.
pub fn untagged(title: &str) -> Option<&str> {
    let tag = pattern!(format!(r"(?i)^(?:\[(?:backport[^\]]*|{BRANCH})\]|backport:) *"));
    tag.find(title).map(|tag| &title[tag.end()..])
}

/// The numbers that a message cites, if its title calls it a backport.
pub fn backported(title: &str, message: &str) -> Vec<u64> {
    let backport = pattern!(r"(?i)^\W*(?:\[[^\]]*\]\W*)?back-?port\b");
    let cited =
        backport.is_match(title).then(|| pattern!(r"[#!](\d{1,12})\b").captures_iter(message));
    cited.into_iter().flatten().filter_map(|found| found[1].parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_forge_s_message_gives_the_number_the_title_and_the_body() {
        for message in [
            "Merge pull request #12 from a/topic\n\nMend it\n\nWhy.",
            "Mend it (#12)\n\nWhy.",
            "Merge branch 'topic' into 'main'\n\nMend it\n\nWhy.\n\nSee merge request a/b/c!12",
            "Merge branch 'topic' into 'main'\n\nMend it\n\nWhy.\n\nSee merge request !12",
            "Mend it (#3)\n\nWhy.\n\nSee merge request https://h/a/b/-/merge_requests/12",
            "Mend it (a/b!12)\n\nWhy.",
            "Mend it\n\nWhy.\n\nPart-of: <https://h/a/b/-/merge_requests/12>",
            "Merge pull request 'Mend it' (#12) from topic into main\n\nWhy.\nReviewed-on: https://h/a/b/pulls/12",
            "Merged in topic (pull request #12)\n\nMend it\n\nWhy.",
            "Pull request #12: Mend it\n\nMerge in A/b from topic to main\n\nWhy.",
            "Merged PR 12: Mend it\n\nWhy.\n\nRelated work items: #4",
            "Merge #12\n\n12: Mend it r=a a=b\n\nWhy.",
            "[Merged by Bors] - Mend it (#12)\n\nWhy.",
            "Auto merge of #12 - a:topic, r=b\n\nMend it\n\nWhy.\n\nr? @b",
        ] {
            assert_eq!(numbers_in(message), [12], "{message}");
            assert_eq!(title_and_body(message), ("Mend it".into(), "Why.".into()), "{message}");
        }
        assert_eq!(numbers_in("Merge #12 #15\n\n12: Mend it r=a a=b"), [12, 15]);
        for message in ["Fix #12", "Mend it (fixes #12)", "Merge branch 'a'", "Odd (#0)"] {
            assert_eq!(numbers_in(message), [0; 0], "{message}");
        }
    }

    #[test]
    fn only_a_branch_makes_a_merge_a_forward_one() {
        for (title, expected) in [
            ("Merge maintenance/4.3.x (v4.3.1) into main", true),
            ("Merge branch '3.x' into master", true),
            ("Merge master into features", true),
            ("Merge stable", true),
            ("Merge main options into settings", false),
            ("Merge duplicate keys into one", false),
            ("Merge release notes correctly", false),
        ] {
            assert_eq!(is_forward_merge(title), expected, "{title}");
        }
    }
}
