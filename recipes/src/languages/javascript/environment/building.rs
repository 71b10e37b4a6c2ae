//! Building a project whose tests load what its build makes.

use crate::base::text::shell_word;
use crate::base::tree::{below, is_within};
use crate::language::toolchain::Trees;
use crate::languages::javascript::commands::Commands;
use crate::languages::javascript::imports::{Resolver, specifiers};
use crate::languages::javascript::manifests::Package;
use crate::languages::javascript::scripts::steps_of;
use crate::pattern;

const SCRIPTS: [&str; 6] = ["build", "compile", "bundle", "pretest", "prepack", "prepublishOnly"];

/// From the project's folder: for the packages that a change touches, and those that they need.
pub fn steps(trees: &Trees) -> Vec<String> {
    let commands = Commands::of(trees);
    let workspace = commands.workspace();
    let own_steps = |package: &Package| {
        SCRIPTS.iter().map(|name| steps_of(package, name)).find(|own| !own.is_empty())
    };
    let mut pending = workspace.reached(commands.touched(), |from, to| from.depends_on(to.name()));
    pending.retain(|own| own.folder != workspace.top.folder);
    let mut steps = Vec::new();
    while !pending.is_empty() {
        let is_ready = |own: &&Package| pending.iter().all(|other| !own.depends_on(other.name()));
        let package =
            pending.remove(pending.iter().position(is_ready).unwrap_or(pending.len() - 1));
        let folder = shell_word(below(&workspace.top.folder, &package.folder).unwrap_or("."));
        steps.extend(
            own_steps(package).into_iter().flatten().map(|step| format!("cd {folder} && {step}")),
        );
    }
    if steps.is_empty() { own_steps(&workspace.top).unwrap_or_default() } else { steps }
}

/// Whether a changed test imports a file that is generated, or that git does not hold.
pub fn is_plainly_needed(trees: &Trees) -> bool {
    let resolver = Resolver::new(trees.solved, trees.layout.project_dir());
    let is_output = |path: String| {
        let is_absent = !trees.solved.paths().any(|own| is_within(own, &path));
        trees.layout.is_generated(&path)
            || (is_absent && pattern!(r"(^|/)(dist|lib|build|out|cjs|esm?)(/|$)").is_match(&path))
    };
    // One that git does not hold may never be loaded, since a runner can have an alias for the package.
    let committed_main = |name: &str| {
        let package = resolver.workspace.all().find(|own| own.name() == name)?;
        Some(package.path(package.json["main"].as_str()?))
            .filter(|path| trees.layout.is_generated(path))
    };
    Commands::of(trees).changed_modules().any(|path| {
        specifiers(&trees.solved.text(path).unwrap_or_default())
            .filter_map(|own| resolver.as_written(path, own).or_else(|| committed_main(own)))
            .any(is_output)
    })
}
