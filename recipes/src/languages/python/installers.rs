//! What an installer's command line asks for.
//!
//! A word is taken for a package only where that is sure, since any name may be a stranger's on the
//! index. So only options with no value are listed, and any other is thought to take the next word.

use super::requirement_text::{is_archive, is_requirement};
use crate::base::tree::file_name;
use crate::language::ci::UNKNOWN;
use crate::pattern;

/// Its lists of options are words with spaces between them.
struct Installer {
    program: &'static str,
    /// Any of these makes the program install.
    verbs: &'static [&'static [&'static str]],
    takes_requirements: bool,
    /// Options that take no value.
    switches: &'static str,
    /// Options whose value names extras or groups to install, and to leave out.
    with: &'static str,
    without: &'static str,
}

const INSTALLERS: [Installer; 5] = [
    Installer {
        program: "pip",
        verbs: &[&["install"]],
        takes_requirements: true,
        switches: "-I -U -q -v --break-system-packages --check-build-dependencies --compile --debug \
            --disable-pip-version-check --force --force-reinstall --ignore-installed --ignore-requires-python \
            --isolated --no-build-isolation --no-cache --no-cache-dir --no-clean --no-color --no-compile \
            --no-dependencies --no-deps --no-index --no-input --no-python-version-warning --no-use-pep517 \
            --no-warn-conflicts --no-warn-script-location --pre --prefer-binary --quiet --require-hashes \
            --require-virtualenv --upgrade --use-mirrors --use-pep517 --use-wheel --user --verbose",
        with: "--group",
        without: "",
    },
    Installer {
        program: "uv",
        verbs: &[&["pip", "install"]],
        takes_requirements: true,
        switches: "-U -n -q -v --all-extras --break-system-packages --compile --compile-bytecode --exact \
            --force-reinstall --managed-python --native-tls --no-build --no-build-isolation --no-cache \
            --no-cache-dir --no-config --no-deps --no-editable --no-index --no-managed-python --no-progress \
            --no-python-downloads --no-sources --no-verify-hashes --offline --pre --preview --quiet --refresh \
            --reinstall --require-hashes --strict --system --system-certs --upgrade --user --verbose",
        with: "--extra --group",
        without: "",
    },
    Installer {
        program: "uv",
        verbs: &[&["sync"]],
        takes_requirements: false,
        switches: "-U -n -q -v --no-cache --no-config --no-progress --offline --quiet --verbose",
        with: "--extra --group --only-group",
        without: "--no-extra --no-group",
    },
    Installer {
        program: "poetry",
        verbs: &[&["install"], &["sync"]],
        takes_requirements: false,
        switches: "-n -q -v --ansi --no-ansi --no-cache --no-interaction --quiet --verbose",
        with: "-E --extras --only --with",
        without: "--without",
    },
    Installer {
        program: "pdm",
        verbs: &[&["install"], &["sync"]],
        takes_requirements: false,
        switches: "-I -d -g -n -q -v -x --no-cache --non-interactive --quiet --verbose",
        with: "-G --group --with",
        without: "--without",
    },
];

/// Words that run the command that follows them.
const LAUNCHERS: &str = "! { call command conda coverage do elif else env exec hatch if micromamba nice \
    pdm pipenv pixi poetry py pypy python retry run sudo then time timeout travis_retry travis_wait until uv \
    uvx xvfb-run";

enum Argument {
    /// With its value, if it has one.
    Option(String, String),
    Word(String),
}

/// As the lines of a requirements file, in which `.[name]` stands for an extra or a group.
pub fn requested(command: &[String]) -> Vec<String> {
    for (at, word) in command.iter().enumerate() {
        let program = pattern!(r"[\d.]*(?:exe)?$").replace(file_name(word), "");
        let mut named = INSTALLERS.iter().filter(|installer| installer.program == program);
        if let Some(lines) = named.find_map(|installer| installer.read(&command[at + 1..])) {
            return lines;
        }
        let may_launch = program.is_empty()
            || has(LAUNCHERS, &program)
            || word.starts_with('-')
            || word.contains(['=', UNKNOWN]);
        if !may_launch {
            break;
        }
    }
    Vec::new()
}

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

impl Installer {
    /// `None` if the program is asked for something else.
    fn read(&self, words: &[String]) -> Option<Vec<String>> {
        let arguments = self.arguments(words);
        let plain = Vec::from_iter(arguments.iter().filter_map(|argument| match argument {
            Argument::Word(word) => Some(word.as_str()),
            Argument::Option(..) => None,
        }));
        let verb = self.verbs.iter().find(|verb| plain.starts_with(verb))?;
        let (mut lines, mut left_out, mut position) = (Vec::new(), Vec::new(), 0);
        for argument in &arguments {
            match argument {
                Argument::Option(name, value) if has(self.with, name) => lines.extend(sets(value)),
                Argument::Option(name, value) if has(self.without, name) => {
                    left_out.extend(sets(value))
                }
                _ if !self.takes_requirements => {}
                Argument::Option(name, value) => lines.extend(option_as_line(name, value)),
                Argument::Word(word) => {
                    position += 1;
                    let is_package =
                        word.starts_with(".[") || (is_requirement(word) && !is_archive(word));
                    lines.extend((position > verb.len() && is_package).then(|| word.clone()));
                }
            }
        }
        lines.retain(|line| !left_out.contains(line) && !line.contains([UNKNOWN, '{', '\n']));
        Some(lines)
    }

    fn arguments(&self, words: &[String]) -> Vec<Argument> {
        let (mut words, mut arguments) = (words.iter().peekable(), Vec::new());
        while let Some(word) = words.next() {
            let (name, attached) = if word.starts_with("--") {
                word.split_once('=')
                    .map_or((word.clone(), None), |(name, value)| (name.into(), Some(value)))
            } else if let Some(letters) = word.strip_prefix('-') {
                // As in `-qUrfile`, where the first letter that is no switch takes the rest.
                let rest =
                    letters.trim_start_matches(|letter| has(self.switches, &format!("-{letter}")));
                let Some(letter) = rest.chars().next() else { continue };
                let value = rest[letter.len_utf8()..].trim_start_matches('=');
                (format!("-{letter}"), Some(value).filter(|value| !value.is_empty()))
            } else if word.starts_with(UNKNOWN) && !word.contains('/') {
                // It may stand for an option.
                (word.clone(), None)
            } else {
                arguments.push(Argument::Word(word.clone()));
                continue;
            };
            let takes_next = |next: &&String| {
                !has(self.switches, &name) && name != "--" && !next.starts_with('-')
            };
            let value = attached.or_else(|| words.next_if(takes_next).map(String::as_str));
            // That may be an option in its turn.
            if name.starts_with(UNKNOWN) && value.is_some_and(|value| value.starts_with(UNKNOWN)) {
                while words.next_if(|next| next.starts_with(UNKNOWN)).is_some() {}
                words.next_if(|next| !next.starts_with('-'));
            }
            arguments.push(Argument::Option(name, value.unwrap_or("").into()));
        }
        arguments
    }
}

/// A group may come after the name of its file, as in `pyproject.toml:test`.
fn sets(names: &str) -> Vec<String> {
    let names = names.split([',', ' ']).filter_map(|name| name.rsplit(':').next());
    names.filter(|name| !name.is_empty()).map(|name| format!(".[{name}]")).collect()
}

fn option_as_line(name: &str, value: &str) -> Option<String> {
    let option = match name {
        "-r" | "--requirement" | "--requirements" => "-r",
        "-e" | "--editable" => "-e",
        _ => return None,
    };
    Some(format!("{option} {value}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::ci::commands;

    #[test]
    fn a_word_is_a_requirement_only_where_it_can_be_nothing_else() {
        for (script, expected) in [
            ("poetry install --without docs", ""),
            (
                "poetry install --only main,test -E 'a b' --with=c,d --without d",
                ".[main] .[test] .[a] .[b] .[c]",
            ),
            ("poetry -C lib sync --unheard-of docs stray", ""),
            ("uv sync --only-group dev --no-group docs --package core --python pypy", ".[dev]"),
            ("uv --directory lib sync --locked --extra cli --no-install-package big", ".[cli]"),
            ("pdm install -dG test -L other --without docs --venv ci", ".[test]"),
            ("pip install --upgrade-strategy eager --progress-bar off -t vendor a", "a"),
            ("pip install --unheard-of value a --unheard-of=value b --pre c -Z value", "a b c"),
            (
                "pip install -qUrdev.txt -Ur more.txt --group pyproject.toml:unit",
                "-r dev.txt -r more.txt .[unit]",
            ),
            (
                "uv pip install --system a --resolution lowest --torch-backend cpu -P b --extra c",
                "a .[c]",
            ),
            ("sudo -H X=1 venv/bin/python3.9 -m pip --no-cache-dir install -- a", "a"),
            ("if true; then poetry run pip3 install a; fi", "a"),
            ("pip install a > log 2>&1 b; pip install c # and d; pip install e", "a b c"),
            (
                "pip install 'a>=1,<2; os_name == \"posix\"' b.tar.gz c.whl ./d",
                "a>=1,<2; os_name == \"posix\"",
            ),
            ("pip install --python ${{ matrix.python }} a b==${{ x || y }} $MORE value c", "a c"),
            ("pip install $(cat list of) value `or this` value $A $B value", ""),
            (
                "echo run pip install first; echo 'pip install a'; pip uninstall b; pipx install c",
                "",
            ),
            ("apt-get install -t stable a && cargo install --root b c && go install d", ""),
        ] {
            let lines = Vec::from_iter(commands(script).iter().flat_map(|words| requested(words)));
            assert_eq!(lines.join(" "), expected, "{script}");
        }
    }
}
