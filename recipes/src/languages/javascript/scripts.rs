//! The commands that a package's scripts come to, once those that call each other are spelt out.

use wildmatch::WildMatch;

use super::manifests::Package;
use crate::language::ci;
use crate::pattern;

const MAX_DEPTH: usize = 5;

pub fn is_assignment(word: &str) -> bool {
    pattern!(r"^[A-Za-z_]\w*=").is_match(word)
}

/// The scripts that a command only calls, and the arguments that it adds to them.
fn called<'a>(package: &'a Package, words: &[String]) -> Option<(Vec<&'a str>, Vec<String>)> {
    let named = |given: &str| {
        let all = package.table("scripts").map(|(name, _)| name);
        let is_meant = |name: &&str| {
            WildMatch::new(given).matches(name)
                && (given.contains("**") || name.matches(':').count() == given.matches(':').count())
        };
        Vec::from_iter(all.filter(is_meant))
    };
    let (program, rest) = words.split_first()?;
    if ["run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently"].contains(&&**program) {
        let names = rest
            .iter()
            .flat_map(|word| named(pattern!(r"^(npm|yarn|pnpm):").replace(word, "").as_ref()));
        return Some((Vec::from_iter(names), Vec::new())).filter(|(names, _)| !names.is_empty());
    }
    let is_filler =
        |word: &&String| ["run", "run-script", "--run", "-s", "--silent"].contains(&&***word);
    let mut rest = rest.iter().skip_while(is_filler);
    let names = rest
        .next()
        .filter(|_| ["npm", "yarn", "pnpm", "bun", "node"].contains(&&**program))
        .map(|own| named(own))?;
    (!names.is_empty()).then(|| (names, rest.filter(|word| *word != "--").cloned().collect()))
}

/// The words of each simple command of a script, with the variables that it is called with first.
pub fn commands_of(package: &Package, script: &str) -> Vec<Vec<String>> {
    fn expand(package: &Package, script: &str, depth: usize) -> Vec<Vec<String>> {
        let mut found = Vec::new();
        for mut words in ci::commands(package.json["scripts"][script].as_str().unwrap_or("")) {
            words.retain(|word| {
                !["cross-env", "env"].contains(&&**word) && !word.contains(ci::UNKNOWN)
            });
            let (variables, rest) =
                words.split_at(words.iter().take_while(|word| is_assignment(word)).count());
            let Some((names, more)) = called(package, rest).filter(|_| depth < MAX_DEPTH) else {
                found.push(words);
                continue;
            };
            let inner = names.into_iter().flat_map(|name| expand(package, name, depth + 1));
            found.extend(inner.map(|own| [variables, &own, &more].concat()));
        }
        found
    }
    expand(package, script, 0)
}

/// A script and its hooks as shell commands, without the parts that only check or document.
pub fn steps_of(package: &Package, script: &str) -> Vec<String> {
    fn expand(package: &Package, script: &str, depth: usize) -> Vec<String> {
        let is_idle = |text: &str| {
            pattern!(r"(?i)lint|size|prettier|format|\battw\b|\bdocs?\b|typedoc|test|check|noEmit")
                .is_match(text)
        };
        let mut found = Vec::new();
        for name in [format!("pre{script}"), script.into(), format!("post{script}")] {
            let text = package.json["scripts"][&name].as_str().unwrap_or("");
            // Parts that depend on each other's shell must stay together.
            let is_whole =
                pattern!(r#"\bcd |\bexport |[(;]|\|\||["'][^"']*&&[^"']*["']"#).is_match(text);
            for part in text.splitn(if is_whole { 1 } else { usize::MAX }, "&&").map(str::trim) {
                let words = shlex::split(part).unwrap_or_default();
                let is_check = words.first().is_some_and(|program| is_idle(program))
                    || part.contains("--noEmit");
                match called(package, &words)
                    .filter(|(_, more)| more.is_empty() && depth < MAX_DEPTH)
                {
                    Some((names, _)) => found.extend(
                        names
                            .into_iter()
                            .filter(|name| !is_idle(name))
                            .flat_map(|name| expand(package, name, depth + 1)),
                    ),
                    None => found.extend(
                        (!part.is_empty() && (is_whole || !is_check)).then(|| part.to_owned()),
                    ),
                }
            }
        }
        found
    }
    expand(package, script, 0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scripts_that_call_each_other_are_spelt_out() {
        let scripts = json!({
            "test": "cross-env TZ=UTC npm run unit -- --bail", "unit": "mocha 'test/*.js'", "again": "npm run again",
            "prebuild": "rm -rf dist", "build": "run-s build:* && npm run lint && size-limit",
            "build:js": "tsc -p .", "build:docs": "typedoc", "lint": "eslint .",
        });
        let package = Package { folder: ".".into(), json: json!({"scripts": scripts}) };
        assert_eq!(commands_of(&package, "test"), [["TZ=UTC", "mocha", "test/*.js", "--bail"]]);
        assert_eq!(commands_of(&package, "again"), [["npm", "run", "again"]]);
        assert_eq!(steps_of(&package, "build"), ["rm -rf dist", "tsc -p ."]);
    }
}
