//! A project's language and layout, by its paths.

use super::projects::Projects;
use crate::base::tree::{FileTree, below, join};
use crate::language::layout::{Layout, Role, outermost};
use crate::languages;
use crate::vocabulary::Profile;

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
