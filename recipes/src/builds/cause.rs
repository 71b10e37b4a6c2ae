//! Why a build or a test run failed, as far as its environment is to blame.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use super::spec::Adjustment;
use crate::base::table::look_up;
use crate::base::text::{head, tail};
use crate::base::tree::file_name;
use crate::pattern;
use crate::vocabulary::ServiceKind;

const SYSTEM_PACKAGES: &str = include_str!("../../assets/tables/system.txt");

/// What a build prints before it tries again in another way. Only the last way is diagnosed.
pub(crate) const NEXT_ATTEMPT: &str = "trying-with-fewer-bounds";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Module(String),
    /// An option, a setting, a fixture or a mark that the test runner does not know.
    Plugin(String),
    Header(String),
    Library(String),
    Program(String),
    Variable(String),
    Service(ServiceKind),
    /// An optional part of the project.
    Feature(String),
    /// A package lacks something that the project expects of it.
    TooNew(String),
    /// No release of a package meets the requirements.
    Unresolved(String),
    /// A package's own build failed.
    Unbuildable(String),
    InstallScript(String),
    /// A file that the project's own build would make.
    Output(String),
    /// The first and the last minor version of the language that could do.
    Interpreter(u32, u32),
    SystemPackage(String),
    /// System packages that this sandbox cannot install.
    Unavailable(String),
}

/// Finds one kind of cause: the pattern's first group that matched is the cause's name.
pub(crate) struct Diagnosis(pub &'static str, pub Naming);

type Naming = fn(String) -> Cause;

pub(crate) struct Diagnoses(Vec<(Regex, Naming)>);

impl Diagnoses {
    pub fn new(all: &[Diagnosis]) -> Self {
        Self(
            all.iter()
                .map(|Diagnosis(pattern, cause)| (Regex::new(pattern).unwrap(), *cause))
                .collect(),
        )
    }

    pub fn causes(&self, log: &str) -> Vec<Cause> {
        let mut causes = Vec::new();
        for (pattern, cause) in &self.0 {
            for found in pattern.captures_iter(log) {
                let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
                let cause = cause(name.into());
                causes.extend((!causes.contains(&cause)).then_some(cause));
            }
        }
        causes
    }
}

/// The causes that look the same in every language.
pub(crate) fn system_causes(log: &str) -> Vec<Cause> {
    static ALL: LazyLock<Diagnoses> = LazyLock::new(|| {
        Diagnoses::new(&[
            Diagnosis(
                r"fatal error: '?([\w./+-]+\.h\w*)'?(?:: No such file| file not found)",
                Cause::Header,
            ),
            Diagnosis(r"cannot find -l([\w+-]+)", Cause::Library),
            Diagnosis(r"\blib([\w+.-]+?)\.so[\d.]*: cannot open shared object", Cause::Library),
            Diagnosis(
                r"Package '?(?:lib)?([\w+.-]+?)'?,? (?:was not found in the pkg-config|required by)",
                Cause::Library,
            ),
            Diagnosis(
                r"(?:failed to find|[Uu]nable to find|make sure the) lib(\w+)",
                Cause::Library,
            ),
            Diagnosis(r"\blib(\w+) library not found", Cause::Library),
            Diagnosis(r"No such file or directory: '([\w+.-]+)'", Cause::Program),
            Diagnosis(r"([\w+.-]+): (?:command )?not found", Cause::Program),
            Diagnosis(r#"([\w+.-]+)"?:? executable (?:file )?not found"#, Cause::Program),
            Diagnosis(
                r"(?:is|[Cc]ould not find|The) `?([\w+-]+)`?(?: not installed\?| command could not be found|\.)",
                Cause::Program,
            ),
            Diagnosis(r"Unable to locate package (\S+)", Cause::SystemPackage),
        ])
    });
    // Most files that are not found are no programs.
    let is_plausible =
        |cause: &Cause| !matches!(cause, Cause::Program(_)) || !cause.system_remedies().is_empty();
    ALL.causes(log).into_iter().filter(is_plausible).collect()
}

pub(crate) fn last_attempt(log: &str) -> &str {
    log.rsplit(NEXT_ATTEMPT).next().unwrap_or("")
}

/// The few lines of a failed build that say why. A build tool goes on long after its first error.
pub fn gist_of_failure(log: &str) -> Cow<'_, str> {
    let last = last_attempt(log);
    let error =
        pattern!(r"(?m)^(?:\w+ Error\b|\S+: (?:fatal )?error\b|\[ERROR\] \S|\* What went wrong)");
    error
        .find(last)
        .map_or_else(|| tail(log, 400), |found| head(last[found.start()..].trim_end(), 340))
}

impl Cause {
    /// The Debian package that provides what is missing, if the table knows one.
    pub fn system_remedies(&self) -> Vec<Adjustment> {
        let key = match self {
            Self::Header(name) => name.clone(),
            Self::Library(name) => format!("-l{name}"),
            Self::Program(name) => format!("bin/{name}"),
            _ => return Vec::new(),
        };
        let folder = key.split_once('/').map(|(folder, _)| format!("{folder}/*"));
        let package = look_up(SYSTEM_PACKAGES, &key).or_else(|| look_up(SYSTEM_PACKAGES, &folder?));
        package.map(|name| Adjustment::SystemPackage(name.into())).into_iter().collect()
    }

    /// Whether what is missing is the project itself, whose release could hold the fix.
    pub fn is_provided_by(&self, header: &str) -> bool {
        let Some((stem, "h" | "hh" | "hpp")) =
            file_name(header.trim_end_matches(".in")).rsplit_once('.')
        else {
            return false;
        };
        let path = format!("/{}", header.trim_end_matches(".in"));
        match self {
            Self::Header(name) => path.ends_with(&format!("/{name}")),
            Self::Library(name) | Self::Program(name) => {
                [name.clone(), format!("{name}lib")].contains(&stem.to_lowercase())
                    || path.contains(&format!("/include/{name}/"))
            }
            _ => false,
        }
    }

    pub fn is_of_system(&self) -> bool {
        matches!(
            self,
            Self::Unavailable(_)
                | Self::Header(_)
                | Self::Library(_)
                | Self::Program(_)
                | Self::SystemPackage(_)
        )
    }

    /// The campaign's option that would mend it.
    pub fn option(&self) -> &'static str {
        match self {
            Self::Module(_) | Self::Plugin(_) | Self::TooNew(_) => "`dependencies`",
            Self::Output(_) => "`build_steps`",
            Self::Unresolved(_) | Self::Unbuildable(_) | Self::InstallScript(_) => {
                "`dependencies` or `install_command`"
            }
            Self::Header(_) | Self::Library(_) | Self::Program(_) | Self::SystemPackage(_) => {
                "`system_packages`"
            }
            Self::Variable(_) => "`test_env`",
            Self::Service(_) => "`services`",
            Self::Feature(_) => "`features`",
            Self::Interpreter(..) => "`base_image`",
            Self::Unavailable(_) => "`sandbox: docker`",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Module(name) => write!(f, "the module {name} is missing"),
            Self::Plugin(name) => write!(f, "the plugin for {name} is missing"),
            Self::Header(name) => write!(f, "the header {name} is missing"),
            Self::Library(name) => write!(f, "the library {name} is missing"),
            Self::Program(name) => write!(f, "the program {name} is missing"),
            Self::Variable(name) => write!(f, "the variable {name} is not set"),
            Self::Service(kind) => write!(f, "no {kind} server is running"),
            Self::Feature(name) => write!(f, "the feature {name} is off"),
            Self::TooNew(name) => write!(f, "{name} is too new"),
            Self::Unresolved(name) => write!(f, "no release of {name} fits"),
            Self::Unbuildable(name) => write!(f, "{name} does not build"),
            Self::InstallScript(name) => write!(f, "the install script of {name} fails"),
            Self::Output(name) => write!(f, "{name} has not been built"),
            Self::Interpreter(..) => write!(f, "it needs another version of its language"),
            Self::Unavailable(names) => write!(f, "this sandbox lacks {names}"),
            Self::SystemPackage(name) => write!(f, "Debian has no package {name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_told_from_its_first_error_or_else_by_its_end() {
        let rest = "more\n".repeat(200);
        for error in
            ["src/a.c:3:1: error: no", "[ERROR] Failed to execute", "Build Error at a.txt:3"]
        {
            let log = format!("old.c:1: error: x\n{NEXT_ATTEMPT}\nno error: yet\n{error}\n{rest}");
            assert!(gist_of_failure(&log).starts_with(error));
        }
        assert!(gist_of_failure(&format!("{rest}the end")).ends_with("more\nthe end"));
    }

    #[test]
    fn a_missing_header_library_or_program_leads_to_its_package() {
        for (log, package) in [
            ("a.c:1:10: fatal error: yaml.h: No such file or directory", "libyaml-dev"),
            ("fatal error: openssl/ssl.h: No such file or directory", "libssl-dev"),
            ("/usr/bin/ld: cannot find -lz: No such file", "zlib1g-dev"),
            ("ImportError: libGL.so.1: cannot open shared object file", "libgl1"),
            ("FileNotFoundError: [Errno 2] No such file or directory: 'dot'", "graphviz"),
            ("/bin/sh: 1: jq: not found", "jq"),
            ("Error: pg_config executable not found.", "libpq-dev"),
            ("is `cmake` not installed?", "cmake"),
            ("No such file or directory: 'data.txt'", ""),
            ("fatal error: own.h: No such file or directory", ""),
        ] {
            let remedies =
                system_causes(log).iter().flat_map(Cause::system_remedies).collect::<Vec<_>>();
            let expected =
                Some(Adjustment::SystemPackage(package.into())).filter(|_| !package.is_empty());
            assert_eq!(remedies, Vec::from_iter(expected), "{log}");
        }
    }
}
