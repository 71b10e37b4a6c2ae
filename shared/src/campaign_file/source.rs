//! The `source` section of a campaign file: repositories, or pull requests grouped by repository.

use std::collections::HashMap;
use std::path::Path;

use super::repo::{absolute, parse_pull_request, parse_repo};
use slipway_recipes::task::task_name;
use slipway_recipes::vocabulary::Recipe;

use super::keys::section;
use super::section::{Field, Read, Section};
use super::values::{LARGE, read_text};
use crate::data::{Location, Repo};
use crate::repos::git::Git;

pub fn repos(source: &Section, options: &Section, base: &Path, github: &str) -> Read<Vec<Repo>> {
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
        return with_ref(field.parsed(|text| parse_repo(text, base, github))?, "HEAD")
            .map_err(|e| field.error(e));
    }
    let keys = section(field, "source.repo")?;
    let url = keys.require("url")?;
    let repo = url.parsed(|text| parse_repo(text, base, github))?;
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

/// One pull request, or a text file with one on each line.
fn pull_requests(text: &str, base: &Path, github: &str) -> Result<Vec<Repo>, String> {
    let path = absolute(text, base);
    if !path.is_file() {
        return parse_pull_request(text, base, github).map(|repo| vec![repo]);
    }
    let listing = read_text(&path).map_err(|problem| format!("{text} {problem}"))?;
    let lines = listing
        .lines()
        .map(str::trim)
        .zip(1..)
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    lines
        .map(|(line, at)| {
            parse_pull_request(line, base, github)
                .map_err(|problem| format!("{text}, line {at}: {problem}"))
        })
        .collect()
}
