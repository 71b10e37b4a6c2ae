//! What a failed install or test says of its environment, and what would mend that.

use std::sync::LazyLock;

use chrono::Days;

use super::building;
use crate::base::tree::is_within;
use crate::builds::cause::{Cause, Diagnoses, Diagnosis};
use crate::builds::spec::{Adjustment, EnvironmentSpec};
use crate::language::toolchain::{Origin, Trees};
use crate::languages::javascript::manifests::{Workspace, is_dependency};
use crate::languages::javascript::tools::{NEWEST_NODE, image_of, major_of};
use crate::pattern;

pub const BROWSER: &str = "chromium";
/// Where the usual drivers look for a browser. `modules.py` puts Debian's there.
pub const BROWSER_VARIABLES: [(&str, &str); 3] = [
    ("CHROME_BIN", "/opt/venv/bin/task-browser"),
    ("PLAYWRIGHT_BROWSERS_PATH", "/opt/venv/browsers"),
    ("PUPPETEER_EXECUTABLE_PATH", "/opt/venv/bin/task-browser"),
];
const OLD_HASHES: (&str, &str) = ("NODE_OPTIONS", "--openssl-legacy-provider");
const NO_PLAYWRIGHT: &str = r"Executable doesn't exist at \S*chromium";
const NO_PUPPETEER: &str = r"Could not find (?:Chrome|Chromium|expected browser)";

pub fn causes(log: &str, trees: &Trees) -> Vec<Cause> {
    static ALL: LazyLock<Diagnoses> = LazyLock::new(|| {
        Diagnoses::new(&[
            Diagnosis(r"the install script of (\S+) failed", Cause::InstallScript),
            Diagnosis(
                r"No (?:matching version found|versions available) for (@?[^@\s]+)",
                Cause::Unresolved,
            ),
            Diagnosis(
                r#"Cannot find (?:module|package|dependency) '([^']+)'|Failed to resolve (?:import|entry for package) "([^"]+)"|Failed to load url (\S+)|(jest-environment-[\w-]+) cannot be found"#,
                Cause::Module,
            ),
            Diagnosis(NO_PLAYWRIGHT, |_| Cause::Program(BROWSER.into())),
            Diagnosis(NO_PLAYWRIGHT, |_| Cause::Variable(BROWSER_VARIABLES[1].0.into())),
            Diagnosis(NO_PUPPETEER, |_| Cause::Program(BROWSER.into())),
            Diagnosis(NO_PUPPETEER, |_| Cause::Variable(BROWSER_VARIABLES[2].0.into())),
            Diagnosis("ERR_OSSL_EVP_UNSUPPORTED|digital envelope routines::unsupported", |_| {
                Cause::Variable(OLD_HASHES.0.into())
            }),
            Diagnosis(
                r"requires (?:at least )?Node|No such built-in module|node: bad option|ERR_REQUIRE_ESM|require\(\) of ES Module|module 'node:\w+' does not provide|Unknown file extension .\.ts|\b(?:fetch|structuredClone|ReadableStream|Blob|File|FormData|crypto) is not defined",
                |_| Cause::Interpreter(0, 0),
            ),
        ])
    });
    let workspace = Workspace::of(trees.solved, trees.layout.project_dir());
    let is_own = |name: &str| {
        name.starts_with(['.', '/', '#']) || workspace.all().any(|own| is_within(name, own.name()))
    };
    let narrowed = |cause| match cause {
        Cause::Module(name) if is_own(&name) && !name.starts_with("/opt/") => Cause::Output(name),
        Cause::Module(name) => Cause::Module(
            pattern!(r"^(@[^/]+/)?[^/]*").find(&name).map_or("", |own| own.as_str()).into(),
        ),
        other => other,
    };
    ALL.causes(log).into_iter().map(narrowed).collect()
}

pub fn remedies(
    cause: &Cause,
    spec: &EnvironmentSpec,
    trees: &Trees,
    origin: &Origin,
) -> Vec<Adjustment> {
    match cause {
        Cause::InstallScript(name) => vec![Adjustment::SkipScript(name.clone())],
        Cause::Unresolved(_) => {
            let days = [origin.committed, origin.committed + Days::new(1)]
                .map(|day| day.min(origin.cutoff));
            days.into_iter()
                .filter(|day| spec.as_of.is_some_and(|now| now < *day))
                .map(Adjustment::DateAll)
                .collect()
        }
        Cause::Output(_) if spec.build_steps.is_empty() => {
            vec![Adjustment::Build(building::steps(trees))]
        }
        // Any other name may be an alias of the project's, and a stranger's package in the registry.
        Cause::Module(name) => {
            let workspace = Workspace::of(trees.solved, trees.layout.project_dir());
            let listed =
                workspace.all().flat_map(|own| own.dependencies()).find(|(own, _)| own == name);
            let wanted =
                listed.map(|(_, range)| format!("{name}@{range}")).filter(|own| is_dependency(own));
            let is_tool = pattern!(r"^(jsdom|happy-dom|jest-environment-jsdom)$").is_match(name);
            Vec::from_iter(wanted.or(is_tool.then(|| name.clone())).map(Adjustment::Require))
        }
        Cause::Variable(name) => {
            let known =
                BROWSER_VARIABLES.iter().chain([&OLD_HASHES]).filter(|(own, _)| own == name);
            known.map(|(_, value)| Adjustment::Variable(name.clone(), value.to_string())).collect()
        }
        Cause::Interpreter(..) => {
            let next = major_of(&spec.base_image)
                .map(|major| major + 2)
                .filter(|major| *major <= NEWEST_NODE);
            Vec::from_iter(next.map(|major| Adjustment::Image(image_of(major), None)))
        }
        _ => Vec::new(),
    }
}
