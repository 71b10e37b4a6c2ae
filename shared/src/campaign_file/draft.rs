//! The campaign file: read, edited by flags, and checked into a campaign.

use std::path::{Path, PathBuf};

use chrono::Utc;
use slipway_recipes::digest::Digest;

use super::error::CampaignError;
use super::foreign;
use super::keys::section;
use super::llm::llm;
use super::pipeline::{recipe, rules, selection};
use super::repo::absolute;
use super::section::{Field, Read};
use super::source;
use super::values::{folder, place, read_text, slug};
use super::yaml::{Node, Value};
use crate::data::{Budget, Campaign, DEFAULT_ORG, Llm, Output, Provider, Settings, check_run_id};
use crate::repos::forge::github::Search;

pub const DEFAULT_CAMPAIGN_DIR: &str = ".slipway";

/// A campaign as written, before it is checked. Flags on the command line edit it.
#[derive(Default)]
pub struct Draft {
    file: Option<PathBuf>,
    root: Node,
}

#[derive(Clone, Debug)]
pub struct CampaignFile {
    pub campaign: Campaign,
    /// What to ask GitHub for the campaign's repositories. Until that is done, it has none.
    pub search: Option<Search>,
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
        let (selection, mut rules) = (selection(&options, recipe)?, rules(&options, recipe)?);
        let paid = [
            ("model_repair", rules.model_repair),
            ("strengthen", rules.strengthen),
            ("review", rules.review_rounds.is_some()),
        ];
        if let Some((key, _)) =
            paid.iter().find(|(_, is_set)| *is_set && llm.provider == Provider::None)
        {
            return Err(options.field(key).error("it needs a model; set llm.provider"));
        }
        let (repos, search) = source::source(&source, &options, base, &settings.github_url)?;
        // Whoever names pull requests wants each of them tried.
        rules.give_up_after.take_if(|_| repos.iter().any(|repo| !repo.pr_numbers.is_empty()));
        let budget = execution.read("total_budget_usd", Field::dollars)?;
        let sandbox = execution.choice("sandbox", settings.sandbox)?;
        let written = output.parsed("destination", place)?.unwrap_or("out".into());
        let is_url = written.starts_with("s3://");
        let destination =
            if is_url { written.clone() } else { absolute(&written, base).display().to_string() };
        let relative = Some(written).filter(|path| !is_url && !path.starts_with(['/', '~']));
        let campaign_dir = execution.parsed("campaign_dir", folder)?;

        // Files that the campaign names are part of what was written.
        let places = repos
            .iter()
            .map(|repo| format!("{} {:?}", repo.location, repo.pr_numbers))
            .chain(llm.prompt.clone());
        let written = [self.root.canonical(), sandbox.to_string(), destination.clone()];
        let fingerprint = Digest::of_parts(written.into_iter().chain(places));
        let stem =
            self.file.as_deref().and_then(Path::file_stem).map(|stem| stem.to_string_lossy());
        let subject = search.as_ref().map_or_else(|| &*repos[0].name, |search| search.query.text());
        let stem = slug(stem.as_deref().unwrap_or(subject));
        let run_id = execution.parsed("run_id", check_run_id)?;
        let campaign = Campaign {
            run_id: run_id.unwrap_or_else(|| format!("{stem}-{}", fingerprint.short())),
            fingerprint,
            repos,
            selection,
            dependency_cutoff: rules.given_cutoff.unwrap_or_else(|| Utc::now().date_naive()),
            rules,
            default_image: None,
            llm,
            sandbox,
            budget: budget.map(|usd| Budget::new(usd, settings.core_hour_usd)),
            output: Output {
                destination,
                relative,
                org: output.parsed("org", check_run_id)?.unwrap_or(DEFAULT_ORG.into()),
                dataset_name: output.parsed("dataset_name", check_run_id)?.unwrap_or(stem),
            },
        };
        let campaign_dir = absolute(campaign_dir.as_deref().unwrap_or(DEFAULT_CAMPAIGN_DIR), base);
        Ok(CampaignFile { campaign, search, campaign_dir, notices })
    }
}

#[cfg(test)]
mod tests {
    use slipway_recipes::vocabulary::{Recipe, Rules, TestScope};

    use super::*;
    use crate::data::{Location, Selection};

    fn check(text: &str) -> Read<Campaign> {
        let draft = Draft { file: Some("c.yaml".into()), root: Node::parse(text)? };
        Ok(draft
            .check(
                Path::new("/nowhere"),
                &Settings { github_url: crate::data::PUBLIC_GITHUB.into(), ..Settings::default() },
            )?
            .campaign)
    }

    #[test]
    fn all_but_the_source_has_a_default() {
        let campaign = check("source: {repo: a/b}").unwrap();
        let left_to_default = vec!["accept".into(), "test_scope".into()];
        assert_eq!(campaign.rules, Rules { left_to_default, ..Rules::defaults(Recipe::SweNext) });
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
            ("model_repair: true", "model_repair: it needs a model; set llm.provider"),
            ("strengthen: true", "strengthen: it needs a model; set llm.provider"),
            ("review: true", "review: it needs a model; set llm.provider"),
            ("since: 1.2.2026", "since: expected a date such as 2026-12-01, not `1.2.2026`"),
            ("test_env: [A=1]", "test_env: expected pairs such as `NAME: value`"),
            (
                "test_env: {PATH: x}",
                "test_env.PATH: expected a variable's name that does not steer the verifier, not `PATH`",
            ),
            (
                "system_packages: [a;id]",
                "system_packages: expected a Debian package's name, such as libxml2-dev, not `a;id`",
            ),
            (
                "give_up_after: 0",
                "give_up_after: expected a whole number from 1 to 100, or `never`, not `0`",
            ),
            (
                "licences: [BSD]",
                "licences: expected an SPDX id such as MIT, Apache-2.0 or BSD-3-Clause, not `BSD`",
            ),
            ("reruns: [1]", "reruns: expected one value"),
            ("test_scope: suit", "test_scope: `suit` is not available; did you mean `suite`?"),
            (
                "source_paths: [../x]",
                "source_paths: expected a plain path inside the repository, not `../x`",
            ),
            (
                "dependencies: [--pre]",
                "dependencies: expected a package such as requests>=2, not `--pre`",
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

    fn with_options(options: &str) -> Read<Campaign> {
        check(&format!("source: {{repo: a/b}}\npipeline: {{options: {{{options}}}}}"))
    }

    #[test]
    fn a_value_that_can_mean_only_one_thing_is_taken() {
        let read = |options| with_options(options).map(|c| (c.rules, c.selection));
        assert_eq!(
            read("accept: WIDE, target: All, language: Rust").unwrap(),
            read("accept: wide, target: all, language: rust").unwrap()
        );
        let recipe =
            check("source: {repo: a/b}\npipeline: {recipe: SWE-gen}").unwrap().rules.recipe;
        assert_eq!(recipe, Recipe::SweGen);
        let day = |text| with_options(&format!("dependency_cutoff: {text}"));
        for text in ["2026/12/01", "2026/12/1", "2026.12.01", "20261201", "2026-12-01T00:00:00Z"] {
            assert_eq!(day(text).unwrap().dependency_cutoff.to_string(), "2026-12-01");
        }
        for text in ["01/12/2026", "26/12/01", "01122026", "2026-12", "2026-12-01T09:00:00Z"] {
            assert!(day(text).is_err(), "{text}");
        }
    }

    #[test]
    fn an_error_does_not_repeat_a_huge_value() {
        let error = with_options(&format!("accept: {}", "x".repeat(100_000))).unwrap_err();
        assert!(error.to_string().len() < 3000);
    }

    #[test]
    fn only_the_default_limit_of_a_reply_may_be_raised() {
        let llm = |more| {
            check(&format!("source: {{repo: a/b}}\nllm: {{provider: openai, model: m, {more}}}"))
                .unwrap()
                .llm
        };
        assert_eq!((llm("").may_raise_max_tokens, llm("").timeout_sec), (true, 600));
        assert!(!llm("max_tokens: 4096").may_raise_max_tokens);
    }

    #[test]
    fn contradictions_are_refused() {
        for text in [
            "",
            "source: {repo: a/b}\nsource: {repo: a/c}",
            "source: {kind: pr, repo: a/b}",
            "source: {repos: []}",
            "source: {repo: a/b, search: parser}",
            "source: {repo: a/b, max_repos: 3}",
            "source: {owner: a/b}",
            "source: {repos: ['https://one/a/b', 'https://two/a/b']}",
            "source: {repo: a/b}\npipeline: {recipe: swe_gen, name: pr_runtime}",
            "source: {repo: a/b}\nllm: {provider: openai}",
            "source: {repo: a/b}\nllm: {model: m}",
        ] {
            assert!(check(text).is_err(), "{text}");
        }
    }
}
