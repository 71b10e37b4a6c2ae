//! The parts of an image's name, by Docker's rules.

/// The one host that all of Docker Hub's names stand for.
pub const DOCKER_HUB: &str = "index.docker.io";

#[derive(Debug, PartialEq)]
pub struct Name<'a> {
    pub host: &'a str,
    pub repository: String,
    /// Its digest, or else its tag.
    pub version: &'a str,
}

impl<'a> Name<'a> {
    pub fn of(image: &'a str) -> Self {
        let (named, digest) = image.split_once('@').map_or((image, None), |(a, b)| (a, Some(b)));
        let (host, path) = match named.split_once('/') {
            Some((first, rest)) if first.contains(['.', ':']) || first == "localhost" => {
                (host_of(first), rest)
            }
            _ => (DOCKER_HUB, named),
        };
        let (path, tag) = path.split_once(':').unwrap_or((path, "latest"));
        let owner = if host == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        Self { host, repository: format!("{owner}{path}"), version: digest.unwrap_or(tag) }
    }

    /// Whether it is one of Docker's own, which are all public. A build's stages look like those.
    pub fn is_official(&self) -> bool {
        self.host == DOCKER_HUB && self.repository.starts_with("library/")
    }
}

/// The registry that a host or a URL stands for.
pub fn host_of(server: &str) -> &str {
    let server = server.split_once("://").map_or(server, |(_, rest)| rest);
    match server.split('/').next().unwrap_or(server) {
        "docker.io" | "registry-1.docker.io" | "registry.hub.docker.com" => DOCKER_HUB,
        host => host,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_without_a_host_is_on_docker_hub() {
        for (image, host, repository, version) in [
            ("debian", DOCKER_HUB, "library/debian", "latest"),
            ("docker.io/debian:12.1", DOCKER_HUB, "library/debian", "12.1"),
            ("me/a:1@sha256:2", DOCKER_HUB, "me/a", "sha256:2"),
            ("localhost/a", "localhost", "a", "latest"),
            ("box:5000/team/a:1", "box:5000", "team/a", "1"),
        ] {
            assert_eq!(Name::of(image), Name { host, repository: repository.into(), version });
        }
    }
}
