//! The campaign file: its keys, their defaults and their limits.

use std::collections::HashMap;
use std::io::Read as _;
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
use super::{Campaign, CampaignError, Llm, Location, Output, Provider, Repo, Selection, foreign};
use crate::git::Git;
use crate::machine::JobId;
use crate::settings::Settings;

pub const DEFAULT_CAMPAIGN_DIR: &str = ".slipway";
const MAX_FILE_BYTES: u64 = 16 << 20;
const LARGE: usize = 1_000_000_000;

const KEYS: [(&str, &[&str]); 9] = [
    ("", &["source", "pipeline", "llm", "execution", "output", "repo", "auth"]),
    ("auth", &[]),
    ("source", &["repo", "repos", "urls", "kind"]),
    ("source.repo", &["url", "ref"]),
    ("pipeline", &["recipe", "name", "options"]),
    ("pipeline.options", OPTIONS),
    (
        "llm",
        &[
            "provider",
            "model",
            "endpoint",
            "timeout_sec",
            "max_tokens",
            "budget_usd",
            "input_usd_per_mtok",
            "output_usd_per_mtok",
            "api_key_env",
            "max_concurrent",
            "prompt",
        ],
    ),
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
    "pytest_args",
    "test_selectors",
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
    /// What the user should be told about the file.
    pub notices: Vec<String>,
}

impl Draft {
    pub fn read(path: &Path) -> Read<Self> {
        let parse = || {
            Node::parse(&read_text(path).map_err(|problem| CampaignError::new(None, "", problem))?)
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
    pub fn check(&self, base: &Path, settings: &Settings) -> Read<CampaignFile> {
        let file = self.file.as_ref().map(|path| path.display().to_string());
        self.campaign(base, settings).map_err(|error| CampaignError { file, ..error })
    }

    fn campaign(&self, base: &Path, settings: &Settings) -> Read<CampaignFile> {
        let top = section(&Field::root(&self.root), "")?;
        let pipeline = section(&top.field("pipeline"), "pipeline")?;
        let options = section(&pipeline.field("options"), "pipeline.options")?;
        let execution = section(&top.field("execution"), "execution")?;
        let output = section(&top.field("output"), "output")?;
        let (models, auth) =
            (section(&top.field("llm"), "llm")?, section(&top.field("auth"), "auth")?);
        let llm = llm(&models, base)?;
        // Repo2RLEnv also takes a `repo` at the top.
        let source = match top.get("source") {
            None if top.get("repo").is_some() => section(&Field::root(&self.root), "")?,
            _ => section(&top.require("source")?, "source")?,
        };
        if let (Some(_), Some(repo)) = (top.get("source"), top.get("repo")) {
            return Err(repo.error("give `source` or `repo`, not both"));
        }
        let mut notices = Vec::new();
        for (keys, name) in [
            (&top, ""),
            (&auth, "auth"),
            (&options, "pipeline.options"),
            (&models, "llm"),
            (&execution, "execution"),
            (&output, "output"),
        ] {
            notices.extend(foreign::review(keys, name)?);
        }
        for repo in [source.field("repo"), source.field("repos")]
            .iter()
            .flat_map(Field::items)
            .filter(Field::is_map)
        {
            notices.extend(foreign::review(&section(&repo, "source.repo")?, "source.repo")?);
        }
        if llm.budget_usd.is_some() && llm.prices.is_none() && llm.provider != Provider::None {
            let (input, output) = Llm::ASSUMED_PRICES;
            notices.push(format!("llm.budget_usd assumes ${input} and ${output} for a million tokens in and out; set input_usd_per_mtok and output_usd_per_mtok"));
        }

        let recipe = recipe(&pipeline, source.get("urls").is_some())?;
        let (selection, rules) = (selection(&options, recipe)?, rules(&options, recipe)?);
        let repos = repos(&source, &options, base, &settings.github_url)?;
        let sandbox = execution.read("sandbox", Field::choice)?.unwrap_or(settings.sandbox);
        let written =
            output.read("destination", |field| field.parsed(place))?.unwrap_or("out".into());
        let is_url = written.starts_with("s3://");
        let destination =
            if is_url { written.clone() } else { absolute(&written, base).display().to_string() };
        let relative = Some(written).filter(|path| !is_url && !path.starts_with(['/', '~']));
        let campaign_dir = execution.read("campaign_dir", |field| field.parsed(folder))?;

        // Files that the campaign names are part of what was written.
        let places = repos
            .iter()
            .map(|repo| format!("{} {:?}", repo.location, repo.pr_numbers))
            .chain(llm.prompt.clone());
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
        Ok(CampaignFile { campaign, campaign_dir, notices })
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot be read: {error}"))? as u64 > MAX_FILE_BYTES {
        return Err(format!("is larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    let text = String::from_utf8(bytes).map_err(|_| "is not UTF-8 text; save it as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// One pull request, or a text file with one on each line.
fn pull_requests(text: &str, base: &Path, github: &str) -> Result<Vec<Repo>, String> {
    let path = absolute(text, base);
    if !path.is_file() {
        return Repo::parse_pull_request(text, base, github).map(|repo| vec![repo]);
    }
    let listing = read_text(&path).map_err(|problem| format!("{text} {problem}"))?;
    let lines = listing
        .lines()
        .map(str::trim)
        .zip(1..)
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    lines
        .map(|(line, at)| {
            Repo::parse_pull_request(line, base, github)
                .map_err(|problem| format!("{text}, line {at}: {problem}"))
        })
        .collect()
}

/// A campaign picks the endpoint too, so it must not be able to name any secret of a worker's.
fn key_variable(text: &str) -> Result<String, String> {
    let is_valid = text.ends_with("API_KEY")
        && !text.starts_with("DAYTONA")
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_valid
        .then(|| text.into())
        .ok_or("expected the name of a model key's variable, ending in API_KEY".into())
}

fn section<'a>(field: &Field<'a>, name: &str) -> Read<Section<'a>> {
    let (_, known) = KEYS.iter().find(|(section, _)| *section == name).expect("a listed section");
    field.section(&Vec::from_iter(known.iter().copied().chain(foreign::keys_of(name))), &KEYS)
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
        pytest_args: options
            .read("pytest_args", |field| field.list(|item| item.text().map(String::from)))?
            .unwrap_or_default(),
        test_selectors: options
            .read("test_selectors", |field| field.list(|item| item.text().map(String::from)))?
            .unwrap_or_default(),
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

fn llm(llm: &Section, base: &Path) -> Read<Llm> {
    let provider = llm.read("provider", Field::choice)?;
    if provider.is_none()
        && let Some(stray) = llm.get("model").or(llm.get("endpoint"))
    {
        return Err(stray.error("`provider` is missing"));
    }
    let provider = provider.unwrap_or(Provider::None);
    let prices = match (llm.get("input_usd_per_mtok"), llm.get("output_usd_per_mtok")) {
        (None, None) => None,
        _ => Some((
            llm.require("input_usd_per_mtok")?.dollars()?,
            llm.require("output_usd_per_mtok")?.dollars()?,
        )),
    };
    Ok(Llm {
        provider,
        prices,
        api_key_env: llm.read("api_key_env", |field| field.parsed(key_variable))?,
        max_concurrent: llm.read("max_concurrent", |field| field.number(1..=100_000))?,
        budget_usd: llm.read("budget_usd", Field::dollars)?,
        prompt: llm.read("prompt", |field| {
            field.parsed(|path| {
                read_text(&absolute(path, base)).map_err(|problem| format!("{path} {problem}"))
            })
        })?,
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

fn repos(source: &Section, options: &Section, base: &Path, github: &str) -> Read<Vec<Repo>> {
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
    let mut named = Vec::new();
    for item in field.items() {
        let found = match key {
            "urls" => item.parsed(|text| pull_requests(text, base, github))?,
            _ => vec![repository(&item, base, github)?],
        };
        named.extend(found.into_iter().map(|repo| (item.clone(), repo)));
    }
    for (item, repo) in named {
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

fn repository(field: &Field, base: &Path, github: &str) -> Read<Repo> {
    if !field.is_map() {
        return with_ref(field.parsed(|text| Repo::parse(text, base, github))?, "HEAD")
            .map_err(|e| field.error(e));
    }
    let keys = section(field, "source.repo")?;
    let url = keys.require("url")?;
    let repo = url.parsed(|text| Repo::parse(text, base, github))?;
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
    if text.strip_prefix("3.").is_some_and(|minor| minor.parse::<u8>().is_ok()) {
        return Ok(format!("python:{text}-slim"));
    }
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
        Ok(draft
            .check(
                Path::new("/nowhere"),
                &Settings {
                    github_url: crate::github::account::PUBLIC.into(),
                    ..Settings::default()
                },
            )?
            .campaign)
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
    fn pull_requests_are_read_as_people_type_them() {
        let forms = "a/b#1, a/b#1, 'github.com/a/b/pull/2/', 'https://www.github.com/a/b.git/pull/3/files?w=1#x', 'http://github.com/A/b/pull/4.diff'";
        let campaign = check(&format!(
            "source: {{urls: [{forms}]}}\npipeline: {{options: {{base_image: 3.10}}}}"
        ))
        .unwrap();
        let [repo] = &campaign.repos[..] else { panic!("{:?}", campaign.repos) };
        assert_eq!(
            (&repo.location, &repo.pr_numbers[..]),
            (&Location::Url("https://github.com/a/b".into()), &[1, 1, 2, 3, 4][..])
        );
        assert_eq!(campaign.rules.profile.base_image.as_deref(), Some("python:3.10-slim"));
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
                "base_image: 310",
                "base_image: expected an image such as python:3.12-slim, not `310`",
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
