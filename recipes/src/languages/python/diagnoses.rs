//! Reading why a Python project's build or tests failed, and what would mend that.

use std::cell::LazyCell;
use std::sync::LazyLock;

use chrono::Months;

use super::guess::change_to_python;
use super::interpreter::{NEWEST_MINOR, OLDEST_MINOR, Supported, minor_of};
use super::modules::top_modules;
use super::native::pure_modes;
use super::needs::Needs;
use super::requirement_text::{package_name, unbounded};
use super::runner_choice::{DJANGO_SETTINGS, own_runners, settings_module};
use super::variables::set_for_tests;
use crate::base::table::look_up;
use crate::base::tree::{file_name, folder_of};
use crate::builds::cause::{Cause, Diagnoses, Diagnosis};
use crate::builds::plan::WORKSPACE;
use crate::builds::spec::{Adjustment, EnvironmentSpec};
use crate::language::layout::is_side_folder;
use crate::language::toolchain::{Origin, Trees};

const MODULES: &str = include_str!("tables/modules.txt");
const PLUGINS: &str = include_str!("tables/plugins.txt");
/// Gigabytes each, so they are installed only if the project itself asks for them in its tests' set.
const HUGE: [&str; 8] =
    ["torch", "torchvision", "tensorflow", "jax", "transformers", "pyspark", "ray", "cupy"];

/// Parts of the standard library, with the first and the last minor version that has each.
const STANDARD: [(&str, u32, u32); 14] = [
    ("cached_property Literal Protocol TypedDict Final prod", 8, 99),
    ("zoneinfo graphlib Annotated removeprefix removesuffix", 9, 99),
    ("ParamSpec TypeAlias TypeGuard pairwise UnionType", 10, 99),
    ("tomllib Self StrEnum Never Unpack UTC TaskGroup", 11, 99),
    ("batched override", 12, 99),
    ("clock", 0, 7),
    ("dummy_threading isAlive", 0, 8),
    ("Mapping MutableMapping Iterable Iterator Callable Sequence MutableSet", 0, 9),
    ("parser formatter symbol", 0, 9),
    ("getargspec formatargspec coroutine binhex", 0, 10),
    ("imp asyncore asynchat smtpd ImpImporter SafeConfigParser", 0, 11),
    ("distutils assertEquals assertRaisesRegexp assertRegexpMatches", 0, 11),
    ("cgi cgitb crypt imghdr pipes telnetlib audioop lib2to3 nntplib uu", 0, 12),
    ("Num Str NameConstant ByteString", 0, 13),
];
const STANDARD_MODULES: &str = "ast asyncio collections configparser datetime enum functools inspect itertools \
    math pkgutil time types typing str Thread";

pub fn causes(log: &str, trees: &Trees) -> Vec<Cause> {
    static ALL: LazyLock<Diagnoses> = LazyLock::new(|| {
        Diagnoses::new(&[
            Diagnosis(r"(?:No module named|could not import) '?([\w.]*\w)", missing_module),
            Diagnosis(
                r"Skipped: (?:[Rr]equires |[Nn]eeds )(\w+)|Skipped: (\w+) (?:is )?not (?:installed|available)",
                |name| Cause::Module(name.to_lowercase()),
            ),
            Diagnosis(
                r"requires the (\w+) package to be installed|[Pp]lease install (\w+)",
                Cause::Module,
            ),
            Diagnosis(r"fixture '(\w+)' not found|Unknown config option: (\w+)", Cause::Plugin),
            Diagnosis(r"'(\w+)' not found in `markers`|Unknown pytest\.mark\.(\w+)", Cause::Plugin),
            Diagnosis(r"async def functions? (?:are )?not natively supported", |_| {
                Cause::Plugin("asyncio".into())
            }),
            Diagnosis(
                r"KeyError: '([A-Z][A-Z0-9_]+)'|[Ee]nvironment variable '?([A-Z][A-Z0-9_]+)",
                Cause::Variable,
            ),
            Diagnosis(r"but settings are not configured", |_| {
                Cause::Variable(DJANGO_SETTINGS.into())
            }),
            Diagnosis(r"but settings are not configured|Apps aren't loaded yet", |_| {
                Cause::Plugin(DJANGO_SETTINGS.into())
            }),
            Diagnosis(r"cannot import name ('\w+' from '[\w.]+')", |text| {
                missing_name(&text, 3, 1)
            }),
            Diagnosis(r"module ('[\w.]+' has no attribute '\w+')", |text| {
                missing_name(&text, 1, 3)
            }),
            Diagnosis(
                r"RemovedInPytest\d|PytestRemovedIn\d|called directly\. Fixtures are not|yield tests were removed",
                |_| Cause::TooNew("pytest".into()),
            ),
            Diagnosis(
                r"/site-packages/(\w+)/\S+ in \S+ (?:\S+ ){0,12}?E \w*DeprecationWarning",
                Cause::TooNew,
            ),
            Diagnosis(r"error: ([\w./-]+\.(?:c|cpp)): No such file", Cause::Output),
            Diagnosis(r"does not satisfy Python>=3\.(\d+)", |minor| {
                Cause::Interpreter(minor.parse().unwrap_or(0), 99)
            }),
            Diagnosis(
                r"Because ([\w.-]+) was not found in the package registry",
                Cause::Unresolved,
            ),
            Diagnosis(
                r"there (?:are no versions|is no version) of ([\w.-]+)|only ([\w.-]+)\S* is available",
                Cause::Unbuildable,
            ),
            Diagnosis(r"Failed to (?:download and )?build `([\w.-]+)==", Cause::Unbuildable),
            Diagnosis(
                r"Failed to (?:download and build|download|build) `([\w.-]+)\S* @ (?:git\+|http)",
                Cause::Unresolved,
            ),
            Diagnosis(r"you require ([\w.-]+)|included because `([\w.-]+)`", Cause::Unresolved),
        ])
    });
    let mut causes = ALL.causes(log);
    // What the project itself lacks is no fault of its environment.
    let own = LazyCell::new(|| top_modules(trees.layout, trees.solved));
    causes.retain(|cause| !matches!(cause, Cause::Module(name) | Cause::TooNew(name) if own.contains_key(name)));
    // What a dependency's own build misses says nothing of what the project expects.
    if causes.iter().any(|cause| matches!(cause, Cause::Unbuildable(_))) {
        causes.retain(|cause| !matches!(cause, Cause::TooNew(_)));
    }
    let unknown =
        log.split("unrecognized arguments: ").skip(1).flat_map(|rest| rest.split(' ').take(12));
    let options = unknown
        .filter_map(|word| word.split('=').next())
        .filter(|word| look_up(PLUGINS, word).is_some() && word.starts_with('-'));
    causes.extend(options.map(|option| Cause::Plugin(option.into())));
    causes
}

fn standard(name: &str) -> Option<Cause> {
    let part = STANDARD.iter().find(|(names, ..)| names.split(' ').any(|known| known == name));
    part.map(|(_, first, last)| Cause::Interpreter(*first, *last))
}

/// Python names a missing part of a package only if it has found the package.
fn missing_module(name: String) -> Cause {
    match name.split_once('.') {
        Some((package, _)) => Cause::TooNew(package.into()),
        None => standard(&name).unwrap_or(Cause::Module(name)),
    }
}

/// `text` quotes a module and a name, at these places between its quotes.
fn missing_name(text: &str, module: usize, name: usize) -> Cause {
    let part = |at| text.split('\'').nth(at).unwrap_or("");
    let package = part(module).split('.').next().unwrap_or("");
    let is_standard = STANDARD_MODULES.split(' ').any(|known| known == package);
    let unknown = Cause::Interpreter(0, 99);
    if is_standard {
        standard(part(name)).unwrap_or(unknown)
    } else {
        Cause::TooNew(package.into())
    }
}

pub fn remedies(
    cause: &Cause,
    spec: &EnvironmentSpec,
    trees: &Trees,
    origin: &Origin,
) -> Vec<Adjustment> {
    let project = || trees.solved.subtree(&spec.project_dir);
    match cause {
        Cause::Module(module) => {
            let mut remedies = package_for(&[look_up(MODULES, module), Some(module)], trees);
            remedies.extend(import_path(module, spec, trees));
            remedies
        }
        // A "fixture" that no plugin has may be an argument that the project's own runner passes.
        Cause::Plugin(name) => {
            match package_for(&[look_up(PLUGINS, name), Some(&format!("pytest-{name}"))], trees) {
                none if none.is_empty() => own_runners(&project()),
                packages => packages,
            }
        }
        Cause::Variable(name) => {
            let own = set_for_tests(trees.solved, &project()).remove(name);
            let value =
                own.or_else(|| settings_module(&project()).filter(|_| name == DJANGO_SETTINGS));
            value.map(|value| Adjustment::Variable(name.clone(), value)).into_iter().collect()
        }
        Cause::TooNew(module) => {
            let name = package_name(look_up(MODULES, module).unwrap_or(module));
            let now = spec.package_dates.get(&name).copied().or(spec.as_of);
            let days = [0, 12, 36].map(|months| origin.committed - Months::new(months)).into_iter();
            days.filter(|day| Some(*day) < now)
                .map(|day| Adjustment::DatePackage(name.clone(), day))
                .collect()
        }
        // A later release may have a wheel, and some packages' early files have been replaced.
        Cause::Unbuildable(name) => {
            let later = Adjustment::DatePackage(package_name(name), origin.cutoff);
            Some(later)
                .filter(|_| spec.as_of < Some(origin.cutoff))
                .into_iter()
                .chain(without(name, spec, trees))
                .collect()
        }
        Cause::Output(_) => {
            let modes = pure_modes(trees.solved, &project()).into_iter();
            modes.map(|name| Adjustment::Variable(name, "1".into())).collect()
        }
        Cause::Unresolved(name) => without(name, spec, trees),
        Cause::Interpreter(first, last) => {
            let (supported, now) = (Supported::read(&project()), minor_of(&spec.base_image));
            let Some(now) = now.filter(|now| !(first..=last).contains(&now)) else {
                return Vec::new();
            };
            let fitting = (*first.max(&OLDEST_MINOR)..=*last.min(&NEWEST_MINOR))
                .filter(|minor| supported.allows(*minor));
            fitting
                .min_by_key(|minor| minor.abs_diff(now))
                .and_then(|minor| change_to_python(minor, origin))
                .into_iter()
                .collect()
        }
        _ => Vec::new(),
    }
}

/// `names` are the table's answer, and a name that counts only if the project's own files have it.
fn package_for(names: &[Option<&str>; 2], trees: &Trees) -> Vec<Adjustment> {
    let needs = Needs::of(trees);
    let spellings =
        names[1].into_iter().flat_map(|name| [format!("python-{name}"), format!("py{name}")]);
    let wanted = Vec::from_iter(
        names
            .iter()
            .flatten()
            .map(|name| name.to_string())
            .chain(spellings)
            .map(|name| package_name(&name)),
    );
    let own = wanted
        .iter()
        .find_map(|name| needs.declared.mentioned.iter().rfind(|item| package_name(item) == *name));
    let all = own
        .cloned()
        .into_iter()
        .chain(own.map(|item| unbounded(item)))
        .chain(names[0].map(String::from));
    let is_fit = |item: &String| {
        !HUGE.contains(&&*package_name(item)) && !needs.own_names().contains(&package_name(item))
    };
    all.filter(is_fit).map(Adjustment::Require).collect()
}

/// A helper of the tests that their own runner would have put on the import path.
fn import_path(module: &str, spec: &EnvironmentSpec, trees: &Trees) -> Option<Adjustment> {
    let place = |path| match file_name(path) {
        "__init__.py" if file_name(folder_of(path)) == module => Some(folder_of(folder_of(path))),
        name => (name.strip_suffix(".py") == Some(module)).then(|| folder_of(path)),
    };
    let is_plain = |folder: &&str| {
        is_side_folder(folder) && trees.solved.get(&format!("{folder}/__init__.py")).is_none()
    };
    let folder = trees
        .solved
        .paths()
        .filter_map(place)
        .filter(is_plain)
        .min_by_key(|folder| folder.len())?;
    let folders = spec
        .test_env
        .get("PYTHONPATH")
        .cloned()
        .into_iter()
        .chain([format!("{WORKSPACE}/{folder}")]);
    Some(Adjustment::Variable("PYTHONPATH".into(), Vec::from_iter(folders).join(":")))
}

/// Only what the tests ask for can be done without. The tests then show whether they needed it.
fn without(name: &str, spec: &EnvironmentSpec, trees: &Trees) -> Vec<Adjustment> {
    let name = package_name(name);
    let asked =
        spec.requirements.iter().filter(|item| package_name(item) == name && name != "pytest");
    let is_project = Needs::of(trees).declared.name == Some(name.clone());
    asked
        .cloned()
        .map(Adjustment::Drop)
        .chain(is_project.then_some(Adjustment::DropExtras))
        .collect()
}

pub fn blames_commit(log: &str) -> bool {
    const SIGNS: [&str; 7] = [
        ": error: ",
        "Error compiling Cython",
        "SyntaxError",
        "FileNotFoundError",
        "does not exist",
        "Unable to determine which files",
        "No file/folder found",
    ];
    SIGNS.iter().any(|sign| log.contains(sign))
}
