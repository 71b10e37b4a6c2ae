//! Compiled code in a Python project. An edit to it counts only once it is built again.

use super::modules::is_native;
use super::needs::Needs;
use crate::base::text::shell_word;
use crate::base::tree::{FileTree, file_name, folder_of, join};
use crate::builds::plan::{VENV, WORKSPACE};
use crate::builds::runtime::INSTALLER;
use crate::builds::steps::{SKELETON, write_skeleton};
use crate::language::ci::workflows;
use crate::language::layout::{Layout, Role};
use crate::language::toolchain::Trees;
use crate::languages::rust::manifests::skeleton;
use crate::pattern;

/// The command that builds the workspace again, offline. The learner and the verifier both run it.
pub const REBUILD: &str = "rebuild-project";

/// Whether the project has a build, and a learner could edit something that it compiles.
pub fn is_compiled(layout: &Layout, tree: &FileTree) -> bool {
    let file = |name| tree.text(&join(layout.project_dir(), name));
    let has_build = file("setup.py").is_some()
        || file("pyproject.toml").is_some_and(|text| text.contains("build-system"));
    has_build && tree.paths().any(|path| is_native(path) && layout.role(path) == Role::Source)
}

/// Some projects have `setup.py` compile C that their makefile generates, and that git does not hold.
pub(super) fn cython_steps(project: &FileTree) -> Vec<String> {
    let setup = project.text("setup.py").unwrap_or_default();
    let step = |path: &str| {
        let stem = path.strip_suffix(".pyx").filter(|_| !setup.contains("Cython"))?;
        let is_lacking = |name: &String| {
            setup.contains(&format!("{name}\"")) || setup.contains(&format!("{name}'"))
        };
        let made = [".c", ".cpp"].map(|end| format!("{stem}{end}")).into_iter().find(is_lacking)?;
        let language = if made.ends_with(".cpp") { " --cplus" } else { "" };
        project
            .get(&made)
            .is_none()
            .then(|| format!("python -m cython{language} {}", shell_word(&format!("./{path}"))))
    };
    project.paths().filter_map(step).collect()
}

/// The variables by which `setup.py` can be told to compile nothing, if CI tests the project so too.
pub(super) fn pure_modes(tree: &FileTree, project: &FileTree) -> Vec<String> {
    let switch = pattern!(
        r#"["'](\w*(?:(?:NO|DISABLE|SKIP|WITHOUT)_?(?:C_?)?(?:EXT|CYTHON|SPEEDUP|COMPILE)|PURE_?PYTHON)\w*)["']"#
    );
    let setup = project.text("setup.py").unwrap_or_default();
    let names = switch.captures_iter(&setup).map(|found| found[1].to_owned());
    let is_in_ci = |name: &String| {
        workflows(tree).any(|own| {
            own.commands.contains(name) || own.settings.iter().any(|(key, _)| key == name)
        })
    };
    names.filter(is_in_ci).collect()
}

/// A shell command that installs [`REBUILD`]. `settings` go before the build's own command.
pub fn install_rebuild(settings: &str, needs: &Needs) -> String {
    // An editable build leaves its modules in the workspace. The rest of it is not needed again.
    let target = own_target(needs).unwrap_or(" --target \"$(mktemp -d)\"".into());
    let script = format!(
        "#!/bin/sh\ncd {WORKSPACE} && {settings}{INSTALLER}/bin/uv pip install --offline --no-config \
         --no-cache --python {VENV}/bin/python --no-build-isolation --no-sources --no-deps\
         {target} --editable .\n"
    );
    format!(
        "printf %s {} >{VENV}/bin/{REBUILD} && chmod 755 {VENV}/bin/{REBUILD}",
        shell_word(&script)
    )
}

/// maturin may put a module among the packages, where no rebuild could replace it. So its projects
/// are installed into this folder of the workspace.
const MODULES: &str = ".modules";

/// uv's options for that, if the project needs them.
pub(super) fn own_target(needs: &Needs) -> Option<String> {
    needs.builds_with("maturin").then(|| format!(" --reinstall --target {WORKSPACE}/{MODULES}"))
}

/// A shell command that makes Python look there.
pub(super) fn add_own_target() -> String {
    format!(
        "echo 'import site; site.addsitedir(\"{WORKSPACE}/{MODULES}\")' \
         >\"$(echo {VENV}/lib/*/site-packages)/modules.pth\""
    )
}

const RUST: &str = "/opt/venv/rust";
/// An extension's crates are fetched in the project's build.
pub(super) const CERTIFICATE_VARIABLE: &str = "CARGO_HTTP_CAINFO";

fn builds_rust(needs: &Needs) -> bool {
    needs.builds_with("maturin") || needs.builds_with("setuptools-rust")
}

/// Variables for the project's build, as `NAME=value `.
pub(super) fn build_settings(needs: &Needs, trees: &Trees) -> String {
    let mut settings = String::new();
    if is_compiled(trees.layout, trees.start) {
        // Python's own flags take far longer to compile with, and every rebuild would pay that.
        settings += "CFLAGS=\"-O1 -g0 -DNDEBUG -fwrapv $CFLAGS\" ";
    }
    if builds_rust(needs) {
        // Cargo writes in its home, so each build gets a new one.
        settings += &format!(
            "PATH={RUST}/bin:$PATH CARGO_TARGET_DIR=$(mktemp -d) CARGO_PROFILE_RELEASE_OPT_LEVEL=0 \
             CARGO_PROFILE_RELEASE_LTO=false CARGO_HOME=$(home=$(mktemp -d) && cp {RUST}/config.toml $home && echo $home) "
        );
    }
    if needs.builds_with("scikit-build-core") {
        settings += "SKBUILD_EDITABLE_MODE=inplace ";
    }
    settings
}

/// For an extension in Rust: a compiler, since Python's images have none, and the crates.
pub(super) fn compiler_layer(needs: &Needs, tree: &FileTree) -> Vec<String> {
    let manifests = tree.paths().filter(|path| file_name(path) == "Cargo.toml");
    let Some(top) = manifests.min_by_key(|path| path.len()).filter(|_| builds_rust(needs)) else {
        return Vec::new();
    };
    let (mut files, lock) = (skeleton(tree, true), join(folder_of(top), "Cargo.lock"));
    files.set(&lock, tree.get(&lock));
    let script = "import asyncio, rattler\n\
        records = asyncio.run(rattler.solve(['conda-forge'], ['rust 1.95.*'], virtual_packages=rattler.VirtualPackage.detect()))\n\
        asyncio.run(rattler.install(records, 'RUST', show_progress=False))\n__import__('os')._exit(0)";
    let compiler = format!(
        "export HOME=/tmp/home PYTHONPATH=/tmp/rattler && uv pip install --quiet --python $(command -v python3) \
         --target $PYTHONPATH py-rattler==0.30.0 && python3 -c {} && rm -rf {RUST}/share/doc /tmp/home /tmp/rattler",
        shell_word(&script.replace("RUST", RUST))
    );
    let crates = format!(
        "cd {} && PATH={RUST}/bin:$PATH CARGO_HOME=/tmp/cargo cargo vendor {VENV}/vendor >{RUST}/config.toml \
         && printf '\\n[net]\\noffline = true\\n' >>{RUST}/config.toml && rm -rf /tmp/cargo && chmod -R a+rX {VENV}",
        shell_word(&format!("{SKELETON}/{}", folder_of(top)))
    );
    [vec![compiler], write_skeleton(&files), vec![crates]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn cython_runs_only_for_c_that_the_build_wants_and_lacks() {
        let steps = |setup: &str| {
            cython_steps(&tree_of(&[
                ("setup.py", setup),
                ("a.pyx", ""),
                ("b.pyx", ""),
                ("b.c", ""),
                ("c.pyx", ""),
            ]))
        };
        assert_eq!(steps("['a.cpp', 'b.c']"), ["python -m cython --cplus ./a.pyx"]);
        assert!(steps("import Cython; ['a.c']").is_empty());
    }
}
