//! What a base image provides, and how the `local` sandbox gets it where the host has none.

use slipway_recipes::languages::all_images;
use slipway_recipes::plan::Registry;
use slipway_recipes::runtime;
use slipway_recipes::tool::{self, With};
use slipway_recipes::tools::{Images, Reuse};
use slipway_shared::support::fault::{Fault, Result};

/// Where a downloaded toolchain is mounted.
pub const TOOLCHAIN: &str = "/opt/toolchain";

/// Where Slipway's own tools come from, whatever the project's language.
pub fn runtime_registry() -> &'static Registry {
    let own = all_images().find(|(_, images)| images.conda_package == runtime::NAME);
    own.expect("the runtime's language is in the list").0.registry
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Toolchain {
    /// Its language's.
    pub name: &'static str,
    /// Such as `3.12`, or `1.26.4` where the patch matters.
    pub version: String,
    pub compiles_on_install: bool,
    pub reuse: Option<&'static Reuse>,
    pub registry: &'static Registry,
    package: &'static str,
    /// The releases that will do, as conda writes them.
    range: String,
}

impl Toolchain {
    /// Only the official Debian images are close enough to a host for `local` to imitate them.
    pub fn of(image: &str) -> Result<Self> {
        let refusal = || {
            let examples =
                Vec::from_iter(all_images().map(|(_, images)| images.example)).join(", ");
            Fault::Permanent(format!(
                "the local sandbox cannot imitate base_image {image}; use one such as {examples}"
            ))
        };
        let plain = image.split('@').next().unwrap_or(image);
        let plain = plain.trim_start_matches("docker.io/").trim_start_matches("library/");
        let (repository, tag) = plain.split_once(':').ok_or_else(refusal)?;
        let (tools, images) =
            all_images().find(|(_, images)| images.repository == repository).ok_or_else(refusal)?;
        let Images { conda_package: package, compiles_on_install, reuse, .. } = *images;
        let mut parts = tag.split('-');
        let numbers = parts.next().unwrap_or("").split('.').map_while(|n| n.parse::<u32>().ok());
        let is_debian =
            parts.all(|part| ["slim", "bullseye", "bookworm", "trixie"].contains(&part));
        let (version, range) = match numbers.collect::<Vec<_>>()[..] {
            [major, minor, patch] if is_debian && patch > 0 && images.is_patch_binding => {
                let version = format!("{major}.{minor}.{patch}");
                (version.clone(), format!(">={version},{major}.{minor}.*"))
            }
            [major, ..] if is_debian && images.version_parts == 1 => {
                (major.to_string(), format!("{major}.*"))
            }
            [major, minor, ..] if is_debian => {
                (format!("{major}.{minor}"), format!("{major}.{minor}.*"))
            }
            _ => return Err(refusal()),
        };
        let (name, registry) = (tools.title, tools.registry);
        Ok(Self { name, package, compiles_on_install, reuse, registry, version, range })
    }

    /// Its version, if it is the runtime, which the host may have.
    pub fn runtime_minor(&self) -> Option<&str> {
        (self.package == runtime::NAME).then_some(&self.version)
    }

    /// Installs it into [`TOOLCHAIN`].
    pub fn download(&self) -> String {
        tool::download(&format!("{} {}", self.package, self.range), With::Libraries, TOOLCHAIN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_official_debian_images_are_imitated() {
        let read = |image| Toolchain::of(image).ok().map(|t| format!("{} {}", t.name, t.version));
        for (image, expected) in [
            ("python:3.10", "Python 3.10"),
            ("python:3.10.4-slim-bookworm", "Python 3.10"),
            ("docker.io/library/python:3.10-slim@sha256:0", "Python 3.10"),
            ("rust:1.95-slim", "Rust 1.95"),
            ("golang:1.26.3", "Go 1.26.3"),
            ("golang:1.26.0", "Go 1.26"),
        ] {
            assert_eq!(read(image).as_deref(), Some(expected));
        }
        for image in ["python:3.10-alpine", "python:3", "python", "ubuntu:24.04", "me/python:3.10"]
        {
            assert_eq!(read(image), None, "{image}");
        }
    }
}
