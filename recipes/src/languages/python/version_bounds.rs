//! Bounds on the version of Python, judged by pep440_rs.

use pep440_rs::{Version, VersionSpecifiers};

/// Stands for the last number of the last release in a series.
const LAST: u64 = 99;

/// Whether the last release of Python 3.`minor` meets a requirement, written for pip or for Poetry.
/// A bound that cannot be read excludes nothing.
pub fn admits_minor(requirement: &str, minor: u32) -> bool {
    let python = Version::new([3, minor.into(), LAST]);
    let is_met = |bound: &str| {
        let specifiers = as_pep440(bound).and_then(|text| text.parse::<VersionSpecifiers>().ok());
        specifiers.is_none_or(|specifiers| specifiers.contains(&python))
    };
    requirement.split("||").any(|bounds| bounds.split(',').all(is_met))
}

/// Rewrites one bound as its author meant it: `==3.9` and `<=3.9` admit every 3.9, and `>=3.6.*`
/// is `>=3.6`.
fn as_pep440(bound: &str) -> Option<String> {
    let (operator, version) = bound.split_at(bound.find(|c: char| c.is_ascii_digit())?);
    let numbers = version.trim().split('.').map_while(|number| number.parse::<u64>().ok());
    let numbers = Vec::from_iter(numbers);
    let major = numbers.first()?;
    let (version, series) = (Version::new(&numbers), Version::new(numbers.iter().take(2)));
    Some(match operator.trim() {
        operator @ (">=" | ">" | "<") => format!("{operator}{version}"),
        "<=" => format!("<={version}.{LAST}"),
        "!=" => format!("!={version}.*"),
        "~=" if numbers.len() > 1 => format!("~={version}"),
        "~=" | "^" => format!(">={version},=={major}.*"),
        _ => format!("=={series}.*"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_are_read_as_projects_mean_them() {
        for (requirement, admitted) in [
            ("", "8 9 10 12"),
            (">=3.9", "9 10 12"),
            (">3.9", "9 10 12"),
            (">= 3.9.2, <3.12", "9 10"),
            (">=3.9.*", "9 10 12"),
            ("<=3.9", "8 9"),
            ("<3.9.5", "8"),
            ("==3.9", "9"),
            ("==3.9.1", "9"),
            ("==3.*", "8 9 10 12"),
            (">=2.7, !=3.8.*, !=3.9.1, !=3.10,", "9 12"),
            ("~=3", "8 9 10 12"),
            ("~=3.9", "9 10 12"),
            ("~=3.9.0", "9"),
            ("~3.9", "9"),
            ("^2.7 || ^3.10", "10 12"),
        ] {
            let minors =
                [8, 9, 10, 12].into_iter().filter(|minor| admits_minor(requirement, *minor));
            let minors = Vec::from_iter(minors.map(|minor| minor.to_string()));
            assert_eq!(minors.join(" "), admitted, "{requirement}");
        }
    }
}
