//! Choosing among the releases of a compiler that numbers them `1.minor.patch`, and keeps old code compiling.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release {
    minor: u32,
    patch: u32,
}

impl Release {
    /// `text`, if it is no more than a minor version such as `1.27`.
    pub(crate) fn minor_version(text: &str) -> Option<&str> {
        Self::parse(text).filter(|release| format!("1.{}", release.minor) == text).map(|_| text)
    }

    /// Reads `1.27`, `1.27.2`, `1.27rc1` or `1.97.0-x86_64-unknown-linux-gnu`, but not `stable`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let number = |part: &str| part.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        let mut parts = text.strip_prefix("1.")?.split('.');
        Some(Self {
            minor: number(parts.next()?)?,
            patch: parts.next().and_then(number).unwrap_or(0),
        })
    }
}

/// The versions to try, in order. The compiler refuses to be older than what is `required`. What is
/// only `preferred` comes second, so that a project which builds with the default shares its layers.
pub(crate) fn versions_to_try(
    default_minor: u32,
    required: impl Iterator<Item = Release>,
    preferred: impl Iterator<Item = Release>,
) -> Vec<String> {
    let (required, preferred) =
        (required.max().unwrap_or_default(), preferred.max().unwrap_or_default());
    let minor = required.minor.max(default_minor);
    let second = if preferred.minor > minor {
        Some(format!("1.{}", preferred.minor))
    } else {
        // A sandbox's copy of the first may be older than the patch.
        (required.minor == minor && required.patch > 0)
            .then(|| format!("1.{minor}.{}", required.patch))
    };
    [format!("1.{minor}")].into_iter().chain(second).collect()
}
