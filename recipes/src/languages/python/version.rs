//! The version of a project that takes it from git, for a task that has no git history.

use std::collections::BTreeSet;

use pep440_rs::{Prerelease, Version};

use super::needs::Needs;
use crate::base::text::shell_word;
use crate::language::toolchain::NearestTag;

/// Build plugins that accept a version through the environment, and the variable that each reads.
const VERSION_VARIABLES: [(&str, &str); 7] = [
    ("setuptools-scm", "SETUPTOOLS_SCM_PRETEND_VERSION"),
    ("hatch-vcs", "SETUPTOOLS_SCM_PRETEND_VERSION"),
    ("flit-scm", "SETUPTOOLS_SCM_PRETEND_VERSION"),
    ("pdm-backend", "PDM_BUILD_SCM_VERSION"),
    ("pbr", "PBR_VERSION"),
    ("poetry-dynamic-versioning", "POETRY_DYNAMIC_VERSIONING_BYPASS"),
    ("uv-dynamic-versioning", "UV_DYNAMIC_VERSIONING_BYPASS"),
];
/// Build plugins that insist on asking git.
const GIT_READERS: [&str; 3] = ["setuptools-git-versioning", "versioningit", "dunamai"];

/// The variables through which the build finds the version that git would have given it.
pub(super) fn version_settings(needs: &Needs, tag: Option<&NearestTag>) -> String {
    let uses = |plugin: &str| needs.builds_with(plugin);
    let variables: BTreeSet<_> =
        VERSION_VARIABLES.iter().filter(|(p, _)| uses(p)).map(|v| v.1).collect();
    variables.iter().map(|name| format!("{name}={} ", version_at(tag))).collect()
}

/// Wraps an install command so that the build finds its version, even if it insists on git.
pub(super) fn with_version(install: &str, needs: &Needs, tag: Option<&NearestTag>) -> String {
    let uses = |plugin: &str| needs.builds_with(plugin);
    let settings = version_settings(needs, tag);
    if !GIT_READERS.into_iter().any(uses) {
        return format!("{settings}{install}");
    }
    let name = shell_word(tag.map_or("0.1", |tag| &tag.name));
    format!(
        "export GIT_AUTHOR_DATE='@0 +0000' GIT_COMMITTER_DATE='@0 +0000' && git init -q \
         && git add -A && git -c user.name=build -c user.email=- commit -qm - && git tag -- {name} \
         && {settings}{install} && rm -rf .git"
    )
}

/// The version that setuptools-scm's default scheme gives, less the commit hash.
pub fn version_at(tag: Option<&NearestTag>) -> String {
    let Some((version, distance)) = tag.and_then(|tag| Some((read(&tag.name)?, tag.commits_since)))
    else {
        return "0.1.dev0".into();
    };
    if distance == 0 {
        return version.to_string();
    }
    let next = |number: u64| number.saturating_add(1);
    let (dev, mut release) = (version.dev(), version.release().to_vec());
    let version = match (dev, version.post(), version.pre()) {
        // A development tag already names the coming release.
        (Some(_), ..) => version,
        (_, Some(post), _) => version.with_post(Some(next(post))),
        (_, _, Some(pre)) => version.with_pre(Some(Prerelease { number: next(pre.number), ..pre })),
        _ => {
            release.last_mut().into_iter().for_each(|last| *last = next(*last));
            version.with_release(release)
        }
    };
    version.with_dev(Some(dev.unwrap_or(0).saturating_add(distance.into()))).to_string()
}

/// The longest end of a tag's name that is a version, as in `tool-v1.2` or `rel_1_4_2`.
fn read(name: &str) -> Option<Version> {
    let name = name.split('+').next()?.replace('_', ".");
    let starts = name.match_indices(|c: char| !c.is_ascii_digit()).map(|(at, gap)| at + gap.len());
    [0].into_iter().chain(starts).find_map(|start| name[start..].parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_count_on_from_the_tag() {
        for (name, commits_since, expected) in [
            ("v1.2.0", 0, "1.2.0"),
            ("1.2.9", 3, "1.2.10.dev3"),
            ("tool-2.0rc1", 1, "2.0rc2.dev1"),
            ("7.2.0.dev0", 196, "7.2.0.dev196"),
            ("v2.0.0-beta.1", 2, "2.0.0b2.dev2"),
            ("v3.0-alpha", 0, "3.0a0"),
            ("1.0.post1", 4, "1.0.post2.dev4"),
            ("rel_1_4_2", 1, "1.4.3.dev1"),
            ("s3fs==0.5+build.7", 1, "0.6.dev1"),
            ("$(nightly)", 1, "0.1.dev0"),
        ] {
            assert_eq!(
                version_at(Some(&NearestTag { name: name.into(), commits_since })),
                expected
            );
        }
    }
}
