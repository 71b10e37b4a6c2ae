//! The text of one requirement, such as `pytest>=8`.
//!
//! Only its name is read. Old projects write bounds that PEP 508 forbids, and such a requirement
//! can still be installed without them.

/// The normalised name at the start of a requirement.
pub fn package_name(requirement: &str) -> String {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let name = requirement.trim().split(|c| !is_part(c)).next().unwrap_or("");
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}

/// Whether the text names a package, as opposed to an installer option, a path or a bare URL.
pub fn is_requirement(text: &str) -> bool {
    let rest = text.get(package_name(text).len()..).unwrap_or("");
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !text.contains(char::is_control)
        && (rest.is_empty() || rest.starts_with([' ', '[', '(', '<', '>', '=', '!', '~', ';', '@']))
}

/// Whether an installer takes it for a file, though it could be a package's name.
pub fn is_archive(text: &str) -> bool {
    let endings = [".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".egg"];
    !text.contains('@') && endings.iter().any(|end| text.ends_with(end))
}

/// The requirement without its version bounds. A URL stays, since the index may give the name to a stranger.
pub fn unbounded(requirement: &str) -> String {
    if requirement.contains('@') {
        return requirement.into();
    }
    let (package, marker) =
        requirement.split_at(requirement.find(';').unwrap_or(requirement.len()));
    let end = package.find(['<', '>', '=', '!', '~', '(']).unwrap_or(package.len());
    format!("{}{marker}", package[..end].trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_can_be_dropped() {
        assert_eq!(unbounded("a[b] >=1,<2; python_version < '4'"), "a[b]; python_version < '4'");
        assert_eq!(unbounded("a @ git+https://host/a@v1"), "a @ git+https://host/a@v1");
    }

    #[test]
    fn a_malformed_requirement_keeps_its_name() {
        for (text, name) in [("pytz>dev", "pytz"), ("A_b >=3.6.*", "a-b"), ("six (>=1 <2)", "six")]
        {
            assert!(is_requirement(text), "{text}");
            assert_eq!(package_name(&unbounded(text)), name);
        }
    }
}
