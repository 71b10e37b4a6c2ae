//! The Python that a commit was written for.

use chrono::{Days, NaiveDate};

use super::version_bounds::admits_minor;
use crate::base::tree::FileTree;
use crate::pattern;

/// Each minor version of Python 3 that the verifier runs on, and the day that it came out.
const RELEASES: [(u32, (i32, u32, u32)); 9] = [
    (7, (2018, 6, 27)),
    (8, (2019, 10, 14)),
    (9, (2020, 10, 5)),
    (10, (2021, 10, 4)),
    (11, (2022, 10, 24)),
    (12, (2023, 10, 2)),
    (13, (2024, 10, 7)),
    (14, (2025, 10, 7)),
    (15, (2026, 10, 1)),
];
pub(super) const OLDEST_MINOR: u32 = RELEASES[0].0;
pub(crate) const NEWEST_MINOR: u32 = RELEASES[RELEASES.len() - 1].0;
/// How long projects and their dependencies take to catch up with a release.
const SETTLING: Days = Days::new(90);

pub fn image_of(minor: u32) -> String {
    format!("python:3.{minor}-slim")
}

/// The minor version that an official image names.
pub fn minor_of(image: &str) -> Option<u32> {
    let version = image.rsplit('/').next()?.strip_prefix("python:3.")?;
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The day from which there were packages for a minor version.
pub fn in_use_from(minor: u32) -> Option<NaiveDate> {
    let (_, (year, month, day)) = RELEASES.iter().find(|(known, _)| *known == minor)?;
    Some(NaiveDate::from_ymd_opt(*year, *month, *day)? + SETTLING)
}

/// What a project's build files say of the Pythons that it runs on.
pub struct Supported {
    requirement: String,
    newest_classifier: Option<u32>,
}

impl Supported {
    pub fn read(tree: &FileTree) -> Self {
        let key = r"\b(?:requires-python|python_requires)|^python";
        let any_bound = pattern!(format!(r#"(?m)(?:{key}) *= *["']?([<>=!~^][<>=!~^\d.*,| ]+)"#));
        let classifier = pattern!(r"Programming Language :: Python :: 3\.(\d+)");
        let files = ["pyproject.toml", "setup.cfg", "setup.py"].map(|path| tree.text(path));
        let text = files.map(Option::unwrap_or_default).join("\n");
        let classifiers = classifier.captures_iter(&text).filter_map(|found| found[1].parse().ok());
        Self {
            requirement: any_bound.captures(&text).map_or(String::new(), |found| found[1].into()),
            newest_classifier: classifiers.max(),
        }
    }

    /// Whether the last release of a minor version meets the project's requirement.
    pub fn allows(&self, minor: u32) -> bool {
        admits_minor(&self.requirement, minor)
    }

    /// A version is suitable if the project claims it and it was in use on the day. Takes
    /// `preferred` if that is suitable, else the newest suitable one, else the oldest allowed.
    pub fn choose(&self, committed: NaiveDate, preferred: Option<u32>) -> u32 {
        let allowed = RELEASES.iter().map(|(minor, _)| *minor).filter(|minor| self.allows(*minor));
        let suitable = allowed.clone().filter(|minor| {
            in_use_from(*minor) <= Some(committed)
                && self.newest_classifier.is_none_or(|newest| *minor <= newest)
        });
        let suitable: Vec<u32> = suitable.collect();
        let preferred = preferred.filter(|minor| suitable.contains(minor));
        // With none allowed, the nearest is taken, and its install says what the project asks for.
        let nearest = if (NEWEST_MINOR..100).any(|minor| self.allows(minor)) {
            NEWEST_MINOR
        } else {
            OLDEST_MINOR
        };
        preferred.or(suitable.last().copied()).or(allowed.min()).unwrap_or(nearest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn the_choice_follows_the_date_and_the_metadata() {
        for (metadata, day, expected) in [
            ("", "2016-06-01", 7),
            ("", "2019-11-01", 7),
            ("", "2021-06-01", 9),
            ("", "2026-06-01", 11),
            ("requires-python = '>=3.12'", "2025-06-01", 13),
            ("requires-python = '>=3.13'", "2024-06-01", 13),
            ("requires-python = '>=3.15'", "2026-06-01", 15),
            ("requires-python = '>=3.40'", "2026-06-01", 15),
            ("requires-python = '<3.6'", "2026-06-01", 7),
            ("python_requires='>=2.7, !=3.0.*, <3.10',", "2026-06-01", 9),
            ("requires-python = '~=3.9.0'", "2026-06-01", 9),
            ("python = '~2.7 || ^3.12.1'", "2024-06-01", 12),
            ("'Programming Language :: Python :: 3.8'", "2026-06-01", 8),
            ("'Programming Language :: Python :: 3.4'", "2026-06-01", 7),
        ] {
            let supported = Supported::read(&tree_of(&[("setup.py", metadata)]));
            assert_eq!(
                supported.choose(day.parse().unwrap(), Some(11)),
                expected,
                "{metadata} {day}"
            );
        }
    }
}
