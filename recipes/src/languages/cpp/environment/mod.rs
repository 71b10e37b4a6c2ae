//! The builds of a project that CMake describes: its tools and downloads in a layer, and one real
//! build, which every later one starts from.

mod reading;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use chrono::Datelike;
use serde_json::json;

use super::layout::{CPP, is_of_the_build};
use super::runner::CTEST;
use crate::base::text::shell_word;
use crate::base::tree::FileTree;
use crate::builds::cause::{Cause, Diagnoses, Diagnosis};
use crate::builds::plan::VENV;
use crate::builds::spec::{Adjustment, EnvironmentSpec};
use crate::builds::steps::{
    SKELETON, compiler_base, exporting, program, with_own_command, write_packed, writing,
};
use crate::builds::tool::{self, With};
use crate::language::toolchain::{Environment, Origin, Resolution, Toolchain, Trees, Wish};
use crate::pattern;
use crate::vocabulary::{Part, Profile, TestScope};
use reading::Build;

const PROGRAM: &str = "task-cmake";
const COMPILER: &str = "gxx";
/// Each with the first year whose commits get it.
const COMPILERS: [(&str, i32); 4] =
    [("8.5.0", 0), ("10.4.0", 2021), ("12.4.0", 2023), ("14.3.0", 2025)];
/// The last CMake that takes every old project as it is.
const TOOLS: [&str; 2] = ["cmake=3.31.8", "ninja=1.12.1"];
/// The feature under which the layer lets the build download what it wants.
const DOWNLOADS: &str = "downloads";
const MAX_READ_BYTES: usize = 20_000;

pub const TOOLCHAIN: Part<Toolchain> = Part(
    CPP,
    &Toolchain {
        base: |image| {
            let script = program(include_str!("task_cmake.py"));
            compiler_base(
                image,
                &tool::REGISTRY,
                "/usr/local/bin",
                "true",
                Some((PROGRAM, &script)),
            )
        },
        guesses,
        resolution: |spec, trees, origin| Resolution::pinned(environment(spec, trees, origin)),
        runners: &[CTEST],
        causes,
        remedies: |cause, spec, _, _| match cause {
            Cause::Interpreter(..) => Vec::from_iter(later_compiler(spec).map(Adjustment::Require)),
            Cause::Unresolved(_) => vec![Adjustment::Require("cmake=4.1.2".into())],
            Cause::Feature(name) => vec![Adjustment::Feature(name.clone())],
            _ => Vec::new(),
        },
        is_build_file: |_| false,
        blames_commit: |_| true,
        is_dependency,
        repair_notes: include_str!("../repair.md"),
        granted: |wish, _, _| match wish {
            Wish::Version(major) => compiler_from(major.parse().ok()?).map(Adjustment::Require),
            Wish::Dependency(pin) => is_dependency(pin).then(|| Adjustment::Require(pin.into())),
            Wish::Day(_) | Wish::Runner(_) => None,
        },
    },
);

fn is_dependency(text: &str) -> bool {
    tool::split(text).is_some_and(|(name, _)| [COMPILER, "cmake", "ninja"].contains(&name))
}

fn compiler_from(least: u32) -> Option<String> {
    COMPILERS
        .iter()
        .find(|(own, _)| tool::numbers(own)[0] >= least)
        .map(|(own, _)| format!("{COMPILER}={own}"))
}

fn later_compiler(spec: &EnvironmentSpec) -> Option<String> {
    compiler_from(tool::numbers(tool::version_in(&spec.requirements, COMPILER)?).first()? + 1)
}

fn guesses(trees: &Trees, profile: &Profile, origin: &Origin) -> Vec<EnvironmentSpec> {
    let (folder, given) =
        (trees.layout.project_dir(), profile.dependencies.clone().unwrap_or_default());
    let build = Build::of(trees.solved, folder);
    let mut spec = EnvironmentSpec {
        base_image: profile.base_image.clone().unwrap_or(origin.default_image.into()),
        test_args: [build.options(), profile.test_args.clone()].concat(),
        features: profile.features.iter().flatten().cloned().collect(),
        requirements: given.iter().cloned().collect(),
        ..EnvironmentSpec::given(folder, profile)
    };
    spec.system_packages.extend(build.system_packages());
    if tool::version_in(&given, COMPILER).is_some() {
        return vec![spec];
    }
    let dated =
        COMPILERS.iter().rfind(|own| own.1 <= origin.committed.year()).unwrap_or(&COMPILERS[0]);
    // Debian's libraries were made by its GCC 12, and an earlier one cannot link those in C++.
    let least =
        tool::numbers(dated.0)[0].max(if build.links_the_system_s_classes() { 12 } else { 0 });
    spec.requirements.extend(compiler_from(least));
    let later = later_compiler(&spec).map(|pin| spec.clone().with(&Adjustment::Require(pin)));
    [spec].into_iter().chain(later).collect()
}

fn environment(spec: &EnvironmentSpec, trees: &Trees, origin: &Origin) -> Environment {
    let pins = Vec::from_iter(spec.requirements.iter().cloned().chain(TOOLS.map(String::from)));
    let step = |(name, with): (&str, With)| {
        tool::step(&format!("{name}={}", tool::version_in(&pins, name)?), with)
    };
    let tools =
        [(COMPILER, With::Everything), ("cmake", With::Libraries), ("ninja", With::Libraries)];
    let mut layer = Vec::from_iter(tools.into_iter().filter_map(step));
    layer.push(format!(
        "{} && {PROGRAM} prepare",
        writing(&format!("{VENV}/task.cmake"), include_str!("task.cmake"))
    ));

    let plan = json!({"folder": Build::of(trees.solved, &spec.project_dir).folder, "options": spec.test_args});
    let command = |verb: &str| {
        format!("{}{PROGRAM} {verb} {}", exporting(spec), shell_word(&plan.to_string()))
    };
    if spec.features.contains(DOWNLOADS) {
        let mut sides = vec![skeleton(trees.start), skeleton(trees.solved)];
        sides.dedup();
        layer.push(format!("mkdir -p {SKELETON}"));
        layer.extend(write_packed("sides.json", &json!(sides).to_string()));
        layer.push(format!("{} {SKELETON}/sides.json", command("fetch")));
    }
    let only = (origin.test_scope == TestScope::Changed).then(|| trees.changed_test_modules());
    let install = format!("{} {}", command("install"), shell_word(&json!(only).to_string()));
    Environment::new(TOOLCHAIN, spec, layer, with_own_command(install, spec))
}

/// The build's own files, and the others empty. A build may also read its version from a file.
fn skeleton(tree: &FileTree) -> BTreeMap<&str, String> {
    let is_read = |path: &str| {
        is_of_the_build(path) || pattern!(r"(?i)version[^/]*$|\.patch$").is_match(path)
    };
    let text = |path, file: &crate::base::tree::File| match is_read(path)
        && (is_of_the_build(path) || file.content.len() < MAX_READ_BYTES)
    {
        true => file.text().into_owned(),
        false => String::new(),
    };
    tree.iter().map(|(path, file)| (path, text(path, file))).collect()
}

fn causes(log: &str, _: &Trees) -> Vec<Cause> {
    static ALL: LazyLock<Diagnoses> = LazyLock::new(|| {
        Diagnoses::new(&[
            Diagnosis(
                r#"Could NOT find (\w+) \(missing[^\n]*\n(?:[^\n]*\n){0,2}Call Stack|configuration file provided by\s+"(\w+)""#,
                |name| Cause::Library(name.to_lowercase()),
            ),
            Diagnosis(r"CMake 4\.\S+ or higher is required", |_| Cause::Unresolved("cmake".into())),
            Diagnosis(
                r"requires the language dialect|unrecognized command.line option .-std=|is not known to\s+CXX compiler|fatal error: (?:span|concepts|ranges|bit|compare|format|source_location|coroutine|expected): No such",
                |_| Cause::Interpreter(0, 0),
            ),
            Diagnosis("the build wants to download", |_| Cause::Feature(DOWNLOADS.into())),
        ])
    });
    ALL.causes(log)
}
