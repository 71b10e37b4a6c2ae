//! The campaign file: its keys, their defaults and their limits.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use chrono::{NaiveDate, Utc};
use slipway_recipes::digest::Digest;
use slipway_recipes::python::requirements::is_requirement;
use slipway_recipes::rules::{Profile, Recipe, Rules, TestLimits};
use slipway_recipes::task::task_name;
use slipway_recipes::tree::is_plain_path;

use super::repo::{absolute, refuse_credentials};
use super::section::{Field, Read, Section};
use super::yaml::{Node, Value};
use super::{
    Campaign, CampaignError, Llm, Location, Output, Provider, Repo, SandboxKind, Selection,
};
use crate::git::Git;
use crate::machine::JobId;

pub const DEFAULT_CAMPAIGN_DIR: &str = ".slipway";
const MAX_FILE_BYTES: u64 = 16 << 20;
const LARGE: usize = 1_000_000_000;

const KEYS: [(&str, &[&str]); 8] = [
    ("", &["source", "pipeline", "llm", "execution", "output"]),
    ("source", &["repo", "repos", "urls", "kind"]),
    ("source.repo", &["url", "ref"]),
    ("pipeline", &["recipe", "name", "options"]),
    ("pipeline.options", OPTIONS),
    ("llm", &["provider", "model", "endpoint", "timeout_sec", "max_tokens", "budget_usd"]),
    ("execution", &["sandbox", "run_id", "campaign_dir"]),
    ("output", &["destination", "org", "dataset_name"]),
];

const OPTIONS: &[&str] = &[
    "target",
    "max_candidates",
    "history_limit",
    "max_prs",
    "pr_numbers",
    "max_non_test_files",
    "max_non_test_edited_lines",
    "max_patch_length",
    "force_generate_instruction",
    "accept",
    "test_scope",
    "dependency_cutoff",
    "audit",
    "agent_setup_network",
    "reruns",
    "source_paths",
    "test_paths",
    "base_image",
    "dependencies",
    "install_command",
    "test_timeout_sec",
    "test_cpus",
    "test_memory_mb",
];

/// A campaign as written, before it is checked. Flags on the command line edit it.
#[derive(Default)]
pub struct Draft {
    file: Option<PathBuf>,
    root: Node,
}

#[derive(Clone, Debug)]
pub struct CampaignFile {
    pub campaign: Campaign,
    /// Holds the state of campaigns that run in one process.
    pub campaign_dir: PathBuf,
}

impl Draft {
    pub fn read(path: &Path) -> Read<Self> {
        let parse = || {
            let refuse = |problem: String| CampaignError::new(None, "", problem);
            let unreadable = |error: std::io::Error| refuse(format!("cannot be read: {error}"));
            if std::fs::metadata(path).map_err(unreadable)?.len() > MAX_FILE_BYTES {
                return Err(refuse(format!("is larger than {} MiB", MAX_FILE_BYTES >> 20)));
            }
            let text = String::from_utf8(std::fs::read(path).map_err(unreadable)?);
            let text = text.map_err(|_| refuse("is not UTF-8 text; save it as UTF-8".into()))?;
            Node::parse(text.trim_start_matches('\u{feff}'))
        };
        let named = |error| CampaignError { file: Some(path.display().to_string()), ..error };
        Ok(Self { file: Some(path.into()), root: parse().map_err(named)? })
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.root.set(key, Value::Scalar(value.to_string()));
    }

    pub fn set_list(&mut self, key: &str, values: &[impl ToString]) {
        let item =
            |value: &dyn ToString| Node { line: None, value: Value::Scalar(value.to_string()) };
        self.root.set(key, Value::List(values.iter().map(|value| item(value)).collect()));
    }

    /// Checks every key. Relative paths start from `base`.
    pub fn check(&self, base: &Path, default_sandbox: SandboxKind) -> Read<CampaignFile> {
        let file = self.file.as_ref().map(|path| path.display().to_string());
        self.campaign(base, default_sandbox).map_err(|error| CampaignError { file, ..error })
    }

    fn campaign(&self, base: &Path, default_sandbox: SandboxKind) -> Read<CampaignFile> {
        let top = section(&Field::root(&self.root), "")?;
        let pipeline = section(&top.field("pipeline"), "pipeline")?;
        let options = section(&pipeline.field("options"), "pipeline.options")?;
        let execution = section(&top.field("execution"), "execution")?;
        let output = section(&top.field("output"), "output")?;
        let llm = llm(&section(&top.field("llm"), "llm")?)?;
        let source = section(&top.require("source")?, "source")?;

        let recipe = recipe(&pipeline, source.get("urls").is_some())?;
        let (selection, rules) = (selection(&options, recipe)?, rules(&options, recipe)?);
        let repos = repos(&source, &options, base)?;
        let sandbox = execution.read("sandbox", Field::choice)?.unwrap_or(default_sandbox);
        let written =
            output.read("destination", |field| field.parsed(place))?.unwrap_or("out".into());
        let is_url = written.starts_with("s3://");
        let destination =
            if is_url { written.clone() } else { absolute(&written, base).display().to_string() };
        let relative = Some(written).filter(|path| !is_url && !path.starts_with(['/', '~']));
        let campaign_dir = execution.read("campaign_dir", |field| field.parsed(folder))?;

        let places = repos.iter().map(|repo| repo.location.to_string());
        let written = [self.root.canonical(), sandbox.to_string(), destination.clone()];
        let fingerprint = Digest::of_parts(written.into_iter().chain(places));
        let stem =
            self.file.as_deref().and_then(Path::file_stem).map(|stem| stem.to_string_lossy());
        let stem = slug(stem.as_deref().unwrap_or(&repos[0].name));
        let run_id = execution.read("run_id", |field| field.parsed(check_run_id))?;
        let campaign = Campaign {
            run_id: run_id.unwrap_or_else(|| format!("{stem}-{}", fingerprint.short())),
            fingerprint,
            repos,
            selection,
            rules,
            dependency_cutoff: options
                .read("dependency_cutoff", |field| field.parsed(date))?
                .unwrap_or_else(|| Utc::now().date_naive()),
            llm,
            sandbox,
            output: Output {
                destination,
                relative,
                org: output.read("org", |field| field.parsed(name))?.unwrap_or("slipway".into()),
                dataset_name: output
                    .read("dataset_name", |field| field.parsed(name))?
                    .unwrap_or(stem),
            },
        };
        let campaign_dir = absolute(campaign_dir.as_deref().unwrap_or(DEFAULT_CAMPAIGN_DIR), base);
        Ok(CampaignFile { campaign, campaign_dir })
    }
}

fn section<'a>(field: &Field<'a>, name: &str) -> Read<Section<'a>> {
    let (_, known) = KEYS.iter().find(|(section, _)| *section == name).expect("a listed section");
    field.section(known, &KEYS)
}

fn recipe(pipeline: &Section, from_urls: bool) -> Read<Recipe> {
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

fn selection(options: &Section, recipe: Recipe) -> Read<Selection> {
    let count =
        |key, most, default| Ok(options.read(key, |f| f.number(1..=most))?.unwrap_or(default));
    let target = options.read("target", |field| match field.text()? {
        "all" => Ok(None),
        text => field.number(1..=LARGE as u64).map(Some).map_err(|_| {
            field.error(format!("expected a whole number from 1, or `all`, not `{text}`"))
        }),
    })?;
    Ok(Selection {
        target: target.unwrap_or(Some(20)),
        max_candidates: count(
            "max_candidates",
            LARGE,
            if recipe == Recipe::SweGen { 40 } else { 80 },
        )?,
        history_limit: count("history_limit", LARGE, 2000)?,
        max_prs: count("max_prs", LARGE, 300)?.min(JobId::MAX_PER_REPO),
    })
}

fn rules(options: &Section, recipe: Recipe) -> Read<Rules> {
    options.read("accept", |field| field.one_of(&["strict"]))?;
    if options.read("audit", Field::flag)? == Some(true) {
        return Err(options.field("audit").error("this release has no audit stage"));
    }
    let defaults = Rules::defaults(recipe);
    let bound = |key, default| Ok(options.read(key, |f| f.number(1..=LARGE))?.unwrap_or(default));
    Ok(Rules {
        recipe,
        max_non_test_files: bound("max_non_test_files", defaults.max_non_test_files)?,
        max_non_test_edited_lines: bound(
            "max_non_test_edited_lines",
            defaults.max_non_test_edited_lines,
        )?,
        max_patch_length: bound("max_patch_length", defaults.max_patch_length)?,
        force_generate_instruction: options.read("force_generate_instruction", Field::flag)?
            == Some(true),
        test_scope: options.read("test_scope", Field::choice)?.unwrap_or(defaults.test_scope),
        reruns: options.read("reruns", |field| field.number(0..=100))?.unwrap_or(defaults.reruns),
        agent_setup_network: options
            .read("agent_setup_network", Field::choice)?
            .unwrap_or(defaults.agent_setup_network),
        profile: profile(options)?,
    })
}

fn profile(options: &Section) -> Read<Profile> {
    let paths = |key| {
        let paths = options.read(key, |field| field.list(|item| item.parsed(repository_path)))?;
        Ok(paths.filter(|paths| !paths.is_empty()))
    };
    let limits = TestLimits::default();
    Ok(Profile {
        source_paths: paths("source_paths")?,
        test_paths: paths("test_paths")?,
        base_image: options.read("base_image", |field| field.parsed(image))?,
        dependencies: options
            .read("dependencies", |field| field.list(|item| item.parsed(requirement)))?,
        install_command: options.read("install_command", Field::text)?.map(String::from),
        limits: TestLimits {
            timeout_sec: options
                .read("test_timeout_sec", |f| f.number(1..=86_400))?
                .unwrap_or(limits.timeout_sec),
            cpus: options.read("test_cpus", |f| f.number(1..=256))?.unwrap_or(limits.cpus),
            memory_mb: options
                .read("test_memory_mb", |f| f.number(64..=1 << 20))?
                .unwrap_or(limits.memory_mb),
        },
    })
}

fn llm(llm: &Section) -> Read<Llm> {
    let provider = llm.read("provider", Field::choice)?;
    if provider.is_none()
        && let Some(stray) = llm.get("model").or(llm.get("endpoint"))
    {
        return Err(stray.error("`provider` is missing"));
    }
    let provider = provider.unwrap_or(Provider::None);
    if provider != Provider::None
        && let Some(budget) = llm.get("budget_usd")
    {
        return Err(
            budget.error("this release does not track spending; bound it with `max_candidates`")
        );
    }
    Ok(Llm {
        provider,
        model: if provider == Provider::None {
            String::new()
        } else {
            llm.require("model")?.text()?.into()
        },
        endpoint: llm.read("endpoint", |field| field.parsed(endpoint))?,
        timeout_sec: llm.read("timeout_sec", |field| field.number(1..=86_400))?.unwrap_or(120),
        max_tokens: llm.read("max_tokens", |field| field.number(1..=1_000_000))?.unwrap_or(4096),
    })
}

fn repos(source: &Section, options: &Section, base: &Path) -> Read<Vec<Repo>> {
    let mut given =
        ["repo", "repos", "urls"].into_iter().filter_map(|key| Some((key, source.get(key)?)));
    let kind = source.read("kind", |field| field.one_of(&["repository", "pr"]))?;
    let (key, field) = match (given.next(), given.next()) {
        (_, Some((_, second))) => {
            return Err(second.error("give only one of `repo`, `repos` and `urls`"));
        }
        (Some(first), None) => first,
        (None, _) => ("", source.require(if kind == Some("pr") { "urls" } else { "repo" })?),
    };
    if kind.is_some_and(|kind| (kind == "pr") != (key == "urls")) {
        return Err(source.field("kind").error(format!("does not go with `{key}`")));
    }

    let mut repos: Vec<Repo> = Vec::new();
    // Keyed as task folders are, so that two repositories can never claim the same one.
    let mut positions: HashMap<String, usize> = HashMap::new();
    for item in field.items() {
        let repo = match key {
            "urls" => item.parsed(|text| Repo::parse_pull_request(text, base))?,
            _ => repository(&item, base)?,
        };
        let folder = task_name(&repo.name.to_lowercase(), 0, Recipe::SweNext);
        let place = |repo: &Repo| {
            (repo.location.to_string().to_lowercase().replace(".git", ""), repo.git_ref.clone())
        };
        match positions.get(&folder).map(|&position| &mut repos[position]) {
            Some(earlier) if place(earlier) == place(&repo) => {
                earlier.pr_numbers.extend(repo.pr_numbers)
            }
            Some(_) => {
                return Err(
                    item.error(format!("two different sources are both named {}", repo.name))
                );
            }
            None => {
                positions.insert(folder, repos.len());
                repos.push(repo);
            }
        }
    }
    let numbers =
        options.read("pr_numbers", |field| field.list(|item| item.number(1..=LARGE as u64)))?;
    match (&mut repos[..], numbers.filter(|numbers| !numbers.is_empty())) {
        ([], _) => return Err(field.error("the list is empty")),
        ([only], Some(numbers)) if key != "urls" => only.pr_numbers = numbers,
        (_, Some(_)) => return Err(options.field("pr_numbers").error("needs a single `repo`")),
        (_, None) => {}
    }
    Ok(repos)
}

fn repository(field: &Field, base: &Path) -> Read<Repo> {
    if !field.is_map() {
        return with_ref(field.parsed(|text| Repo::parse(text, base))?, "HEAD")
            .map_err(|e| field.error(e));
    }
    let keys = section(field, "source.repo")?;
    let url = keys.require("url")?;
    let repo = url.parsed(|text| Repo::parse(text, base))?;
    match keys.get("ref") {
        Some(git_ref) => git_ref.parsed(|text| with_ref(repo, text)),
        None => with_ref(repo, "HEAD").map_err(|problem| url.error(problem)),
    }
}

fn with_ref(repo: Repo, git_ref: &str) -> Result<Repo, String> {
    if git_ref.starts_with('-') || git_ref.contains(char::is_whitespace) {
        return Err(format!("`{git_ref}` is not a branch, tag or commit"));
    }
    if let Location::Clone(path) = &repo.location {
        Git::open_clone(path)
            .and_then(|git| git.resolve(git_ref))
            .map_err(|fault| fault.to_string())?;
    }
    Ok(Repo { git_ref: git_ref.into(), ..repo })
}

/// A run id names a folder and a part of the ledger.
pub fn check_run_id(text: &str) -> Result<String, String> {
    name(text)
}

fn name(text: &str) -> Result<String, String> {
    let is_valid = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && !text.contains("..")
        && text.len() <= 80;
    valid_if(is_valid, text, "a name of up to 80 letters, digits, `-`, `_` and `.`")
}

fn slug(text: &str) -> String {
    let words: Vec<_> =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).collect();
    if words.is_empty() {
        "campaign".into()
    } else {
        words.join("-").to_lowercase().chars().take(60).collect()
    }
}

fn folder(text: &str) -> Result<String, String> {
    valid_if(!text.contains("://"), text, "a folder's path")
}

fn place(text: &str) -> Result<String, String> {
    refuse_credentials(text)?;
    let is_bucket = url::Url::parse(text).is_ok_and(|url| url.scheme() == "s3" && url.has_host());
    valid_if(is_bucket || !text.contains("://"), text, "a folder's path, or an s3:// URL")
}

fn repository_path(text: &str) -> Result<String, String> {
    let path = text.trim_start_matches("./").trim_end_matches('/');
    let path = if path.is_empty() && text.starts_with('.') { "." } else { path };
    let is_valid = (path == "." || is_plain_path(path)) && !path.contains(['*', '\\']);
    valid_if(is_valid, if is_valid { path } else { text }, "a plain path inside the repository")
}

fn image(text: &str) -> Result<String, String> {
    let is_valid = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.contains(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c));
    valid_if(is_valid, text, "an image such as python:3.12-slim")
}

fn requirement(text: &str) -> Result<String, String> {
    let url = text.split_once('@').map_or("", |(_, url)| url.trim().trim_start_matches("git+"));
    refuse_credentials(url)?;
    valid_if(is_requirement(text), text, "a package such as pytest>=8")
}

fn endpoint(text: &str) -> Result<String, String> {
    refuse_credentials(text)?;
    let is_valid = url::Url::parse(text).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
    valid_if(is_valid, text.trim_end_matches('/'), "a URL such as http://localhost:8080/v1")
}

fn date(text: &str) -> Result<NaiveDate, String> {
    let date = text.parse::<NaiveDate>().ok().filter(|_| text.find('-') == Some(4));
    date.ok_or(format!("expected a date such as 2026-12-01, not `{text}`"))
}

fn valid_if(is_valid: bool, text: &str, expected: &str) -> Result<String, String> {
    if is_valid { Ok(text.into()) } else { Err(format!("expected {expected}, not `{text}`")) }
}

#[cfg(test)]
mod tests {
    use slipway_recipes::rules::TestScope;

    use super::*;

    fn check(text: &str) -> Read<Campaign> {
        let draft = Draft { file: Some("c.yaml".into()), root: Node::parse(text)? };
        Ok(draft.check(Path::new("/nowhere"), SandboxKind::Local)?.campaign)
    }

    #[test]
    fn all_but_the_source_has_a_default() {
        let campaign = check("source: {repo: a/b}").unwrap();
        assert_eq!(campaign.rules, Rules::defaults(Recipe::SweNext));
        let selection =
            Selection { target: Some(20), max_candidates: 80, history_limit: 2000, max_prs: 300 };
        assert_eq!(campaign.selection, selection);
        assert_eq!(campaign.output.destination, "/nowhere/out");
    }

    #[test]
    fn urls_are_grouped_by_repository_and_imply_swe_gen() {
        let urls = ["a/b/pull/3", "c/d/pull/1/files", "a/b/pull/2#top"]
            .map(|u| format!("'https://github.com/{u}'"));
        let campaign = check(&format!("source: {{kind: pr, urls: [{}]}}", urls.join(","))).unwrap();
        let repos: Vec<_> =
            campaign.repos.iter().map(|r| (r.name.as_str(), &r.pr_numbers[..])).collect();
        assert_eq!(repos, [("a/b", &[3, 2][..]), ("c/d", &[1][..])]);
        assert_eq!(
            (campaign.rules.test_scope, campaign.selection.max_candidates),
            (TestScope::Suite, 40)
        );
    }

    #[test]
    fn the_name_follows_the_content_and_not_its_formatting() {
        let run_id = |text| check(text).unwrap().run_id;
        let plain = run_id("source: {repo: a/b}\noutput: {org: x}");
        assert_eq!(plain, run_id("# mine\r\noutput:\r\n  org: 'x'\r\nsource: {repo: a/b}\r\n"));
        assert_ne!(plain, run_id("source: {repo: a/b}\noutput: {org: y}"));
    }

    #[test]
    fn errors_give_the_key_the_line_and_a_way_out() {
        for (options, expected) in [
            ("taget: 3", "taget: unknown key; did you mean `target`?"),
            ("org: x", "org: unknown key; it belongs under `output`"),
            ("target: 0", "target: expected a whole number from 1, or `all`, not `0`"),
            ("reruns: [1]", "reruns: expected one value"),
            ("test_scope: suit", "test_scope: `suit` is not available; did you mean `suite`?"),
            (
                "source_paths: [../x]",
                "source_paths: expected a plain path inside the repository, not `../x`",
            ),
            (
                "dependencies: [--pre]",
                "dependencies: expected a package such as pytest>=8, not `--pre`",
            ),
            (
                "base_image: 3.10",
                "base_image: expected an image such as python:3.12-slim, not `3.10`",
            ),
        ] {
            let error =
                check(&format!("source: {{repo: a/b}}\npipeline:\n  options:\n    {options}\n"));
            assert_eq!(
                error.unwrap_err().to_string(),
                format!("c.yaml, line 4: pipeline.options.{expected}")
            );
        }
    }

    #[test]
    fn contradictions_are_refused() {
        for text in [
            "",
            "source: {repo: a/b}\nsource: {repo: a/c}",
            "source: {kind: pr, repo: a/b}",
            "source: {repos: []}",
            "source: {repos: ['https://one/a/b', 'https://two/a/b']}",
            "source: {repo: a/b}\npipeline: {recipe: swe_gen, name: pr_runtime}",
            "source: {repo: a/b}\nllm: {provider: openai}",
            "source: {repo: a/b}\nllm: {model: m}",
        ] {
            assert!(check(text).is_err(), "{text}");
        }
    }
}
