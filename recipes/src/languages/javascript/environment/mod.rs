//! The builds of a package: its dependencies in a layer, and links to those in its workspace.

mod building;
mod diagnoses;
mod managers;
mod node_version;
mod skeleton;

use chrono::Days;
use diagnoses::{BROWSER, BROWSER_VARIABLES};
use managers::{LOCKS, Manager, NPM_LOCK};
use serde_json::json;

use super::commands::{Commands, KARMA, NODE_TEST};
use super::layout::JAVASCRIPT;
use super::manifests::{Workspace, is_dependency};
use super::runners::{self, REBUILD};
use super::tools::{NEWEST_NODE, OLDEST_NODE, REGISTRY, image_of};
use crate::base::text::{shell_word, shell_words};
use crate::base::tree::join;
use crate::builds::plan::{BuildPlan, VENV, WORKSPACE};
use crate::builds::spec::{Adjustment, EnvironmentSpec};
use crate::builds::steps::{
    SKELETON, compiler_base, entering, online, program, with_own_command, write_packed,
    write_skeleton, writing_program,
};
use crate::language::toolchain::{
    Environment, Origin, PINS_FILE, Resolution, Toolchain, Trees, Wish, quarter_of,
};
use crate::vocabulary::{Part, Profile};

const MODULES: &str = "task-modules";
const NO_RUNNER: &str = "no test runner that Slipway can drive was found. It knows Jest, Vitest, Mocha, node:test, \
    tape and AVA. Tests that need a browser must use Karma, or start the browser themselves";

pub const TOOLCHAIN: Part<Toolchain> = Part(
    JAVASCRIPT,
    &Toolchain {
        base,
        guesses,
        resolution,
        runners: &runners::ALL,
        causes: diagnoses::causes,
        remedies: diagnoses::remedies,
        // With no lock file the date decides, so an era's first commit would share no layer with the rest.
        is_build_file: |path| LOCKS.contains(&path),
        blames_commit: |_| true,
        is_dependency,
        repair_notes: include_str!("../repair.md"),
        granted,
    },
);

fn base(image: &str) -> BuildPlan {
    let prepare = writing_program(REBUILD, include_str!("rebuild.py"));
    compiler_base(
        image,
        &REGISTRY,
        "/usr/local/bin",
        &prepare,
        Some((MODULES, &program(include_str!("modules.py")))),
    )
}

fn guesses(trees: &Trees, profile: &Profile, origin: &Origin) -> Vec<EnvironmentSpec> {
    let commands = Commands::of(trees);
    let (workspace, manager) =
        (commands.workspace(), Manager::of(trees.solved, commands.workspace()));
    let runner = commands.chosen(profile.test_runner, &[]).first().map(|own| own.runner);
    let least = manager
        .as_ref()
        .map_or(0, |own| own.least_node)
        .max(if runner == Some(NODE_TEST) { 20 } else { 0 });
    let node = node_version::chosen(trees.solved, &workspace.top, origin.committed, least);
    let mut first = EnvironmentSpec {
        base_image: profile.base_image.clone().unwrap_or_else(|| image_of(node)),
        requirements: profile
            .dependencies
            .iter()
            .flatten()
            .filter(|own| is_dependency(own))
            .cloned()
            .collect(),
        build_steps: profile.build_steps.clone(),
        test_runner: runner,
        test_args: profile.test_args.clone(),
        ..EnvironmentSpec::given(trees.layout.project_dir(), profile)
    };
    if runner.is_none() {
        return vec![first];
    }
    if runner == Some(KARMA) {
        first.system_packages.insert(BROWSER.into());
        first
            .test_env
            .entry(BROWSER_VARIABLES[0].0.into())
            .or_insert(BROWSER_VARIABLES[0].1.into());
    }
    if first.build_steps.is_empty() && building::is_plainly_needed(trees) {
        first.build_steps = building::steps(trees);
    }
    let dated = EnvironmentSpec {
        as_of: Some(quarter_of(origin.committed).min(origin.cutoff)),
        ..first.clone()
    };
    let mut all = Vec::from_iter(manager.map(|_| first).into_iter().chain([dated]));
    // Tests that load stale output only fail, and name nothing that is missing.
    if all[0].build_steps.is_empty() && !trees.layout.generated.is_empty() {
        all.insert(1, EnvironmentSpec { build_steps: building::steps(trees), ..all[0].clone() });
    }
    all.dedup();
    all
}

fn granted(wish: Wish, _: &Trees, origin: &Origin) -> Option<Adjustment> {
    match wish {
        Wish::Version(text) => {
            let major = text
                .parse()
                .ok()
                .filter(|major| (OLDEST_NODE..=NEWEST_NODE).contains(major) && major % 2 == 0)?;
            Some(Adjustment::Image(image_of(major), None))
        }
        Wish::Day(day) => (day <= origin.cutoff).then_some(Adjustment::DateAll(day)),
        Wish::Dependency(text) => is_dependency(text).then(|| Adjustment::Require(text.into())),
        Wish::Runner(name) => runners::ALL
            .iter()
            .any(|own| own.name == name)
            .then(|| Adjustment::Runner(name, Vec::new())),
    }
}

fn install(spec: &EnvironmentSpec, trees: &Trees) -> String {
    let mut install = format!("{}{MODULES} link", entering(WORKSPACE, spec));
    if !spec.build_steps.is_empty() {
        let build = json!({"folder": spec.project_dir, "steps": spec.build_steps, "outputs": trees.layout.generated});
        install += &format!(" && {REBUILD} {}", shell_word(&build.to_string()));
    }
    with_own_command(install, spec)
}

fn resolution(spec: &EnvironmentSpec, trees: &Trees, origin: &Origin) -> Resolution {
    if spec.test_runner.is_none() {
        let refusal = format!("echo {} && exit 1", shell_word(NO_RUNNER));
        return Resolution::pinned(Environment::new(TOOLCHAIN, spec, Vec::new(), refusal));
    }
    let workspace = Workspace::of(trees.solved, &spec.project_dir);
    let locked = Manager::of(trees.solved, &workspace).filter(|_| spec.as_of.is_none());
    let manifests = write_skeleton(&skeleton::of(trees.solved, &workspace, locked.is_some()));
    let mut environment = Environment::new(TOOLCHAIN, spec, manifests, install(spec, trees));

    let (top, skipped) = (spec.project_dir.clone(), shell_words(&spec.skipped_scripts));
    let enter = format!("cd {} && {MODULES}", shell_word(&format!("{SKELETON}/{top}")));
    let day = spec.as_of.unwrap_or((origin.committed - Days::new(1)).min(origin.cutoff));
    let more = (!spec.requirements.is_empty())
        .then(|| format!(" && {MODULES} add {day} {}", shell_words(&spec.requirements)));
    let resolve = format!("{enter} lock {day} >{VENV}/{PINS_FILE}");
    // It is all one step, since a sandbox without images copies what each step leaves.
    let fetch = move |manager: &Manager, lock: &str| {
        let command = format!("{enter} fetch {} {skipped}", shell_word(&manager.words));
        let mut commands = write_packed(&join(&top, manager.lock), lock);
        commands.push(command.trim_end().to_owned() + more.as_deref().unwrap_or(""));
        commands
    };
    if let Some(manager) = locked {
        let lock = trees.solved.text(&workspace.top.path(manager.lock)).unwrap_or_default();
        let lock =
            if manager.lock.ends_with(".json") { skeleton::plain_lock(&lock) } else { lock.into() };
        environment.layer.extend(fetch(&manager, &lock));
        return Resolution::pinned(environment);
    }
    let plan = environment.layer().then(online(vec![resolve]));
    Resolution {
        key: plan.clone().then(online(fetch(&Manager::npm(), NPM_LOCK))).key(),
        plan: Some(plan),
        runs_project: false,
        unpinned: environment,
        layer_from_pins: Box::new(move |pins| fetch(&Manager::npm(), &skeleton::plain_lock(pins))),
    }
}
