//! Compilers and build tools from conda-forge, for the releases that have no image on a Debian whose
//! packages can still be installed.

use super::plan::Registry;
use super::runtime;
use crate::base::text::shell_words;
use crate::pattern;

/// Each has a folder of its name here.
pub const TOOLS: &str = "/opt/tools";
const RATTLER_PIN: &str = "py-rattler==0.30.0";
/// For an image whose runtime is the project's own, and may be too old for that.
const RATTLER_BOUND: &str = "py-rattler<=0.30.0";

/// For a language whose builds fetch little but their tools.
pub(crate) static REGISTRY: Registry = Registry {
    probe: runtime::PROBE,
    outage_signs: &[],
    mirror_variables: &[],
    mirror_separators: &[],
    archive_key: None,
    certificate_variables: &[],
};

/// How much of what a package depends on comes with it.
#[derive(Clone, Copy)]
pub enum With {
    Nothing,
    /// The system's C compiler then does any linking.
    Libraries,
    Everything,
}

/// A shell command that installs a package, as conda writes it, into `folder`.
pub fn download(package: &str, with: With, folder: &str) -> String {
    download_by(RATTLER_PIN, package, with, folder)
}

fn download_by(rattler: &str, package: &str, with: With, folder: &str) -> String {
    let option = match with {
        With::Nothing => Some("--alone"),
        With::Libraries => None,
        With::Everything => Some("--whole"),
    };
    let arguments = shell_words([folder, package].into_iter().chain(option));
    let fetch = runtime::command_with(rattler, include_str!("../../assets/conda.py"), &arguments);
    // A standard library's source would cost every search for a leak some seconds.
    format!("{fetch} && rm -rf {folder}/share/doc && find {folder} -name src.zip -delete")
}

/// A command of a layer that installs `name=version` below [`TOOLS`], and needs no earlier step. So
/// a sandbox without images can keep one copy for all layers.
pub(crate) fn step(pin: &str, with: With) -> Option<String> {
    let (name, _) = split(pin)?;
    Some(format!(": tool {pin}; {}", download(pin, with, &format!("{TOOLS}/{name}"))))
}

/// A [`step`] for an image of any language.
pub(crate) fn step_on_any_image(name: &str, version: &str) -> String {
    let pin = format!("{name}={version}");
    let download = download_by(RATTLER_BOUND, &pin, With::Libraries, &format!("{TOOLS}/{name}"));
    format!(": tool {pin}; {} && {download}", runtime::ONLY_PREBUILT)
}

/// The name and the version in a pin.
pub(crate) fn split(pin: &str) -> Option<(&str, &str)> {
    pin.split_once('=').filter(|_| pattern!(r"^[a-z][a-z0-9-]*=[0-9][0-9.]*$").is_match(pin))
}

/// What a command installs, if it is a [`step`].
pub(crate) fn pin_in(command: &str) -> Option<&str> {
    let (pin, _) = command.strip_prefix(": tool ")?.split_once(';')?;
    split(pin).map(|_| pin)
}

/// The one folder that a command writes, if it is a [`step`].
pub fn folder_of(command: &str) -> Option<String> {
    split(pin_in(command)?).map(|(name, _)| format!("{TOOLS}/{name}"))
}

/// The latest of the versions that `pins` give a tool. A repair only ever adds a pin.
pub(crate) fn version_in<'a>(
    pins: impl IntoIterator<Item = &'a String>,
    name: &str,
) -> Option<&'a str> {
    let own = pins.into_iter().filter_map(|pin| split(pin)).filter(|(own, _)| *own == name);
    own.map(|(_, version)| version).max_by_key(|version| numbers(version))
}

pub(crate) fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_pin_names_a_folder() {
        let folder = |pin| step(pin, With::Nothing).and_then(|command| folder_of(&command));
        assert_eq!(folder("a-b=1.20.3").as_deref(), Some("/opt/tools/a-b"));
        for pin in ["../usr=1", "a=1 b", "a", "a=$(b)"] {
            assert_eq!(folder(pin), None);
            assert_eq!(folder_of(&format!(": tool {pin} ; true")), None);
        }
        assert_eq!(folder("a=1; b"), None);
        let pins = ["a=9.1", "a=10", "b=11"].map(String::from);
        assert_eq!(version_in(&pins, "a"), Some("10"));
    }
}
