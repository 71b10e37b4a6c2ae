//! Where a package keeps its source, its tests and what it generates.

use std::collections::BTreeSet;

use super::imports::Resolver;
use super::paths::{
    CODE, MANIFEST, SETTINGS, TEST_FOLDERS, TEST_NAMES, is_aside, is_code, is_helper, is_settings,
};
use super::syntax::SYNTAX;
use crate::base::tree::{FileTree, ancestors, file_name, folder_of, is_within, join};
use crate::language::layout::{Files, Layout, LayoutRules, Role, Usage, given_roots, outermost};
use crate::pattern;
use crate::vocabulary::{Language, Part, Profile};

pub const JAVASCRIPT: Language = Language("javascript");
pub const LAYOUT: Part<dyn LayoutRules> = Part(JAVASCRIPT, &JavaScriptLayout);

static FILES: Files = Files {
    syntax: &SYNTAX,
    code: &CODE,
    dialects: &[".vue", ".svelte"],
    compiled_in: &[],
    manifests: &[MANIFEST],
    has_workspaces: true,
    package_markers: &[],
    test_settings: &SETTINGS,
    layout_settings: &[],
    test_hooks: &[],
    caches: &["node_modules"],
    environment_marks: &[],
    licence: |tree| {
        let licence = &super::manifests::json_at(tree, MANIFEST)["license"];
        licence.as_str().or(licence["type"].as_str()).map(String::from)
    },
};

struct JavaScriptLayout;

impl LayoutRules for JavaScriptLayout {
    fn files(&self) -> &'static Files {
        &FILES
    }

    fn detect(&self, paths: &[&str], _settings: &FileTree, profile: &Profile) -> Layout {
        let folders = BTreeSet::from_iter(paths.iter().flat_map(|path| ancestors(path)));
        let named = folders.iter().copied().filter(|own| TEST_FOLDERS.contains(&file_name(own)));
        let given = given_roots(&profile.test_paths, paths).unwrap_or_default();
        let mut layout = Layout {
            test_roots: outermost(named.chain(given.iter().map(String::as_str))),
            test_patterns: TEST_NAMES.map(String::from).into(),
            generated: generated(paths, &folders),
            suite: if profile.test_selectors.is_empty() {
                given.clone()
            } else {
                profile.test_selectors.clone()
            },
            source_roots: vec![".".into()],
            ..Layout::new(LAYOUT)
        };
        let is_source = |path: &&&str| {
            (is_code(path) || FILES.dialects.iter().any(|end| path.ends_with(end)))
                && layout.role(path) == Role::Source
        };
        let tops = paths.iter().filter(is_source).filter_map(|path| path.split('/').next());
        let found = given_roots(&profile.source_paths, paths).unwrap_or_else(|| outermost(tops));
        layout
            .generated
            .retain(|own| !profile.source_paths.iter().flatten().any(|root| is_within(root, own)));
        Layout { source_roots: found, ..layout }
    }

    fn may_be_source(&self, path: &str) -> bool {
        let is_tool = pattern!(
            r"(?i)^[^/]*([.-]conf(ig)?|[.-]setup|^gruntfile|^gulpfile|^build|^bench\w*|^examples?|^setup\w*)\.[^/]*$|\.(stories|bench)\.\w+$"
        );
        !path.split('/').any(|part| part.starts_with('.') || part == "node_modules")
            && !is_aside(folder_of(path))
            && !is_tool.is_match(path)
            && !is_settings(path)
    }

    fn is_test_module(&self, layout: &Layout, path: &str) -> bool {
        let is_named = layout.is_test_name(file_name(path));
        let is_data = pattern!(
            r"(^|/)(__fixtures__|fixtures?|samples|node_modules)/|\.test-d\.|\.d\.[cm]?ts$"
        )
        .is_match(path);
        let is_among_tests = layout.test_roots.iter().any(|root| is_within(path, root));
        is_code(path)
            && !is_data
            && (is_named || (is_among_tests && !is_helper(path) && !is_settings(path)))
    }

    fn usage(&self, layout: &Layout, tree: &FileTree) -> Usage {
        super::usage::read(layout, tree)
    }

    fn tests_affected(&self, layout: &Layout, tree: &FileTree, changed: &[&str]) -> Vec<String> {
        let dependants = Resolver::new(tree, layout.project_dir()).dependants(changed).into_iter();
        dependants.filter(|path| layout.is_test_module(path)).map(String::from).collect()
    }
}

/// Bundles, source maps and folders of compiled code.
fn generated(paths: &[&str], folders: &BTreeSet<&str>) -> Vec<String> {
    let all = BTreeSet::from_iter(paths.iter().copied());
    let is_package = |folder: &str| all.contains(&*join(folder, MANIFEST)) && !is_aside(folder);
    let stems = |folder: &str| {
        let own = paths.iter().filter(|path| is_within(path, folder) && is_code(path));
        BTreeSet::from_iter(own.filter_map(|path| file_name(path).split('.').next()))
    };
    let is_output = |folder: &&str| match file_name(folder) {
        "dist" => is_package(folder_of(folder)),
        // These may as well be written by hand.
        "lib" | "build" | "out" | "es" | "esm" | "cjs" | "umd" if is_package(folder_of(folder)) => {
            let (own, sources) = (stems(folder), stems(&join(folder_of(folder), "src")));
            2 * own.intersection(&sources).count() > own.len()
        }
        _ => false,
    };
    let has_sources = |folder: &str| {
        ["src", "lib", "modules"].iter().any(|own| folders.contains(&*join(folder, own)))
    };
    let is_bundle = |path: &&str| {
        let stem = path.trim_end_matches(".js");
        is_package(folder_of(path))
            && has_sources(folder_of(path))
            && (pattern!(r"[.-]min\.js$|\.[cm]?js\.map$").is_match(path)
                || [".min.js", "-min.js", ".js.map"]
                    .iter()
                    .any(|end| all.contains(&*format!("{stem}{end}"))))
    };
    let scripts =
        paths.iter().copied().filter(|path| path.ends_with("js") || path.ends_with(".map"));
    outermost(folders.iter().copied().filter(is_output).chain(scripts.filter(is_bundle)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    #[test]
    fn each_file_has_its_role() {
        let roles = [
            (
                Role::Source,
                "index.js src/a.ts src/config/b.js src/app.config.ts types/a.d.ts packages/tools/src/c.tsx",
            ),
            (
                Role::Test,
                "test/a.js src/a.test.ts packages/tools/__tests__/c.ts src/__mocks__/a.js test.js",
            ),
            (
                Role::Other,
                "package.json jest.config.js scripts/x.js dist/a.js lib/a.js a.js a.min.js examples/x.js \
                packages/tools/package.json packages/tools/vite.config.ts packages/tools/dist/c.js",
            ),
        ];
        let paths = Vec::from_iter(roles.iter().flat_map(|(_, paths)| paths.split_whitespace()));
        let layout = LAYOUT.detect(&paths, &FileTree::default(), &Profile::default());
        assert_eq!(layout.source_roots, ["index.js", "packages", "src", "types"]);
        for (role, paths) in roles {
            paths.split_whitespace().for_each(|path| assert_eq!(layout.role(path), role, "{path}"));
        }
    }

    #[test]
    fn what_is_generated_from_the_fix_reaches_neither_side() {
        let states = states_of(
            &[("package.json", "{}"), ("src/a.js", "old"), ("dist/a.js", "old")],
            &[("src/a.js", "new"), ("dist/a.js", "new"), ("dist/a.js.map", "new")],
        );
        assert!(states.private.is_empty() && states.fix.paths().eq(["src/a.js"]));
    }
}
