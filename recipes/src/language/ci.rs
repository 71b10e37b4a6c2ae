//! What a project's continuous integration runs and sets.

use crate::base::text::decode;
use crate::base::tree::{FileTree, is_within};
use crate::base::yaml_file;
use crate::pattern;

/// Marks what only a run could tell, such as a variable's value, in a command's word.
pub const UNKNOWN: char = '$';
/// The keys whose values are for people to read.
const PROSE: [&str; 5] = ["name", "description", "title", "body", "message"];

pub struct Workflow {
    /// Its values, one to a line, without prose, whose words would be read as commands.
    pub commands: String,
    /// The variables that it sets, by a key or by a command, in order.
    pub variables: Vec<(String, String)>,
    /// Each value, with the key that it stands under.
    pub settings: Vec<(String, String)>,
}

pub fn workflows(tree: &FileTree) -> impl Iterator<Item = Workflow> {
    let is_workflow = |path: &str| {
        is_within(path, ".github/workflows")
            || [".travis.yml", ".gitlab-ci.yml", ".circleci/config.yml"].contains(&path)
    };
    tree.iter().filter(move |(path, _)| is_workflow(path)).map(|(_, file)| {
        let (mut commands, mut variables) = (String::new(), Vec::new());
        let settings = yaml_file::values(&decode(&file.content));
        for (key, value) in &settings {
            if !PROSE.contains(&key.as_str()) {
                variables.extend(assignments(&format!("{key}={value}")).take(1));
                variables.extend(assignments(value));
                let lines = value.lines().filter(|line| !line.trim_start().starts_with('#'));
                commands.extend(lines.flat_map(|line| [line, "\n"]));
            }
        }
        Workflow { commands: commands.replace("\\\n", " "), variables, settings }
    })
}

/// The one that it sets, unless it tries several. Tests of dates often take it for granted.
pub fn time_zone(tree: &FileTree) -> Option<String> {
    let variables = workflows(tree).flat_map(|own| own.variables);
    let mut zones = variables.filter(|(name, _)| name == "TZ").map(|(_, zone)| zone);
    let first = zones.next().filter(|zone| pattern!(r"^[A-Z]\w+(/[\w+-]+)+$").is_match(zone))?;
    zones.all(|zone| zone == first).then_some(first)
}

/// The words of each simple command in a script, without its comments and redirections.
pub fn commands(script: &str) -> Vec<Vec<String>> {
    let computed = pattern!(r"\$\{\{.*?\}\}|\$\([^)\n]*\)|`[^`\n]*`");
    let token = pattern!(
        r#"#.*|\d*[<>]+&?[ \t]*[^\s&|;]*|(?<end>[&|;()\n])|(?<word>(?:"[^"\n]*"|'[^'\n]*'|\\.|[^\s&|;()])+)"#
    );
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    for found in
        token.captures_iter(&computed.replace_all(script, regex::NoExpand(&UNKNOWN.to_string())))
    {
        if let Some(word) = found.name("word") {
            words.push(shlex::split(word.as_str()).map_or(UNKNOWN.into(), |parts| parts.concat()));
        } else if found.name("end").is_some() {
            commands.push(std::mem::take(&mut words));
        }
    }
    commands.push(words);
    commands
}

/// The lines of a script that do nothing but set a variable.
pub fn assignments(script: &str) -> impl Iterator<Item = (String, String)> {
    let assignment =
        pattern!(r#"(?m)^\s*(?:export )?([A-Z][A-Z0-9_]+) *= *["']?([^"'\r\n#]*?)["']? *\r?$"#);
    assignment.captures_iter(script).map(|line| (line[1].to_owned(), line[2].to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn a_time_zone_is_taken_only_if_it_is_the_one() {
        for (text, expected) in [
            ("env: {TZ: America/New_York}", Some("America/New_York")),
            ("env: [TZ=Asia/Tokyo, TZ=UTC]", None),
            ("env:\n  TZ: ${{ matrix.zone }}", None),
        ] {
            assert_eq!(time_zone(&tree_of(&[(".travis.yml", text)])).as_deref(), expected);
        }
    }

    #[test]
    fn variables_are_found_in_maps_lists_and_scripts() {
        let text = "env: {MODE: fast, LEVEL: 3.10} # why\nmore:\n- SIZE=2\n- name: NOT=this\n  run: |\n    export KEY='a b'\n    # make x\n    make \\\n    all";
        let found = workflows(&tree_of(&[(".travis.yml", text)])).next().unwrap();
        let variables = found.variables.iter().map(|(name, value)| format!("{name}={value}"));
        assert_eq!(Vec::from_iter(variables), ["MODE=fast", "LEVEL=3.10", "SIZE=2", "KEY=a b"]);
        assert!(found.commands.ends_with("KEY='a b'\nmake  all\n"), "{}", found.commands);
    }
}
