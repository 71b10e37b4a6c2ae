//! What tox installs and sets for every test environment. What is for only some of them is left out.

use toml::{Table, Value};

use super::ini::section_of;
use crate::base::text::decode;
use crate::base::toml_file::{Toml, strings};
use crate::base::tree::FileTree;
use crate::builds::plan::WORKSPACE;
use crate::language::ci::assignments;
use crate::pattern;

/// The files that are tox's alone. It also looks in `setup.cfg` and `pyproject.toml`.
pub const OWN_FILES: [&str; 2] = ["tox.ini", TOML_FILE];
pub const TOML_FILE: &str = "tox.toml";
const SETS: [&str; 2] = ["extras", "dependency_groups"];
const VARIABLES: [&str; 2] = ["setenv", "set_env"];
/// References may lead in a circle.
const MAX_REFERENCES: u32 = 100;

#[derive(Debug, Default)]
pub struct Tox {
    /// As a requirements file, in which `.[name]` stands for an extra or a group.
    pub needs: String,
    pub variables: Vec<(String, String)>,
}

impl Tox {
    /// From the first place that has them, in the order that tox looks.
    pub fn read(tree: &FileTree) -> Self {
        let text = |path| tree.get(path).map(|file| decode(&file.content));
        let project = Toml::read(tree, "pyproject.toml");
        let found = text("tox.ini")
            .and_then(|text| Self::of_ini(&text))
            .or_else(|| {
                Self::of_ini(
                    &text("setup.cfg").filter(|text| section_of(text, "tox:tox").is_some())?,
                )
            })
            .or_else(|| Self::of_toml(&project.0, project.get("tool.tox")?.as_table()?))
            .or_else(|| Self::of_ini(project.get("tool.tox.legacy_tox_ini")?.as_str()?))
            .or_else(|| {
                let Toml(file) = Toml::read(tree, TOML_FILE);
                Self::of_toml(&file, &file)
            });
        found.unwrap_or_default()
    }

    fn of_ini(text: &str) -> Option<Self> {
        let section = section_of(text, "testenv")?;
        let all = |keys: &[&str]| -> Vec<String> {
            let found =
                section.iter().filter(|(key, _)| keys.contains(&&*key.to_ascii_lowercase()));
            found.map(|(_, text)| pattern!(r"[ \t]+#.*").replace_all(text, "").into()).collect()
        };
        let variables = Vec::from_iter(assignments(&all(&VARIABLES).join("\n")));
        Some(Self::new(all(&["deps"]), all(&SETS), variables))
    }

    fn of_toml(file: &Table, tox: &Table) -> Option<Self> {
        let base = tox.get("env_run_base")?;
        let all = |keys: &[&str]| {
            let mut reader = Reader { file, tox, references: 0 };
            let values = keys.iter().filter_map(|key| base.get(key));
            Vec::from_iter(values.flat_map(|value| reader.items(value)))
        };
        let mut variables = Vec::new();
        for (name, value) in all(&VARIABLES).into_iter().filter_map(Value::as_table).flatten() {
            let items =
                Reader { file, tox, references: 0 }.items(value.get("value").unwrap_or(value));
            // `file` names a file of variables.
            if let ([Value::String(text)], false) =
                (&items[..], name == "file" || value.get("marker").is_some())
            {
                variables.push((name.clone(), text.clone()));
            }
        }
        let texts = |keys: &[&str]| {
            all(keys).into_iter().filter_map(Value::as_str).map(String::from).collect()
        };
        Some(Self::new(texts(&["deps"]), texts(&SETS), variables))
    }

    fn new(deps: Vec<String>, sets: Vec<String>, variables: Vec<(String, String)>) -> Self {
        let rooted = |text: &str, root: &str| {
            pattern!(r"\{(?:toxinidir|tox_root)\}").replace_all(text, root).replace("{/}", "/")
        };
        let sets = sets.iter().map(|names| format!(".[{}]", names.replace('\n', ",")));
        let lines = Vec::from_iter(deps.iter().map(|line| rooted(line, ".")).chain(sets));
        let variables =
            variables.into_iter().map(|(name, value)| (name, rooted(&value, WORKSPACE)));
        Self { needs: lines.join("\n"), variables: variables.collect() }
    }
}

struct Reader<'a> {
    file: &'a Table,
    tox: &'a Table,
    references: u32,
}

impl<'a> Reader<'a> {
    /// A value's strings and tables, as they are when tox is given no arguments and no variables.
    fn items(&mut self, value: &'a Value) -> Vec<&'a Value> {
        if let Some(items) = value.as_array() {
            return items.iter().flat_map(|item| self.items(item)).collect();
        }
        let replacement = match value.get("replace").and_then(Value::as_str) {
            None => return vec![value],
            Some("env" | "posargs") => value.get("default"),
            Some("ref") if self.references < MAX_REFERENCES => self.referred_to(value),
            Some(_) => None,
        };
        self.references += 1;
        replacement.map(|value| self.items(value)).unwrap_or_default()
    }

    fn referred_to(&self, reference: &Value) -> Option<&'a Value> {
        if let Some((first, rest)) = strings(reference.get("of")).split_first() {
            let top = self.file.get(first).or(self.tox.get(first))?;
            return rest.iter().try_fold(top, |value, key| value.get(key));
        }
        let (name, key) = (reference.get("env")?.as_str()?, reference.get("key")?.as_str()?);
        let own = self.tox.get("env").and_then(|all| all.get(name)?.get(key));
        own.or(self.tox.get("env_run_base")?.get(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    const INI: &str = "[testenv]\nExtras = cli  # why\ndeps = six\n  -r {toxinidir}/more.txt\nsetenv =\n  DATA = {toxinidir}/data\n";
    const NATIVE: &str = "extras = ['cli']\ndeps = ['six', '-r {tox_root}{/}more.txt']\nset_env = {DATA = '{tox_root}/data'}\n";

    fn read(files: &[(&str, &str)]) -> String {
        let Tox { needs, variables } = Tox::read(&tree_of(files));
        let variables = variables.iter().map(|(name, value)| format!("{name}={value}"));
        Vec::from_iter(needs.lines().map(String::from).chain(variables)).join("; ")
    }

    #[test]
    fn every_place_says_the_same_and_the_first_wins() {
        let places = [
            ("tox.ini", INI.to_owned()),
            ("setup.cfg", format!("[tox:tox]\n{INI}")),
            ("pyproject.toml", format!("[tool.tox.env_run_base]\n{NATIVE}")),
            ("pyproject.toml", format!("[tool.tox]\nlegacy_tox_ini = '''\n{INI}'''")),
            (
                "pyproject.toml",
                format!("[tool.tox]\nlegacy_tox_ini = '''\n    {}'''", INI.replace('\n', "\n    ")),
            ),
            ("tox.toml", format!("[env_run_base]\n{NATIVE}")),
        ];
        for (path, text) in places {
            for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
                let found = read(&[("tox.toml", "env_run_base.deps = ['last']"), (path, &text)]);
                assert_eq!(found, "six; -r ./more.txt; .[cli]; DATA=/workspace/data", "{text}");
            }
        }
        assert_eq!(read(&[("setup.cfg", INI), ("tox.toml", "env.docs.deps = ['sphinx']")]), "");
    }

    #[test]
    fn replacements_are_followed_where_they_need_nothing_from_outside() {
        let text = r#"
            shared = ["a"]
            env.other.deps = ["b"]
            [env_run_base]
            dependency_groups = [{ replace = "ref", of = ["env_run_base", "dependency_groups"] }]
            deps = [
                { replace = "ref", of = ["shared"], extend = true },
                { replace = "ref", env = "other", key = "deps", extend = true },
                { replace = "if", condition = "factor.old", then = ["no"], extend = true },
            ]
            set_env = [
                { file = "local.env", A = { replace = "env", name = "A", default = "1" } },
                { B = { value = "2" }, C = { value = "3", marker = "os_name == 'nt'" } },
            ]"#;
        assert_eq!(read(&[("tox.toml", text)]), "a; b; A=1; B=2");
    }
}
