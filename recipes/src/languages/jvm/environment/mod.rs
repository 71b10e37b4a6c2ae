//! The builds of a project for the JVM: its tools and dependencies in a layer, and one real build,
//! which shows how each module is compiled and tested.

mod skeleton;
mod versions;

use std::sync::LazyLock;

use super::layout::JVM;
use super::project::{MAVEN, Plan};
use super::runners;
use crate::base::text::{shell_word, shell_words};
use crate::builds::cause::{Cause, Diagnoses, Diagnosis};
use crate::builds::plan::VENV;
use crate::builds::spec::{Adjustment, EnvironmentSpec};
use crate::builds::steps::{
    SKELETON, compiler_base, exporting, online, program, with_own_command, write_packed, writing,
};
use crate::builds::tool::{self, With};
use crate::language::toolchain::{
    Environment, Origin, PINS_FILE, Resolution, Toolchain, Trees, Wish,
};
use crate::vocabulary::{Part, Profile};
use versions::JDK;

const PROGRAM: &str = "task-jvm";
const HELPERS: &str = "/opt/venv/helpers";
const FOR_ALL: [(&str, &str); 2] =
    [("Trust.java", include_str!("Trust.java")), ("Compile.java", include_str!("Compile.java"))];
const FOR_MAVEN: [(&str, &str); 4] = [
    ("TaskExtension.java", include_str!("TaskExtension.java")),
    ("Releases.java", include_str!("Releases.java")),
    ("Description.java", include_str!("Description.java")),
    ("META-INF/plexus/components.xml", include_str!("components.xml")),
];
const FOR_GRADLE: [(&str, &str); 1] = [("task.gradle", include_str!("task.gradle"))];

pub const TOOLCHAIN: Part<Toolchain> = Part(
    JVM,
    &Toolchain {
        base: |image| {
            let script = program(include_str!("task_jvm.py"));
            compiler_base(
                image,
                &tool::REGISTRY,
                "/usr/local/bin",
                "true",
                Some((PROGRAM, &script)),
            )
        },
        guesses,
        resolution,
        runners: &runners::ALL,
        causes,
        remedies,
        // Which modules are fetched for depends on the change, so an era's first commit would share no layer.
        is_build_file: |_| false,
        blames_commit: |_| true,
        is_dependency,
        repair_notes: include_str!("../repair.md"),
        granted: |wish, _, _| match wish {
            Wish::Version(major) => {
                versions::jdk_from(major.parse().ok()?).map(Adjustment::Require)
            }
            Wish::Dependency(pin) => is_dependency(pin).then(|| Adjustment::Require(pin.into())),
            Wish::Day(_) | Wish::Runner(_) => None,
        },
    },
);

fn is_dependency(text: &str) -> bool {
    tool::split(text).is_some_and(|(name, _)| [JDK, "maven", "gradle"].contains(&name))
}

fn guesses(trees: &Trees, profile: &Profile, origin: &Origin) -> Vec<EnvironmentSpec> {
    let (plan, given) =
        (Plan::of(trees, profile.test_runner), profile.dependencies.clone().unwrap_or_default());
    let spec = EnvironmentSpec {
        base_image: profile.base_image.clone().unwrap_or(origin.default_image.into()),
        test_runner: Some(plan.tool),
        ..EnvironmentSpec::given(&plan.folder, profile)
    };
    let is_open = |pin: &String| {
        tool::split(pin).is_some_and(|(name, _)| tool::version_in(&given, name).is_none())
    };
    let with = |pins: [String; 2]| EnvironmentSpec {
        requirements: pins.into_iter().filter(is_open).chain(given.clone()).collect(),
        ..spec.clone()
    };
    let mut all = Vec::from_iter(
        versions::to_try(trees.solved, &plan, origin.committed).into_iter().map(with),
    );
    all.dedup();
    all
}

fn resolution(spec: &EnvironmentSpec, trees: &Trees, _: &Origin) -> Resolution {
    let plan = Plan::of(trees, spec.test_runner);
    let step = |name: &str, with| {
        tool::step(&format!("{name}={}", tool::version_in(&spec.requirements, name)?), with)
    };
    let mut layer = Vec::from_iter(
        [step(JDK, With::Libraries), step(plan.tool.0, With::Nothing)].into_iter().flatten(),
    );
    let helpers =
        FOR_ALL.iter().chain(if plan.tool == MAVEN { &FOR_MAVEN[..] } else { &FOR_GRADLE });
    let helpers = String::from_iter(
        helpers.map(|(name, text)| writing(&format!("{HELPERS}/{name}"), text) + " && "),
    );
    layer.push(format!(
        "mkdir -p {HELPERS}/META-INF/plexus {SKELETON} && {helpers}{PROGRAM} prepare"
    ));

    let mut sides =
        Vec::from([trees.solved, trees.start].map(|tree| skeleton::of(tree, trees.layout, &plan)));
    sides.dedup();
    let names = Vec::from_iter((0..sides.len()).map(|at| format!("side-{at}.json")));
    for (name, side) in names.iter().zip(&sides) {
        layer.extend(write_packed(name, &serde_json::json!(side).to_string()));
    }
    let (plan, files) = (
        serde_json::json!(plan).to_string(),
        names.iter().map(|name| format!("{SKELETON}/{name}")),
    );
    let command = |verb: &str, more: String| {
        format!("{}{PROGRAM} {verb} {} {more}", exporting(spec), shell_word(&plan))
    };
    let fetch = command("fetch", format!("{} && chmod -R a+rX {VENV}", shell_words(files)));
    let install = command("build", format!("{VENV}/described.json"));
    let mut unpinned = Environment::new(TOOLCHAIN, spec, layer, with_own_command(install, spec));
    if !sides.iter().any(skeleton::names_a_snapshot) {
        unpinned.layer.push(fetch);
        return Resolution::pinned(unpinned);
    }
    let pins_file = format!("{VENV}/{PINS_FILE}");
    let finding = unpinned.layer().then(online(vec![format!("touch {pins_file} && {fetch}")]));
    Resolution {
        key: finding.key(),
        plan: Some(finding),
        runs_project: false,
        unpinned,
        layer_from_pins: Box::new(move |pins| {
            vec![format!("{} && {fetch}", writing(&pins_file, pins))]
        }),
    }
}

fn causes(log: &str, _: &Trees) -> Vec<Cause> {
    static ALL: LazyLock<Diagnoses> = LazyLock::new(|| {
        Diagnoses::new(&[
            Diagnosis(
                r"invalid (?:target|source) release: (\d\d?)\b[^.]|release version (\d\d) not supported|languageVersion=(\d+)|requires (?:at least )?(?:JVM|Java|JDK) (?:runtime version )?(\d\d)",
                |major| Cause::Interpreter(major.parse().unwrap_or(0), u32::MAX),
            ),
            Diagnosis(r"class file (?:has wrong )?version (\d\d)\.0[,)]", |version| {
                Cause::Interpreter(version.parse().unwrap_or(0_u32).saturating_sub(44), u32::MAX)
            }),
            Diagnosis(r"(?:invalid flag|Unrecognized option): --(?:release|add-)", |_| {
                Cause::Interpreter(9, u32::MAX)
            }),
            Diagnosis(r"requires Maven version", |_| Cause::Unresolved("maven".into())),
        ])
    });
    ALL.causes(log)
}

fn remedies(cause: &Cause, spec: &EnvironmentSpec, _: &Trees, _: &Origin) -> Vec<Adjustment> {
    let now = tool::version_in(&spec.requirements, JDK)
        .and_then(|own| tool::numbers(own).first().copied());
    let pin = match cause {
        Cause::Interpreter(least, _) if Some(*least) > now => versions::jdk_from(*least),
        Cause::Unresolved(_) => Some(versions::newest_maven()),
        _ => None,
    };
    Vec::from_iter(pin.map(Adjustment::Require))
}
