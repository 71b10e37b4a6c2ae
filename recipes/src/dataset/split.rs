//! Dividing tasks into splits. Duplicates always stay together.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::str::FromStr;

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use strum::{Display, EnumString};

use super::filter::{as_stored, number};
use super::sets::Sets;
use crate::base::digest::Digest;

/// Takes what the others leave. Every other split is held out.
pub const TRAIN: &str = "train";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum SplitBy {
    #[strum(to_string = "repo", serialize = "repository")]
    Repo,
    Date,
}

pub struct Member<'a> {
    pub repo: &'a str,
    /// The same for tasks that are duplicates.
    pub group: usize,
    pub merged_at: Option<DateTime<Utc>>,
    /// Whether it is in the dataset. One that is not still ties its repository to its duplicates'.
    pub is_chosen: bool,
    /// The split that an earlier build gave its repository.
    pub settled: Option<&'a str>,
    /// The split that an earlier build gave its commit, perhaps under a fork's name.
    pub akin: Option<&'a str>,
}

/// `train=0.9,test=0.1`, or `test=2026-06-01`.
#[derive(Clone, Debug, PartialEq)]
pub struct Splits {
    pub names: Vec<String>,
    bounds: Bounds,
}

#[derive(Clone, Debug, PartialEq)]
enum Bounds {
    /// They add up to 1.
    Shares(Vec<f64>),
    /// In order.
    FirstDays(Vec<NaiveDate>),
}

impl FromStr for Splits {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected =
            "expected shares such as train=0.9,test=0.1, or first days such as test=2026-06-01";
        let pair =
            |pair| str::split_once(pair, '=').map(|(name, value)| (name.trim(), value.trim()));
        let pairs: Vec<_> = text.split(',').map(pair).collect::<Option<_>>().ok_or(expected)?;
        let day = |(name, value): &(&str, &str)| {
            Some((as_stored(value)?.parse().ok()?, name.to_string()))
        };
        let splits = match pairs.iter().map(day).collect::<Option<Vec<(NaiveDate, _)>>>() {
            Some(mut days) => {
                days.sort();
                let (days, names) =
                    [(NaiveDate::MIN, TRAIN.into())].into_iter().chain(days).unzip();
                Self { names, bounds: Bounds::FirstDays(days) }
            }
            None => {
                let names = pairs.iter().map(|(name, _)| name.to_string()).collect();
                Self::of_shares(
                    names,
                    shares(pairs.iter().map(|(_, value)| *value)).ok_or(expected)?,
                )
            }
        };
        splits.check_names().map(|()| splits)
    }
}

/// Bare numbers that add up to more than 1 are percentages too.
fn shares<'a>(values: impl Iterator<Item = &'a str> + Clone) -> Option<Vec<f64>> {
    let is_bare = |value: &&str| !value.ends_with('%');
    let bare: f64 = values.clone().filter(is_bare).filter_map(number).sum();
    let share = |value| {
        let share =
            number(value).filter(|share| *share > 0.0 && (is_bare(&value) || *share <= 1.0))?;
        Some(if is_bare(&value) && bare > 1.001 { share / 100.0 } else { share })
    };
    values.map(share).collect()
}

impl std::fmt::Display for Splits {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let pairs: Vec<String> = match &self.bounds {
            Bounds::Shares(shares) => self
                .names
                .iter()
                .zip(shares)
                .map(|(name, share)| format!("{name}={share:.4}"))
                .collect(),
            Bounds::FirstDays(days) => self
                .names
                .iter()
                .zip(days)
                .skip(1)
                .map(|(name, day)| format!("{name}={day}"))
                .collect(),
        };
        f.write_str(&pairs.join(","))
    }
}

impl Splits {
    /// If `train` is not named, it gets what the others leave.
    fn of_shares(mut names: Vec<String>, mut shares: Vec<f64>) -> Self {
        let rest = 1.0 - shares.iter().sum::<f64>();
        if rest > 0.001 && !names.iter().any(|name| name == TRAIN) {
            names.insert(0, TRAIN.into());
            shares.insert(0, rest);
        }
        let whole: f64 = shares.iter().sum();
        Self { names, bounds: Bounds::Shares(shares.iter().map(|share| share / whole).collect()) }
    }

    fn check_names(&self) -> Result<(), String> {
        for (at, name) in self.names.iter().enumerate() {
            let is_word =
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_word || name == "all" {
                return Err(format!(
                    "`{name}` cannot name a split; use letters, digits and `_`, and not `all`"
                ));
            }
            if self.names[..at].contains(name) {
                return Err(format!("the split `{name}` is there twice"));
            }
        }
        Ok(())
    }

    pub fn has_dates(&self) -> bool {
        matches!(self.bounds, Bounds::FirstDays(_))
    }

    /// Each member's split, as a position in `names`. One that would bring a held-out problem into
    /// training gets none. `starts` gives the time at which a split by shares has begun so far.
    pub fn assign(
        &self,
        members: &[Member],
        (by, seed): (SplitBy, u64),
        starts: &BTreeMap<String, DateTime<Utc>>,
    ) -> Vec<Option<usize>> {
        let starts = match (&self.bounds, by) {
            (Bounds::Shares(shares), SplitBy::Repo) => {
                return by_repo(members, &self.names, shares, seed);
            }
            (Bounds::Shares(shares), SplitBy::Date) => {
                let own = self.names[1..].iter().zip(starts_by_age(members, shares));
                Vec::from_iter(own.map(|(name, start)| starts.get(name).copied().or(start)))
            }
            (Bounds::FirstDays(days), _) => Vec::from_iter(
                days[1..].iter().map(|day| Some(day.and_time(NaiveTime::MIN).and_utc())),
            ),
        };
        let split =
            |time| Some(starts.iter().rposition(|start| *start <= time).map_or(0, |at| at + 1));
        first_times(members).into_iter().map(split).collect()
    }
}

/// When each member's problem first appeared. One with no date counts as oldest.
fn first_times(members: &[Member]) -> Vec<Option<DateTime<Utc>>> {
    let mut first = HashMap::new();
    for member in members {
        let time = first.entry(member.group).or_insert(member.merged_at);
        *time = member.merged_at.min(*time);
    }
    members.iter().map(|member| first[&member.group]).collect()
}

/// When each split but the first begins. That one gets the oldest tasks.
fn starts_by_age(members: &[Member], shares: &[f64]) -> Vec<Option<DateTime<Utc>>> {
    let chosen = first_times(members).into_iter().zip(members).filter(|(_, own)| own.is_chosen);
    let mut sorted = Vec::from_iter(chosen.map(|(time, _)| time));
    sorted.sort();
    let (mut before, mut starts) = (0.0, Vec::new());
    for share in &shares[..shares.len() - 1] {
        before += share;
        let at = ((before * sorted.len() as f64).round() as usize).max(1);
        starts.push(sorted.get(at).or(sorted.last()).copied().flatten());
    }
    starts
}

/// Repositories that share a duplicate, such as a fork and its origin.
#[derive(Default)]
struct Family<'a> {
    name: Option<&'a str>,
    tasks: f64,
    split: Option<usize>,
}

fn by_repo(members: &[Member], names: &[String], shares: &[f64], seed: u64) -> Vec<Option<usize>> {
    let position = |name: Option<&str>| names.iter().position(|own| Some(&**own) == name);
    let is_held_out = |split: &usize| names[*split] != TRAIN;
    let (mut sets, mut first_of_repo, mut first_of_group) =
        (Sets::of_size(members.len()), HashMap::new(), HashMap::new());
    for (at, member) in members.iter().enumerate() {
        sets.join(at, *first_of_repo.entry(member.repo.to_lowercase()).or_insert(at));
        sets.join(at, *first_of_group.entry(member.group).or_insert(at));
    }
    let (mut families, mut held_out) = (BTreeMap::<_, Family>::new(), HashSet::new());
    for (at, member) in members.iter().enumerate() {
        let family = families.entry(sets.first_of(at)).or_default();
        let earlier = [member.settled, member.akin].into_iter().filter_map(position);
        held_out.extend(earlier.clone().filter(is_held_out).map(|_| member.group));
        family.split = earlier.chain(family.split).max_by_key(|split| (is_held_out(split), *split));
        if member.is_chosen {
            family.name = Some(family.name.unwrap_or(member.repo).min(member.repo));
            family.tasks += 1.0;
        }
    }
    let mut shuffled = Vec::from_iter(families.values_mut().filter(|family| family.tasks > 0.0));
    shuffled
        .sort_by_cached_key(|family| Digest::of(format!("{seed} {}", family.name.unwrap_or(""))));
    fill(&mut shuffled, shares);
    let split = |(at, member): (usize, &Member)| {
        let split = position(member.settled).or(families[&sets.first_of(at)].split);
        split.filter(|split| is_held_out(split) || !held_out.contains(&member.group))
    };
    members.iter().enumerate().map(split).collect()
}

/// Each of the smaller splits takes the families that bring it nearer to its share, and at least one.
/// The largest takes the rest.
fn fill(families: &mut [&mut Family], shares: &[f64]) {
    let all: f64 = families.iter().map(|family| family.tasks).sum();
    let mut splits = Vec::from_iter((0..shares.len()).rev());
    splits.sort_by(|a, b| shares[*a].total_cmp(&shares[*b]));
    let largest = splits.pop();
    for split in splits {
        let size_of = |families: &[&mut Family], split| -> f64 {
            families.iter().filter(|family| family.split == split).map(|family| family.tasks).sum()
        };
        let mut size = size_of(families, Some(split));
        let free = families.iter().filter(|family| family.split.is_none()).count();
        let mut spare = free.saturating_sub(usize::from(size_of(families, largest) == 0.0));
        for family in families.iter_mut().filter(|family| family.split.is_none()) {
            if spare > 0 && size + family.tasks / 2.0 < shares[split] * all {
                (family.split, size, spare) = (Some(split), size + family.tasks, spare - 1);
            }
        }
        let free =
            families.iter_mut().filter(|family| family.split.is_none() && size == 0.0 && spare > 0);
        if let Some(smallest) = free.min_by(|a, b| a.tasks.total_cmp(&b.tasks)) {
            smallest.split = Some(split);
        }
    }
    families.iter_mut().for_each(|family| family.split = family.split.or(largest));
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPOS: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

    /// A task a day from 1970-01-01, ten in each repository. The last duplicates the first.
    fn members() -> Vec<Member<'static>> {
        let member = |at: usize| Member {
            repo: REPOS[at / 10],
            group: at % 79,
            merged_at: DateTime::from_timestamp(at as i64 * 86_400, 0),
            is_chosen: true,
            settled: None,
            akin: None,
        };
        (0..80).map(member).collect()
    }

    fn assigned(splits: &str, by: SplitBy, seed: u64) -> Vec<usize> {
        let splits =
            splits.parse::<Splits>().unwrap().assign(&members(), (by, seed), &BTreeMap::new());
        splits.into_iter().map(Option::unwrap).collect()
    }

    #[test]
    fn no_repository_or_duplicate_straddles_a_split_and_none_is_empty() {
        let all = Vec::from_iter(
            (0..50).map(|seed| assigned("train=74,validation=1,test=25", SplitBy::Repo, seed)),
        );
        for splits in &all {
            assert!(splits.chunks(10).all(|repo| repo == [repo[0]; 10]) && splits[0] == splits[79]);
            let size = |split| splits.iter().filter(|own| **own == split).count();
            assert!(size(1) == 10 && (20..=30).contains(&size(2)), "{splits:?}");
        }
        assert_eq!(all[7], assigned("train=0.74,validation=0.01,test=0.25", SplitBy::Repo, 7));
        assert!(all.iter().any(|splits| *splits != all[0]), "the seed matters");
    }

    #[test]
    fn a_repository_keeps_its_split_and_a_held_out_problem_stays_out_of_training() {
        let (mut members, splits) = (members(), "test=0.1".parse::<Splits>().unwrap());
        members[..10].iter_mut().for_each(|own| own.settled = Some(TRAIN));
        members[70..].iter_mut().for_each(|own| own.settled = Some("test"));
        members[10].akin = Some("test");
        for seed in 0..20 {
            let splits = splits.assign(&members, (SplitBy::Repo, seed), &BTreeMap::new());
            // The first is the duplicate of one that is held out.
            assert_eq!(
                [splits[0], splits[1], splits[11], splits[79]],
                [None, Some(0), Some(1), Some(1)]
            );
        }
    }

    #[test]
    fn a_share_means_what_it_says() {
        for (given, meant) in [
            ("test=1%", "train=0.9900,test=0.0100"),
            ("test=0.5%", "train=0.9950,test=0.0050"),
            ("train=0.9,test=10%", "train=0.9000,test=0.1000"),
            ("train=90,test=10%", "train=0.9000,test=0.1000"),
            ("test=10", "train=0.9000,test=0.1000"),
            ("train=8,test=2", "train=0.8000,test=0.2000"),
            ("test=2026/6/1", "test=2026-06-01"),
        ] {
            assert_eq!(given.parse::<Splits>().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn by_date_a_duplicate_goes_where_its_original_is() {
        let expected = |first_test| {
            Vec::from_iter((0..80).map(|at| usize::from((first_test..79).contains(&at))))
        };
        assert_eq!(assigned("train=0.75,test=0.25", SplitBy::Date, 0), expected(59));
        assert_eq!(assigned("test=1970-02-01", SplitBy::Date, 0), expected(31));
    }

    #[test]
    fn what_datasets_could_not_load_is_refused() {
        for text in [
            "",
            "train",
            "train=0",
            "a-b=1",
            "all=1",
            "../x=1",
            "a=1,a=2",
            "a=1,b=2026-01-01",
            "a=150%",
        ] {
            assert!(text.parse::<Splits>().is_err(), "{text}");
        }
    }
}
