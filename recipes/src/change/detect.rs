//! A project's language and layout, by its paths.

use super::projects::Projects;
use crate::base::tree::{FileTree, below, file_name, folder_of, is_within, join};
use crate::language::layout::{Layout, Role, is_side_folder, outermost};
use crate::vocabulary::Profile;
use crate::{languages, pattern};

/// The files at the top of a tree that [`layout_of`] needs as its `settings`.
pub fn settings_files(profile: &Profile) -> Vec<&'static str> {
    let possible = languages::ALL
        .into_iter()
        .filter(|own| profile.language.is_none_or(|given| given == own.layout.0));
    possible.flat_map(|language| language.layout.files().layout_settings).copied().collect()
}

pub(crate) fn layout_by_paths(paths: &[&str], settings: &FileTree, profile: &Profile) -> Layout {
    let language = profile.language.unwrap_or_else(|| languages::detect(paths));
    languages::of(language).layout.detect(paths, settings, profile)
}

/// For projects anywhere in a repository. `settings` are the main one's.
pub fn layout_of(
    projects: &Projects,
    paths: &[&str],
    settings: &FileTree,
    profile: &Profile,
) -> Layout {
    let of_project = |folder: &str, settings: &FileTree| {
        // A profile's paths may be written from the top, or from the project's folder.
        let inside = |roots: &Vec<String>| {
            Vec::from_iter(roots.iter().map(|root| below(folder, root).unwrap_or(root).to_owned()))
        };
        let profile = Profile {
            language: projects.language,
            source_paths: profile.source_paths.as_ref().map(inside),
            test_paths: profile.test_paths.as_ref().map(inside),
            test_selectors: inside(&profile.test_selectors),
            ..profile.clone()
        };
        let paths = Vec::from_iter(paths.iter().filter_map(|path| below(folder, path)));
        let mut layout = layout_by_paths(&paths, settings, &profile);
        for path in [
            &mut layout.source_roots,
            &mut layout.test_roots,
            &mut layout.suite,
            &mut layout.generated,
        ]
        .into_iter()
        .flatten()
        {
            *path = if path == "." { folder.into() } else { join(folder, path) };
        }
        layout
    };
    let mut layout = of_project(&projects.main, settings);
    layout.nested_in = Some(projects.main.clone()).filter(|folder| folder != ".");
    for other in projects.others.iter().map(|folder| of_project(folder, &FileTree::default())) {
        for (roots, more) in [
            (&mut layout.source_roots, other.source_roots),
            (&mut layout.test_roots, other.test_roots),
        ] {
            *roots = outermost(roots.iter().chain(&more).map(String::as_str));
        }
    }
    let private = profile.private_test_paths.iter();
    layout.roles.extend(private.map(|path| (path.clone(), Role::Test)));
    layout
}

/// A script outside the source is a part of the fix, if its own test lies with it and changes too.
pub fn with_tested_scripts(mut layout: Layout, changed: &[&str], profile: &Profile) -> Layout {
    let subject = |path: &str| {
        let stem = file_name(path).split('.').next().unwrap_or_default();
        pattern!(r"^test[_-]|[_-]?[Tt]ests?$").replace(stem, "").into_owned()
    };
    let is_tested = |path: &&&str| {
        let is_its_test = |test: &&str| {
            layout.role(test) == Role::Test
                && layout.is_test_module(test)
                && is_within(test, folder_of(path))
                && subject(test) == subject(path)
        };
        profile.source_paths.is_none()
            && layout.role(path) == Role::Other
            && layout.is_code(path)
            && !(layout.is_settings(path) || layout.is_generated(path) || is_side_folder(path))
            && layout.in_project(path).is_some_and(|own| own.contains('/'))
            && changed.iter().any(is_its_test)
    };
    let scripts = Vec::from_iter(changed.iter().filter(is_tested).copied());
    if !scripts.is_empty() {
        layout.roles.extend(scripts.iter().map(|path| (path.to_string(), Role::Source)));
        let roots = layout.source_roots.iter().map(String::as_str);
        layout.source_roots = outermost(roots.chain(scripts));
    }
    layout
}

#[cfg(test)]
pub(crate) fn layout_in(tree: &FileTree) -> Layout {
    layout_by_paths(&Vec::from_iter(tree.paths()), tree, &Profile::default())
}

#[cfg(test)]
pub(crate) fn states_of(
    old: &[(&str, &str)],
    new: &[(&str, &str)],
) -> crate::language::states::States {
    let old = crate::base::tree::tree_of(old);
    let mut solved = old.clone();
    crate::base::tree::tree_of(new).iter().for_each(|(path, file)| solved.set(path, Some(file)));
    let recipe = crate::vocabulary::Recipe::SweNext;
    crate::language::states::States::new(recipe, layout_in(&solved), old, solved).unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_source_only_with_a_changed_test_of_its_own() {
        let (python, node) = ("setup.py pkg/__init__.py", "package.json src/a.js");
        for (project, script, test, is_source) in [
            (python, "script/bump.py", "script/test_bump.py", true),
            (python, "tools/bump.py", "tools/tests/bump_test.py", true),
            (node, "scripts/bump.js", "scripts/bump.test.js", true),
            (python, "script/bump.py", "script/test_other.py", false),
            (python, "script/bump.py", "tests/test_bump.py", false),
            (python, "examples/bump.py", "examples/test_bump.py", false),
            (python, "noxfile.py", "tests/test_noxfile.py", false),
        ] {
            let (changed, profile) = ([script, test], Profile::default());
            let paths = Vec::from_iter(project.split(' ').chain(changed));
            let layout = layout_by_paths(&paths, &FileTree::default(), &profile);
            let layout = with_tested_scripts(layout, &changed, &profile);
            assert_eq!(layout.role(script) == Role::Source, is_source, "{script} {test}");
        }
    }
}
