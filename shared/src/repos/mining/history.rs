//! Recognising pull requests on a branch's first-parent line.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::repos::forge::Landing;
use crate::repos::git::{Commit, Git, ObjectReader};
use crate::support::fault::Result;

static MERGE_SUBJECT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^Merge pull request #(\d{1,12})\b").unwrap());
static SQUASH_SUBJECT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\s*\(#(\d{1,12})\)$").unwrap());

pub struct Merged {
    /// The last commit that it put on the branch.
    pub commit: Commit,
    /// The branch just before it; `None` if the history ends there.
    pub before: Option<Commit>,
    pub head: Option<String>,
}

impl Merged {
    /// The tree of a commit, if it is one of these two.
    pub fn tree_of(&self, id: &str) -> Option<String> {
        let mut known = self.before.iter().chain([&self.commit]);
        known.find(|commit| commit.id == id).map(|commit| commit.tree.clone())
    }
}

pub struct History {
    objects: ObjectReader,
    pull_heads: HashMap<u64, String>,
    /// By the commit that each landed as.
    landings: HashMap<String, Landing>,
    next: Option<Commit>,
    walked: usize,
}

impl History {
    pub fn new(git: &Git, git_ref: &str, landings: Vec<Landing>) -> Result<Self> {
        let mut objects = git.objects()?;
        let next = objects.commit(&git.resolve(git_ref)?)?;
        let mut pull_heads = git.pull_heads()?;
        pull_heads.extend(landings.iter().map(|landing| (landing.pr, landing.head.clone())));
        let landings =
            landings.into_iter().map(|landing| (landing.merge.clone(), landing)).collect();
        Ok(Self { objects, pull_heads, landings, next, walked: 0 })
    }

    /// The forge's answer counts for more than a subject, in which `(#12)` may be an issue or another commit's number.
    fn number_of(&self, commit: &Commit) -> Option<u64> {
        let landed_elsewhere =
            |number: &u64| self.landings.values().any(|landing| landing.pr == *number);
        self.landings
            .get(&commit.id)
            .map(|landing| landing.pr)
            .or_else(|| number_in(commit).filter(|number| !landed_elsewhere(number)))
    }

    pub fn newest(
        mut self,
        history_limit: usize,
        max_prs: usize,
    ) -> Result<Vec<(u64, Option<Merged>)>> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        while self.walked < history_limit && found.len() < max_prs {
            let Some(commit) = self.step()? else { break };
            if let Some(number) = self.number_of(&commit).filter(|number| seen.insert(*number)) {
                found.push((number, Some(self.merged(number, commit)?)));
            }
        }
        Ok(found)
    }

    /// Searches the whole line. A merge with a message of its own is known by its second parent.
    /// With `any_branch`, one that the forge says landed elsewhere is taken from there.
    pub fn numbered(
        mut self,
        numbers: &[u64],
        any_branch: bool,
    ) -> Result<Vec<(u64, Option<Merged>)>> {
        let mut wanted: HashSet<u64> = numbers.iter().copied().collect();
        let by_head: HashMap<String, u64> = numbers
            .iter()
            .filter_map(|number| Some((self.pull_heads.get(number)?.clone(), *number)))
            .collect();
        let mut found = HashMap::new();
        while !wanted.is_empty() {
            let Some(commit) = self.step()? else { break };
            let number =
                self.number_of(&commit).or_else(|| by_head.get(commit.parents.get(1)?).copied());
            if let Some(number) = number.filter(|number| wanted.remove(number)) {
                found.insert(number, self.merged(number, commit)?);
            }
        }
        for landing in Vec::from_iter(
            self.landings
                .values()
                .filter(|landing| any_branch && wanted.contains(&landing.pr))
                .cloned(),
        ) {
            self.next = self.objects.commit(&landing.merge)?;
            if let Some(commit) = self.step()? {
                found.insert(landing.pr, self.merged(landing.pr, commit)?);
            }
        }
        let mut listed = HashSet::new();
        Ok(numbers.iter().filter(|n| listed.insert(**n)).map(|n| (*n, found.remove(n))).collect())
    }

    fn step(&mut self) -> Result<Option<Commit>> {
        let Some(commit) = self.next.take() else { return Ok(None) };
        let parent = commit.parents.first();
        self.next = parent.map_or(Ok(None), |parent| self.objects.commit_in_line(parent))?;
        self.walked += 1;
        Ok(Some(commit))
    }

    fn first_parent(&mut self, commit: &Commit) -> Result<Option<Commit>> {
        commit.parents.first().map_or(Ok(None), |parent| self.objects.commit(parent))
    }

    fn merged(&mut self, number: u64, commit: Commit) -> Result<Merged> {
        let head = commit.parents.get(1).or(self.pull_heads.get(&number)).cloned();
        let head = head.map_or(Ok(None), |id| self.objects.commit(&id))?;
        let count = self.landings.get(&commit.id).map(|landing| landing.commits);
        let is_fast_forward = head.as_ref().is_some_and(|head| head.id == commit.id);
        let is_ambiguous = commit.parents.len() == 1
            && number_in(&commit) != Some(number)
            && count != Some(Some(1));
        if is_fast_forward && let Some(Some(count)) = count {
            for _ in 1..count {
                self.step()?;
            }
        } else if is_ambiguous && (head.is_none() || is_fast_forward) {
            // It may be the last of a series, and there is nothing to compare that with.
            return Ok(Merged { commit, before: None, head: None });
        } else if commit.parents.len() == 1 {
            self.pass_series(number, head.clone())?;
        }
        Ok(Merged { commit, before: self.next.clone(), head: head.map(|head| head.id) })
    }

    /// A rebase lands as several commits. The earlier ones carry the same number, or are copies of
    /// the commits below the head.
    fn pass_series(&mut self, number: u64, head: Option<Commit>) -> Result<()> {
        let mut original = self.skip_merges(head)?;
        while let Some(earlier) = self.next.clone().filter(|next| next.parents.len() == 1) {
            let below = original.map_or(Ok(None), |own| self.first_parent(&own))?;
            original = self.skip_merges(below)?;
            let is_copy = original.as_ref().is_some_and(|own| {
                own.id != earlier.id
                    && own.author == earlier.author
                    && own.message == earlier.message
            });
            if self.landings.contains_key(&earlier.id)
                || !(is_copy || number_in(&earlier) == Some(number))
            {
                break;
            }
            self.step()?;
        }
        Ok(())
    }

    /// A rebase drops the merges that kept a branch up to date.
    fn skip_merges(&mut self, mut commit: Option<Commit>) -> Result<Option<Commit>> {
        while let Some(merge) = commit.take_if(|commit| commit.parents.len() > 1) {
            commit = self.first_parent(&merge)?;
        }
        Ok(commit)
    }
}

fn number_in(commit: &Commit) -> Option<u64> {
    let subject = commit.subject();
    MERGE_SUBJECT.captures(subject).or_else(|| SQUASH_SUBJECT.captures(subject))?[1].parse().ok()
}

/// GitHub puts a pull request's title below a merge's subject, and in a squash's subject.
pub fn title_and_body(commit: &Commit) -> (String, String) {
    let split = |text: &str| {
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        (
            SQUASH_SUBJECT.replace(first.trim(), "").into_owned(),
            rest.trim_start_matches('\n').to_owned(),
        )
    };
    let (subject, body) = split(&commit.message);
    if MERGE_SUBJECT.is_match(&subject) { split(&body) } else { (subject, body) }
}
