//! Go's images, its module proxy and its clock.

use crate::builds::plan::Registry;
use crate::language::tools::{Images, LaterClock, Reuse, Tools};

pub static TOOLS: Tools = Tools {
    title: "Go",
    images: Some(Images {
        repository: "golang",
        example: "golang:1.26",
        for_version: |_| None,
        is_before_bookworm: |version| matches!(version, [1, ..=18, ..]),
        conda_package: "go-nocgo",
        version_parts: 2,
        is_patch_binding: true,
        compiles_on_install: false,
        reuse: Some(&Reuse {
            sign: " -export ",
            script: include_str!("reuse_packages.py"),
            prefix: "$REUSE /opt/venv/seed",
        }),
    }),
    registry: &REGISTRY,
    reserved_variables: &["GOFLAGS"],
    steering_variables: &["GOPROXY"],
    is_vendored: |_| false,
    standard_library: Some(r#"echo "$(/opt/venv/go env GOROOT)/src""#),
    later_clock: LaterClock {
        prepare: "sh",
        input: include_str!("later_clock.sh"),
        wrapper: r#"env VERIFIER_LATER=1 PATH="/tmp/later:$PATH""#,
    },
};

pub static REGISTRY: Registry = Registry {
    probe: "GOMODCACHE=$PWD/modules GOFLAGS=-modcacherw GOSUMDB=off GOTOOLCHAIN=local \
            go mod download golang.org/x/sync@v0.1.0",
    outage_signs: &["dial tcp", "read tcp", "TLS handshake timeout"],
    mirror_variables: &[("GOPROXY", "GOPROXY")],
    mirror_separators: &[',', '|'],
    archive_key: None,
    certificate_variables: &[],
};
