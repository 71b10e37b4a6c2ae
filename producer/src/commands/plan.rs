//! `producer plan`: what a campaign would try and cost, and which options would admit more.

use std::collections::HashSet;
use std::path::PathBuf;

use futures::{StreamExt, stream};
use serde_json::json;
use slipway_recipes::vocabulary::SkipReason::TooLarge;
use slipway_recipes::vocabulary::{Accept, ChangeId, Rules};
use slipway_shared::campaign_file::CampaignFile;
use slipway_shared::data::{Campaign, Location, Repo, Screening, Selection, Settings};
use slipway_shared::repos::forge::{self, Landing};
use slipway_shared::repos::git::{Freshness, Git};
use slipway_shared::repos::location;
use slipway_shared::repos::mining::{Survey, landings_on, survey};
use slipway_shared::support::fault::{self, blocking};
use slipway_shared::support::retry;

use crate::cli::CampaignArguments;
use crate::estimate::{Estimate, Estimator, History};
use crate::exit::Exit;
use crate::store::Finder;
use crate::subject::Subject;
use crate::ui::Style;
use crate::ui::plan::{Gain, Look, Plan, SAMPLE};

/// Each mostly waits for a fetch.
const REPOS_AT_ONCE: usize = 4;

pub async fn run(
    arguments: CampaignArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let CampaignFile { campaign, campaign_dir, .. } = arguments.load(&settings).await?;
    let (campaign, settings) = (&campaign, &settings);
    let history = history(campaign, campaign_dir, settings).await.unwrap_or_else(|error| {
        eprintln!("notice: the estimate is made without the destination's history: {error:#}");
        History::default()
    });
    let (core_hour_usd, total) = (settings.core_hour_usd, Estimate::default());
    let estimator = Estimator { campaign, history, core_hour_usd, total };
    let (mut plan, mut exit) = (Plan::new(style, estimator), Exit::Success);
    let looks = stream::iter(&campaign.repos).map(async |repo| {
        let look = || look_at(repo, campaign, settings, style);
        (repo, retry::for_a_while(settings.timing(), look).await)
    });
    let mut looks = looks.buffered(REPOS_AT_ONCE);
    while let Some((repo, look)) = looks.next().await {
        match look {
            Ok(look) => plan.add(repo, look),
            Err(fault) => {
                style.emit(
                    format!("failed  {}  {fault}", repo.name),
                    json!({"event": "failed", "repo": repo.name, "detail": fault.to_string()}),
                );
                exit = Exit::SomethingFailed;
            }
        }
    }
    plan.finish(exit == Exit::Success);
    Ok(exit)
}

async fn history(
    campaign: &Campaign,
    folder: PathBuf,
    settings: &Settings,
) -> anyhow::Result<History> {
    let finder = Finder::everywhere(settings.clone()).with_campaign_dir(folder);
    History::of(&Subject::at(&finder, &campaign.output.destination).await?).await
}

async fn look_at(
    repo: &Repo,
    campaign: &Campaign,
    settings: &Settings,
    style: Style,
) -> fault::Result<Look> {
    let forge = forge::of(repo, settings)?;
    if let Some(forge) = &forge {
        forge.check().await?;
    }
    let git = location::open(&repo.location, settings, Freshness::Latest, None).await?;
    let (repo, selection, rules) = (repo.clone(), campaign.selection, campaign.rules.clone());
    let landings = landings_on(forge.as_deref(), &git, &repo, &selection).await?;
    blocking(move || {
        let found = survey(&git, &repo, &selection, &rules, landings.clone())?;
        let is_meagre = passing(&found).next().is_none() || found.loose_commits > found.found.len();
        let gains = match style == Style::Live || is_meagre {
            true => gains(&git, &repo, (selection, &rules), &landings, &found)?,
            false => Vec::new(),
        };
        let behind_refs = behind_refs(&git, &repo, (selection, &rules), &found)?;
        Ok(Look { survey: found, gains, behind_refs })
    })
    .await
}

fn passing(survey: &Survey) -> impl Iterator<Item = u64> {
    let passed = survey.found.iter().filter(|found| !matches!(found.screening, Screening::Skip(_)));
    passed.map(|found| found.candidate.pr)
}

/// How many commits would pass screening, if refs that a clone lacks showed each to be a pull request.
fn behind_refs(
    git: &Git,
    repo: &Repo,
    (selection, rules): (Selection, &Rules),
    found: &Survey,
) -> fault::Result<usize> {
    let is_from_a_forge = matches!(repo.location, Location::Clone(_)) && repo.origin.is_some();
    if !is_from_a_forge || found.loose_commits == 0 || !git.pull_heads()?.is_empty() {
        return Ok(0);
    }
    let selection = Selection { max_prs: found.found.len() + found.loose_commits, ..selection };
    let all = survey(git, repo, &selection, &Rules { commits: true, ..rules.clone() }, Vec::new())?;
    Ok(passing(&all).filter(|id| ChangeId(*id).number().is_none()).count())
}

/// Screens the newest changes again under each option that might help, and counts what it admits.
fn gains(
    git: &Git,
    repo: &Repo,
    (selection, rules): (Selection, &Rules),
    landings: &[Landing],
    found: &Survey,
) -> fault::Result<Vec<Gain>> {
    let mut screenings = found.found.iter().map(|found| &found.screening);
    let is_bounded =
        screenings.any(|own| matches!(own, Screening::Skip(skip) if skip.reason == TooLarge));
    let with = |change: fn(&mut Rules)| {
        let mut rules = rules.clone();
        change(&mut rules);
        rules
    };

    let lift_all = |rules: &mut Rules| {
        (rules.max_non_test_files, rules.max_non_test_edited_lines) = (usize::MAX, usize::MAX);
        rules.max_patch_length = usize::MAX;
    };
    let bounds: [(_, fn(&mut Rules)); 4] = [
        ("a higher `max_non_test_files`", |rules| rules.max_non_test_files = usize::MAX),
        ("a higher `max_non_test_edited_lines`", |rules| {
            rules.max_non_test_edited_lines = usize::MAX
        }),
        ("a higher `max_patch_length`", |rules| rules.max_patch_length = usize::MAX),
        ("all three bounds higher", lift_all),
    ];
    let options = [
        (
            "`accept: wide`",
            rules.accept == Accept::Strict,
            with(|rules| rules.accept = Accept::Wide),
        ),
        ("`commits: true`", found.loose_commits > 0, with(|rules| rules.commits = true)),
    ];
    let options =
        options.into_iter().chain(bounds.map(|(name, lift)| (name, is_bounded, with(lift))));
    let already = HashSet::<u64>::from_iter(passing(found));
    let selection = Selection { max_prs: selection.max_prs.min(SAMPLE), ..selection };
    let mut gains = Vec::new();
    for (option, _, rules) in options.filter(|(_, may_help, _)| *may_help) {
        let other = survey(git, repo, &selection, &rules, landings.into())?;
        let more = passing(&other).filter(|pr| !already.contains(pr)).count();
        gains.push(Gain { option, more });
    }
    Ok(gains)
}
