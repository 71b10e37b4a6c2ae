//! Ignore files as Harbor reads them. Its two readers differ from git's, and from each other.

use std::collections::BTreeMap;

use regex::Regex;

use crate::base::tree::ancestors;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// A task's `.gitignore`, where the last rule that matches decides.
    Plain,
    /// A `.harborignore`, where a rule about a path itself outranks one about a folder of it.
    Ranked,
}

/// Each rule's pattern, and whether it ignores what it matches.
pub struct Rules(Vec<(Regex, bool)>);

impl Rules {
    pub fn read(text: &str, dialect: Dialect) -> Self {
        let rule = |line: &str| {
            let line = if line.ends_with("\\ ") { line } else { line.trim_end() };
            let is_idle = line.is_empty() || line.starts_with('#');
            if is_idle || (line == "/" && dialect == Dialect::Ranked) {
                return None;
            }
            let pattern = line.strip_prefix('!').unwrap_or(line);
            Some((Regex::new(&expression(pattern, dialect)?).ok()?, pattern == line))
        };
        Self(text.split(['\n', '\r']).filter_map(rule).collect())
    }

    /// Whether the path is ignored, if any rule speaks of it. A folder's ends in a slash.
    pub fn ignores(&self, path: &str) -> Option<bool> {
        let matching = self.0.iter().filter(|(pattern, _)| pattern.is_match(path));
        let is_about_itself =
            |pattern: &Regex| pattern.captures(path).is_some_and(|found| found.get(1).is_none());
        matching.max_by_key(|(pattern, _)| is_about_itself(pattern)).map(|(_, ignores)| *ignores)
    }
}

/// The file, or the outermost folder above it, that the rules ignore. Of several folders' rules, the
/// nearest decide.
pub fn ignored_part<'a>(
    rules_by_folder: &BTreeMap<String, Rules>,
    file: &'a str,
) -> Option<&'a str> {
    let ignores = |path: &str| {
        rules_by_folder.iter().rev().find_map(|(folder, rules)| {
            rules.ignores(path.strip_prefix(folder).filter(|below| !below.is_empty())?)
        })
    };
    let mut steps = ancestors(file).map(|folder| &file[..=folder.len()]).chain([file]);
    steps.find(|path| ignores(path) == Some(true))
}

/// In the ranked dialect, its one group takes the slash after a folder that matched.
fn expression(pattern: &str, dialect: Dialect) -> Option<String> {
    let slash = if dialect == Dialect::Ranked { "(/)" } else { "/" };
    let name = pattern.strip_suffix('/').unwrap_or(pattern);
    let is_for_folders = name != pattern;
    let mut parts = Vec::from_iter(name.strip_prefix('/').unwrap_or(name).split('/'));
    if !name.contains('/') {
        parts.insert(0, "**");
    }
    parts.extend(is_for_folders.then_some("**"));
    parts.dedup_by(|a, b| *a == "**" && *b == "**");
    let below = if is_for_folders { slash } else { "/" };
    match parts[..] {
        _ if name.is_empty() => return is_for_folders.then(|| ".".into()),
        ["**"] if is_for_folders => return Some(slash.into()),
        ["**"] | ["**", "*"] => return Some(".".into()),
        ["**", "*", "**"] => return Some(below.into()),
        _ => {}
    }
    let (mut expression, last) = (String::from("^"), parts.len() - 1);
    for (at, part) in parts.iter().enumerate() {
        let is_first_name = at == 0 || (at == 1 && parts[0] == "**");
        expression += &match *part {
            "**" if at == 0 => "(?:.+/)?".into(),
            "**" if at == last => below.into(),
            "**" => "(?:/.+)?".into(),
            glob => String::from(if is_first_name { "" } else { "/" }) + &one_name(glob, dialect)?,
        };
    }
    Some(match parts[last] {
        "**" => expression,
        "*" if dialect == Dialect::Plain => expression + "/?$",
        _ => format!("{expression}(?:{slash}|$)"),
    })
}

fn one_name(glob: &str, dialect: Dialect) -> Option<String> {
    if glob == "*" {
        return Some("[^/]+".into());
    }
    let literal = |c: char| regex::escape(&c.to_string());
    let (mut expression, mut rest) = (String::new(), glob.chars());
    while let Some(next) = rest.next() {
        expression += &match next {
            '*' => "[^/]*".into(),
            '?' => "[^/]".into(),
            '\\' => literal(rest.next()?),
            '[' => match class(rest.as_str()) {
                Some((class, after)) => {
                    rest = after.chars();
                    class
                }
                None if dialect == Dialect::Plain => literal(next),
                None => return None,
            },
            _ => literal(next),
        };
    }
    Some(expression)
}

/// The set of characters that `text` holds up to its closing bracket, and what follows that.
fn class(text: &str) -> Option<(String, &str)> {
    let members = text.strip_prefix(['!', '^']).unwrap_or(text);
    let (end, _) = members.match_indices(']').find(|(at, _)| *at > 0)?;
    let not = if members.len() < text.len() { "^" } else { "" };
    let escaped = regex::escape(&members[..end]).replace("\\-", "-");
    Some((format!("[{not}{escaped}]"), &members[end + 1..]))
}
