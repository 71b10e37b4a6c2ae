//! Recognising pull requests on a branch's first-parent line.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::fault::Result;
use crate::git::{Commit, Git, Objects};

static MERGE_SUBJECT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^Merge pull request #(\d{1,12})\b").unwrap());
static SQUASH_SUBJECT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\s*\(#(\d{1,12})\)$").unwrap());

pub struct Merged {
    /// The last commit that it put on the branch.
    pub commit: Commit,
    /// The branch just before it; `None` if the history ends there.
    pub before: Option<String>,
    pub head: Option<String>,
}

pub struct History {
    objects: Objects,
    pull_heads: HashMap<u64, String>,
    next: Option<Commit>,
    walked: usize,
}

impl History {
    pub fn new(git: &Git, git_ref: &str) -> Result<Self> {
        let mut objects = git.objects()?;
        let next = objects.commit(&git.resolve(git_ref)?)?;
        Ok(Self { objects, pull_heads: git.pull_heads()?, next, walked: 0 })
    }

    pub fn newest(
        mut self,
        history_limit: usize,
        max_prs: usize,
    ) -> Result<Vec<(u64, Option<Merged>)>> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        while self.walked < history_limit && found.len() < max_prs {
            let Some(commit) = self.step()? else { break };
            if let Some(number) = number_in(&commit).filter(|number| seen.insert(*number)) {
                found.push((number, Some(self.merged(number, commit)?)));
            }
        }
        Ok(found)
    }

    /// Searches the whole line. A merge with a message of its own is known by its second parent.
    pub fn numbered(mut self, numbers: &[u64]) -> Result<Vec<(u64, Option<Merged>)>> {
        let mut wanted: HashSet<u64> = numbers.iter().copied().collect();
        let by_head: HashMap<String, u64> = numbers
            .iter()
            .filter_map(|number| Some((self.pull_heads.get(number)?.clone(), *number)))
            .collect();
        let mut found = HashMap::new();
        while !wanted.is_empty() {
            let Some(commit) = self.step()? else { break };
            let number =
                number_in(&commit).or_else(|| by_head.get(commit.parents.get(1)?).copied());
            if let Some(number) = number.filter(|number| wanted.remove(number)) {
                found.insert(number, self.merged(number, commit)?);
            }
        }
        let mut listed = HashSet::new();
        Ok(numbers.iter().filter(|n| listed.insert(**n)).map(|n| (*n, found.remove(n))).collect())
    }

    fn step(&mut self) -> Result<Option<Commit>> {
        let Some(commit) = self.next.take() else { return Ok(None) };
        self.next = self.first_parent(&commit)?;
        self.walked += 1;
        Ok(Some(commit))
    }

    fn first_parent(&mut self, commit: &Commit) -> Result<Option<Commit>> {
        commit.parents.first().map_or(Ok(None), |parent| self.objects.commit(parent))
    }

    fn merged(&mut self, number: u64, commit: Commit) -> Result<Merged> {
        let head = commit.parents.get(1).or(self.pull_heads.get(&number)).cloned();
        let head = head.map_or(Ok(None), |id| self.objects.commit(&id))?;
        // A rebase lands as several commits. The earlier ones carry the same number, or are copies
        // of the commits below the head.
        let mut original = head.clone();
        while let Some(earlier) =
            self.next.clone().filter(|next| commit.parents.len() + next.parents.len() == 2)
        {
            original = original.map_or(Ok(None), |own| self.first_parent(&own))?;
            let is_copy = original.as_ref().is_some_and(|own| {
                own.id != earlier.id
                    && own.author == earlier.author
                    && own.message == earlier.message
            });
            match number_in(&earlier) {
                Some(other) if other == number => {}
                None if is_copy => {}
                _ => break,
            }
            self.step()?;
        }
        let before = self.next.as_ref().map(|before| before.id.clone());
        Ok(Merged { commit, before, head: head.map(|head| head.id) })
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
