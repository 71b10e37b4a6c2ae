//! The `pipeline` section of a campaign file: the recipe, and its options with their defaults.

use slipway_recipes::audit::Effort;
use slipway_recipes::languages;
use slipway_recipes::task::portability::refuse_expired;
use slipway_recipes::vocabulary::{Profile, Recipe, Rules, TestLimits};

use super::section::{Field, Read, Section};
use super::values::{
    LARGE, date, feature, host, image, licence, repository_path, requirement, system_package,
    test_variable,
};
use crate::data::{JobId, Selection};

/// A repository's first candidates are read in one step of the ledger.
const MAX_TRIAL: u64 = 100;

pub fn recipe(pipeline: &Section, from_urls: bool) -> Read<Recipe> {
    let all = [Recipe::SweNext, Recipe::SweGen];
    let name = pipeline.read("name", |field| field.one_of(&all.map(Recipe::pipeline)))?;
    let implied = all.into_iter().find(|recipe| Some(recipe.pipeline()) == name);
    match (pipeline.read("recipe", Field::choice::<Recipe>)?, implied) {
        (Some(recipe), Some(implied)) if recipe != implied => Err(pipeline
            .field("name")
            .error(format!("the recipe {recipe} belongs to the pipeline {}", recipe.pipeline()))),
        (given, _) => Ok(given.or(implied).unwrap_or(if from_urls {
            Recipe::SweGen
        } else {
            Recipe::SweNext
        })),
    }
}

pub fn selection(options: &Section, recipe: Recipe) -> Read<Selection> {
    let target = options.read("target", |field| number_or(field, "all", LARGE as u64))?;
    let candidates = if recipe == Recipe::SweGen { 40 } else { 80 };
    Ok(Selection {
        target: target.unwrap_or(options.get("target_per_repo").is_none().then_some(20)),
        max_candidates: options.number("max_candidates", 1..=LARGE, candidates)?,
        history_limit: options.number("history_limit", 1..=LARGE, 2000)?,
        max_prs: options.number("max_prs", 1..=LARGE, 300)?.min(JobId::MAX_PER_REPO),
    })
}

pub fn rules(options: &Section, recipe: Recipe) -> Read<Rules> {
    let defaults = Rules::defaults(recipe);
    let is_audited = options.flag("audit")?;
    let bound = |key, default| options.number(key, 1..=LARGE, default);
    let review_rounds = options.number("review_rounds", 0..=10, 2)?;
    let day = |key| options.parsed(key, date);
    let (since, until) = (day("since")?, day("until")?);
    if let Some((since, _)) = since.zip(until).filter(|(since, until)| since > until) {
        return Err(options
            .field("until")
            .error(format!("it is before `since`, which is {since}")));
    }
    Ok(Rules {
        recipe,
        since,
        until,
        commits: options.flag("commits")?,
        is_patch_length_default: options.get("max_patch_length").is_none(),
        max_non_test_files: bound("max_non_test_files", defaults.max_non_test_files)?,
        max_non_test_edited_lines: bound(
            "max_non_test_edited_lines",
            defaults.max_non_test_edited_lines,
        )?,
        max_patch_length: bound("max_patch_length", defaults.max_patch_length)?,
        force_generate_instruction: options.flag("force_generate_instruction")?,
        accept: options.choice("accept", defaults.accept)?,
        test_scope: options.choice("test_scope", defaults.test_scope)?,
        left_to_default: ["accept", "test_scope"]
            .into_iter()
            .filter(|key| options.get(key).is_none())
            .map(String::from)
            .collect(),
        reruns: options.number("reruns", 0..=100, defaults.reruns)?,
        agent_setup_network: options.choice("agent_setup_network", defaults.agent_setup_network)?,
        audit: Some(effort(options)?).filter(|_| is_audited),
        repair_rounds: options.number("repair_rounds", 0..=50, defaults.repair_rounds)?,
        model_repair: options.flag("model_repair")?,
        submodule_hosts: checked_list(options, "submodule_hosts", host)?.unwrap_or_default(),
        review_rounds: (options.flag("review")? || options.flag("strengthen")?)
            .then_some(review_rounds),
        strengthen: options.flag("strengthen")?,
        remake: false,
        reward: options.choice("reward", defaults.reward)?,
        decoys: options.choice("decoys", defaults.decoys)?,
        examples: options.get("examples").is_none() || options.flag("examples")?,
        target_per_repo: options.read("target_per_repo", |f| f.number(1..=LARGE as u64))?,
        give_up_after: options
            .read("give_up_after", |field| number_or(field, "never", MAX_TRIAL))?
            .map_or(defaults.give_up_after, |given| given.map(|number| number as u32)),
        licences: checked_list(options, "licences", licence)?.unwrap_or_default(),
        excluded: checked_list(options, "exclude_candidate_ids", |text| Ok(text.into()))?
            .unwrap_or_default(),
        given_cutoff: day("dependency_cutoff")?,
        profile: profile(options)?,
    })
}

/// `None` for the `word` that lifts the bound.
fn number_or(field: &Field, word: &str, most: u64) -> Read<Option<u64>> {
    let upper = if most < LARGE as u64 { format!(" to {most}") } else { String::new() };
    match field.text()? {
        text if text.eq_ignore_ascii_case(word) => Ok(None),
        text => field.number(1..=most).map(Some).map_err(|_| {
            field.error(format!("expected a whole number from 1{upper}, or `{word}`, not `{text}`"))
        }),
    }
}

fn checked_list(
    options: &Section,
    key: &str,
    check: fn(&str) -> Result<String, String>,
) -> Read<Option<Vec<String>>> {
    options.read(key, |field| field.list(|item| item.parsed(check)))
}

fn effort(options: &Section) -> Read<Effort> {
    let defaults = Effort::default();
    Ok(Effort {
        runs: options.number("audit_runs", 1..=100, defaults.runs)?,
        budget_sec: options.number("audit_budget_sec", 0..=86_400, defaults.budget_sec)?,
    })
}

fn profile(options: &Section) -> Read<Profile> {
    let paths =
        |key| Ok(checked_list(options, key, repository_path)?.filter(|all| !all.is_empty()));
    let texts = |key| Ok(checked_list(options, key, |text| Ok(text.into()))?.unwrap_or_default());
    let (limits, runners) = (TestLimits::default(), languages::runner_choices());
    let test_command = options.read("test_command", Field::text)?.map(String::from);
    let by_command = test_command.as_ref().map(|_| languages::by_command());
    let agreeing = |field: &Field| {
        let language = field.choice_of(&languages::names())?;
        field.parsed(|_| match (by_command, language == languages::by_command()) {
            (Some(own), false) => {
                Err(format!("with `test_command` it can only be {}", serde_json::json!(own)))
            }
            (None, true) => Err("this language needs a `test_command`".into()),
            _ => Ok(language),
        })
    };
    let report = |text: &str| match by_command {
        Some(_) => repository_path(&text.replace(['*', '?'], "x")).map(|_| text.to_owned()),
        None => Err("it needs a `test_command`".into()),
    };
    Ok(Profile {
        language: options.read("language", agreeing)?.or(by_command),
        test_report: options.parsed("test_report", report)?,
        test_command,
        source_paths: paths("source_paths")?,
        test_paths: paths("test_paths")?,
        base_image: options.parsed("base_image", |text| refuse_expired(image(text)?))?,
        dependencies: checked_list(options, "dependencies", requirement)?,
        install_command: options.read("install_command", Field::text)?.map(String::from),
        pytest_args: texts("pytest_args")?,
        test_selectors: texts("test_selectors")?,
        project_dir: options.parsed("project_dir", repository_path)?,
        system_packages: checked_list(options, "system_packages", system_package)?
            .unwrap_or_default(),
        test_env: options.read("test_env", |field| field.pairs(test_variable))?.unwrap_or_default(),
        services: options.read("services", |field| field.list(Field::choice))?,
        build_steps: texts("build_steps")?,
        extras: checked_list(options, "extras", feature)?,
        features: checked_list(options, "features", feature)?,
        test_runner: options.read("test_runner", |field| field.choice_of(&runners))?,
        test_args: texts("test_args")?,
        private_test_paths: paths("private_test_paths")?.unwrap_or_default(),
        public_exclude: paths("public_exclude")?.unwrap_or_default(),
        limits: TestLimits {
            timeout_sec: options.number("test_timeout_sec", 1..=86_400, limits.timeout_sec)?,
            cpus: options.number("test_cpus", 1..=256, limits.cpus)?,
            memory_mb: options.number("test_memory_mb", 64..=1 << 20, limits.memory_mb)?,
        },
    })
}
