//! `producer plan`: what a campaign would try, and which options would admit more.

use std::collections::HashSet;

use serde_json::json;
use slipway_recipes::vocabulary::SkipReason::TooLarge;
use slipway_recipes::vocabulary::{Accept, Rules};
use slipway_shared::data::{Campaign, Repo, Screening, Selection, Settings};
use slipway_shared::repos::forge::{self, Landing};
use slipway_shared::repos::git::{Freshness, Git};
use slipway_shared::repos::location;
use slipway_shared::repos::mining::{Survey, landings_on, survey};
use slipway_shared::support::fault::{self, blocking};
use slipway_shared::support::retry;

use crate::cli::CampaignArguments;
use crate::exit::Exit;
use crate::ui::Style;
use crate::ui::plan::{Gain, Plan, SAMPLE};

pub async fn run(
    arguments: CampaignArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let campaign = arguments.load(&settings)?.campaign;
    let (mut plan, mut exit) = (Plan::new(style, &campaign), Exit::Success);
    for repo in &campaign.repos {
        let look = || look_at(repo, &campaign, &settings, style);
        match retry::for_a_while(settings.timing(), look).await {
            Ok((survey, gains)) => plan.add(&repo.name, survey, gains),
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

async fn look_at(
    repo: &Repo,
    campaign: &Campaign,
    settings: &Settings,
    style: Style,
) -> fault::Result<(Survey, Vec<Gain>)> {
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
        Ok((found, gains))
    })
    .await
}

fn passing(survey: &Survey) -> impl Iterator<Item = u64> {
    let passed = survey.found.iter().filter(|found| !matches!(found.screening, Screening::Skip(_)));
    passed.map(|found| found.candidate.pr)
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
