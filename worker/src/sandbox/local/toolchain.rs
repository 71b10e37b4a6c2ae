//! What a base image provides, and how the `local` sandbox gets it where the host has none.

use slipway_recipes::plan::INSTALLER;
use slipway_recipes::text::shell_words;
use slipway_shared::support::fault::{Fault, Result};

/// Where a downloaded toolchain is mounted.
pub const TOOLCHAIN: &str = "/opt/toolchain";
/// A library that installs conda packages, and needs no conda.
const RATTLER_PIN: &str = "py-rattler==0.30.0";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Toolchain {
    /// `Python`, `Rust` or `Go`.
    pub name: &'static str,
    /// Such as `3.12`, or `1.26.4` where the patch matters.
    pub version: String,
    package: &'static str,
    /// The releases that will do, as conda writes them.
    range: String,
}

impl Toolchain {
    /// Only the official Debian images are close enough to a host for `local` to imitate them.
    pub fn of(image: &str) -> Result<Self> {
        let refusal = || {
            Fault::Permanent(format!(
                "the local sandbox cannot imitate base_image {image}; use one such as python:3.12-slim, \
                 rust:1.95-slim or golang:1.26"
            ))
        };
        let plain = image.split('@').next().unwrap_or(image);
        let plain = plain.trim_start_matches("docker.io/").trim_start_matches("library/");
        let (name, package, tag) = match plain.split_once(':') {
            Some(("python", tag)) => ("Python", "python", tag),
            Some(("rust", tag)) => ("Rust", "rust", tag),
            Some(("golang", tag)) => ("Go", "go-nocgo", tag),
            _ => return Err(refusal()),
        };
        let mut parts = tag.split('-');
        let numbers = parts.next().unwrap_or("").split('.').map_while(|n| n.parse::<u32>().ok());
        let is_debian =
            parts.all(|part| ["slim", "bullseye", "bookworm", "trixie"].contains(&part));
        match numbers.collect::<Vec<_>>()[..] {
            // Cargo and Go refuse a project that asks for a later patch than theirs.
            [major, minor, patch] if is_debian && patch > 0 && package != "python" => {
                let version = format!("{major}.{minor}.{patch}");
                let range = format!(">={version},{major}.{minor}.*");
                Ok(Self { name, package, version, range })
            }
            [major, minor, ..] if is_debian => {
                let version = format!("{major}.{minor}");
                Ok(Self { name, package, range: format!("{version}.*"), version })
            }
            _ => Err(refusal()),
        }
    }

    pub fn python_minor(&self) -> Option<&str> {
        (self.package == "python").then_some(&self.version)
    }

    /// Installs it from conda-forge into [`TOOLCHAIN`], given uv and the host's Python.
    pub fn download(&self) -> String {
        let spec = format!("{} {}", self.package, self.range);
        let arguments = shell_words([include_str!("download.py"), TOOLCHAIN, &spec]);
        format!(
            "export HOME=/tmp PYTHONPATH=/tmp/rattler && python=$(command -v python3) \
             && {INSTALLER}/bin/uv pip install --quiet --python $python --target $PYTHONPATH {RATTLER_PIN} \
             && $python -c {arguments} && rm -rf {TOOLCHAIN}/share/doc"
        )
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
