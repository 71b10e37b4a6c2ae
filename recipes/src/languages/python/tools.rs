//! Python's images, and its package index.

use super::interpreter::image_of;
use super::native;
use crate::builds::plan::Registry;
use crate::language::tools::{Images, LaterClock, Tools};

pub static TOOLS: Tools = Tools {
    title: "Python",
    images: Some(Images {
        repository: "python",
        example: "python:3.12-slim",
        for_version: |version| Some(image_of(version.strip_prefix("3.")?.parse().ok()?)),
        is_before_bookworm: |version| {
            matches!(
                version,
                [2, ..] | [3, ..=6, ..] | [3, 7..=9, ..=16] | [3, 10, ..=11] | [3, 11, ..=3]
            )
        },
        conda_package: "python",
        version_parts: 2,
        is_patch_binding: false,
        compiles_on_install: true,
        reuse: None,
    }),
    registry: &REGISTRY,
    reserved_variables: &["PYTHONHOME", "PYTHONHASHSEED", "PYTEST_ADDOPTS", "VIRTUAL_ENV"],
    steering_variables: &["PYTEST", "UV_", "PIP_"],
    is_vendored: |path| {
        (path.contains("-packages/") || path.contains(".whl!")) && path.contains("vendor")
    },
    standard_library: Some("python3 -I -S -c 'import os; print(os.path.dirname(os.__file__))'"),
    later_clock: LaterClock::PRELOADED,
};

pub static REGISTRY: Registry = Registry {
    probe: "uv pip install --no-cache --no-deps --python python3 --target . \
            --exclude-newer 2024-01-01T00:00:00Z iniconfig",
    outage_signs: &[
        "error sending request",
        "Request failed after",
        "HTTP status server error",
        "network timeout",
        "error decoding response body",
        "after connection broken by",
        "Read timed out",
        // An extension's dependencies are fetched in its build too.
        "spurious network error",
    ],
    mirror_variables: &[
        ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"),
        ("PIP_INDEX_URL", "PIP_INDEX_URL"),
        ("UV_DEFAULT_INDEX", "UV_DEFAULT_INDEX"),
    ],
    mirror_separators: &[],
    archive_key: None,
    certificate_variables: &["PIP_CERT", native::CERTIFICATE_VARIABLE],
};
