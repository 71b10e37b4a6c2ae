//! Compiled code in a Python project. An edit to it counts only once it is built again.

use crate::base::text::shell_word;
use crate::base::tree::{FileTree, is_within};
use crate::builds::plan::{INSTALLER, VENV, WORKSPACE};
use crate::project::layout::Layout;

/// The command that builds the workspace again, offline. The learner and the verifier both run it.
pub const REBUILD: &str = "rebuild-project";

/// How the names of the files that it compiles end.
pub const ENDINGS: [&str; 15] = [
    ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".pyx", ".pxd", ".pxi", ".pxi.in", ".pyx.in",
    ".rs", ".f", ".f90",
];

pub fn is_native(path: &str) -> bool {
    ENDINGS.iter().any(|end| path.ends_with(end))
}

/// Whether the project has a build, and a learner could edit something that it compiles.
pub fn is_compiled(layout: &Layout, tree: &FileTree) -> bool {
    let is_submitted = |path: &str| {
        let under = |roots: &[String]| roots.iter().any(|root| is_within(path, root));
        under(&layout.source_roots) && !under(&layout.test_roots)
    };
    let has_build = tree.get("setup.py").is_some()
        || tree.text("pyproject.toml").is_some_and(|text| text.contains("build-system"));
    has_build && tree.paths().any(|path| is_native(path) && is_submitted(path))
}

/// A shell command that installs [`REBUILD`]. `settings` are variables for the build, as `NAME=value `.
pub fn install_rebuild(settings: &str) -> String {
    // An editable build leaves its modules in the workspace. The rest of it is not needed again.
    let script = format!(
        "#!/bin/sh\ncd {WORKSPACE} && {settings}exec {INSTALLER}/bin/uv pip install --offline --no-config \
         --no-cache --python {VENV}/bin/python --no-build-isolation --no-sources --no-deps \
         --target \"$(mktemp -d)\" --editable .\n"
    );
    format!(
        "printf %s {} >{VENV}/bin/{REBUILD} && chmod 755 {VENV}/bin/{REBUILD}",
        shell_word(&script)
    )
}
