//! The profile's own install, on the image that it names.

use super::layout::CUSTOM;
use super::runner::TEST_COMMAND;
use crate::base::text::shell_word;
use crate::builds::plan::{ONLINE, WORKSPACE};
use crate::builds::spec::EnvironmentSpec;
use crate::builds::steps::{compiler_base, entering};
use crate::builds::tool;
use crate::language::toolchain::{Environment, Resolution, Toolchain};
use crate::vocabulary::Part;

pub const TOOLCHAIN: Part<Toolchain> = Part(
    CUSTOM,
    &Toolchain {
        base: |image| compiler_base(image, &tool::REGISTRY, "/usr/local/bin", "true", None),
        guesses: |trees, profile, origin| {
            let base_image = profile.base_image.clone().unwrap_or(origin.default_image.into());
            vec![EnvironmentSpec {
                base_image,
                ..EnvironmentSpec::given(trees.layout.project_dir(), profile)
            }]
        },
        resolution: |spec, _, _| {
            Resolution::pinned(Environment::new(TOOLCHAIN, spec, Vec::new(), install(spec)))
        },
        runners: &[TEST_COMMAND],
        causes: |_, _| Vec::new(),
        remedies: |_, _, _, _| Vec::new(),
        is_build_file: |_| false,
        blames_commit: |_| true,
        is_dependency: |_| false,
        repair_notes: include_str!("repair.md"),
        granted: |_, _, _| None,
    },
);

/// It has a network, since nothing else could fetch what the project depends on.
fn install(spec: &EnvironmentSpec) -> String {
    let run = |command: &String| {
        format!("{ONLINE}{}sh -ec {}", entering(WORKSPACE, spec), shell_word(command))
    };
    spec.install_command.as_ref().map_or("true".into(), run)
}
