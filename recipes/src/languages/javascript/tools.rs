//! Node's images, and the registry of packages.

use crate::builds::plan::Registry;
use crate::language::tools::{Images, LaterClock, Tools};

/// No earlier release has an image on a Debian whose packages can still be installed.
pub const OLDEST_NODE: u32 = 16;
pub const NEWEST_NODE: u32 = 26;

pub static TOOLS: Tools = Tools {
    title: "JavaScript",
    images: Some(Images {
        repository: "node",
        example: "node:22-bookworm-slim",
        for_version: |version| {
            version
                .parse()
                .ok()
                .filter(|major| (OLDEST_NODE..=NEWEST_NODE).contains(major))
                .map(image_of)
        },
        is_before_bookworm: |version| matches!(version, [..=17, ..] | [19, ..]),
        conda_package: "nodejs",
        version_parts: 1,
        is_patch_binding: false,
        compiles_on_install: false,
        reuse: None,
    }),
    registry: &REGISTRY,
    reserved_variables: &["VERIFIER_KARMA"],
    steering_variables: &["NODE_OPTIONS", "NODE_PATH", "NPM_", "JEST", "VITEST", "MOCHA"],
    is_vendored: |_| false,
    // npm brings its own copies of some popular packages, which a submission could load.
    standard_library: Some(r#"echo "$(dirname "$(readlink -f "$(command -v npm)")")/..""#),
    later_clock: LaterClock::PRELOADED,
};

pub static REGISTRY: Registry = Registry {
    probe: "HOME=$PWD NODE_EXTRA_CA_CERTS=$SSL_CERT_FILE npm pack --silent is-number@7.0.0",
    outage_signs: &[
        "ECONNRESET",
        "ECONNREFUSED",
        "ETIMEDOUT",
        "EAI_AGAIN",
        "socket hang up",
        "Exit handler never called",
    ],
    mirror_variables: &[
        ("npm_config_registry", "NPM_CONFIG_REGISTRY"),
        ("NPM_CONFIG_REGISTRY", "NPM_CONFIG_REGISTRY"),
    ],
    mirror_separators: &[],
    archive_key: Some("tarball"),
    certificate_variables: &[],
};

pub fn image_of(major: u32) -> String {
    format!("node:{major}-bookworm-slim")
}

pub fn major_of(image: &str) -> Option<u32> {
    image.strip_prefix("node:")?.split(['.', '-']).next()?.parse().ok()
}
