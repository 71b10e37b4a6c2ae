//! Rust's images, and the registry of crates.

use crate::builds::plan::Registry;
use crate::language::tools::{Images, LaterClock, Reuse, Tools};

pub static TOOLS: Tools = Tools {
    title: "Rust",
    images: Some(Images {
        repository: "rust",
        example: "rust:1.95-slim",
        for_version: |_| None,
        is_before_bookworm: |version| matches!(version, [1, ..=69, ..]),
        conda_package: "rust",
        version_parts: 2,
        is_patch_binding: true,
        compiles_on_install: false,
        reuse: Some(&Reuse {
            sign: "cargo vendor",
            script: include_str!("reuse_crates.py"),
            prefix: "env RUSTC_WRAPPER=$REUSE",
        }),
    }),
    registry: &REGISTRY,
    reserved_variables: &[],
    steering_variables: &["CARGO_"],
    is_vendored: |_| false,
    standard_library: None,
    later_clock: LaterClock::PRELOADED,
};

pub static REGISTRY: Registry = Registry {
    probe: r#"mkdir src && touch src/lib.rs && printf '[package]\nname = "probe"\nversion = "0.0.0"\n[dependencies]\nitoa = "=1.0.1"\n' >Cargo.toml && CARGO_HOME=$PWD/cargo cargo fetch"#,
    outage_signs: &["spurious network error"],
    mirror_variables: &[],
    mirror_separators: &[],
    archive_key: None,
    certificate_variables: &["CARGO_HTTP_CAINFO"],
};
