//! The `source` section of a campaign file: repositories, or pull requests grouped by repository.

use std::collections::HashMap;
use std::path::Path;

use slipway_recipes::pattern;
use slipway_recipes::task::task_name;
use slipway_recipes::vocabulary::Recipe;

use super::keys::section;
use super::lists::entries;
use super::repo::{owner_on_github, parse_pull_request, parse_repo, split_pull_request};
use super::section::{Field, Read, Section};
use super::values::LARGE;
use crate::data::{Location, Repo};
use crate::repos::forge::github::{Query, Search};
use crate::repos::git::Git;

/// A loose search matches millions, and `target_per_repo` would spend on every one.
const SEARCHED_BY_DEFAULT: usize = 100;

/// The repositories that the file names, or else what to ask GitHub for them.
pub fn source(
    source: &Section,
    options: &Section,
    base: &Path,
    github: &str,
) -> Read<(Vec<Repo>, Option<Search>)> {
    let keys = ["repo", "repos", "urls", "search", "owner"];
    let mut given = keys.into_iter().filter_map(|key| Some((key, source.get(key)?)));
    let kind = source.read("kind", |field| field.one_of(&["repository", "pr"]))?;
    let (key, field) = match (given.next(), given.next()) {
        (_, Some((_, second))) => {
            return Err(
                second.error("give only one of `repo`, `repos`, `urls`, `search` and `owner`")
            );
        }
        (Some(first), None) => first,
        (None, _) => ("", source.require(if kind == Some("pr") { "urls" } else { "repo" })?),
    };
    if kind.is_some_and(|kind| (kind == "pr") != (key == "urls")) {
        return Err(source.field("kind").error(format!("does not go with `{key}`")));
    }
    let (query, usual) = match (key, source.get("max_repos")) {
        ("search", _) => (Query::Words(field.text()?.into()), SEARCHED_BY_DEFAULT),
        ("owner", _) => (Query::Owner(field.parsed(|text| owner(text, github))?), LARGE),
        (_, Some(stray)) => return Err(stray.error("it needs `search` or `owner`")),
        (_, None) => return Ok((repos(key, &field, options, base, github)?, None)),
    };
    if let Some(numbers) = options.get("pr_numbers").filter(|numbers| !numbers.is_empty()) {
        return Err(numbers.error("needs a single `repo`"));
    }
    Ok((Vec::new(), Some(Search { query, most: source.number("max_repos", 1..=LARGE, usual)? })))
}

fn owner(text: &str, github: &str) -> Result<String, String> {
    let name = owner_on_github(text, github).unwrap_or(text);
    match pattern!(r"^[A-Za-z0-9][A-Za-z0-9_-]*$").is_match(name) {
        true => Ok(name.into()),
        false => Err(format!("expected the name of an organisation or a user, not `{text}`")),
    }
}

fn repos(
    key: &str,
    field: &Field,
    options: &Section,
    base: &Path,
    github: &str,
) -> Read<Vec<Repo>> {
    let mut repos: Vec<Repo> = Vec::new();
    // Keyed as task folders are, so that two repositories can never claim the same one.
    let mut positions: HashMap<String, usize> = HashMap::new();
    let mut named = Vec::new();
    for item in field.items() {
        let found = match key {
            "urls" => item
                .parsed(|text| entries(text, base, |one| parse_pull_request(one, base, github)))?,
            _ => repositories(&item, base, github)?,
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
            Some(earlier) => {
                return Err(item.error(format!(
                    "two different sources are both named {}: {} and {}. A clone is named after \
                     its remote `origin`, or else its folder",
                    repo.name, earlier.location, repo.location
                )));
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

fn repositories(field: &Field, base: &Path, github: &str) -> Read<Vec<Repo>> {
    if !field.is_map() {
        let one = |text: &str| match split_pull_request(text) {
            Some(_) if text != field.text().unwrap_or("") => {
                Err(format!("`{text}` is a pull request, in a list of repositories"))
            }
            _ => with_ref(parse_repo(text, base, github)?, "HEAD"),
        };
        return field.parsed(|text| entries(text, base, one));
    }
    let keys = section(field, "source.repo")?;
    let url = keys.require("url")?;
    let repo = url.parsed(|text| parse_repo(text, base, github))?;
    let repo = match keys.get("ref") {
        Some(git_ref) => git_ref.parsed(|text| with_ref(repo, text)),
        None => with_ref(repo, "HEAD").map_err(|problem| url.error(problem)),
    };
    Ok(vec![repo?])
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
