//! Copies of the project inside other packages. pip carries requests and rich, for example, and a
//! copy that is newer than the commit holds the fix.

use std::collections::BTreeMap;

use crate::base::text::shell_words;
use crate::builds::plan::{VENV, WORKSPACE};

/// The folders in which packages keep such copies.
const FOLDERS: &str =
    "_vendor _vendored vendor vendored extern _extern externals packages third_party";

/// A shell command that replaces each copy by a link to the workspace, so that its carrier still
/// works, and deletes the spare wheels that hold one. `modules` has the place of each top-level module.
pub fn replace_copies(modules: &BTreeMap<String, String>) -> String {
    let places = shell_words(modules.values());
    // A sandbox that borrows the host's `/usr` cannot write there, and no task ships it.
    format!(
        "for own in {places}; do name=${{own##*/}}; \
         for folder in {FOLDERS}; do \
         for copy in {VENV}/lib/*/site-packages/*/$folder/$name {VENV}/lib/*/site-packages/*/*/$folder/$name \
         /usr/local/lib/*/site-packages/*/$folder/$name /usr/local/lib/*/site-packages/$name; do \
         [ ! -w \"$copy\" ] || [ -L \"$copy\" ] || {{ rm -rf \"$copy\" \"${{copy%/*}}\"/__pycache__/\"${{name%.py}}\".* \
         && ln -s \"{WORKSPACE}/$own\" \"$copy\"; }} || exit; done; done; \
         for wheel in /usr/local/lib/*/ensurepip/_bundled/*.whl /usr/share/python-wheels/*.whl \
         {VENV}/lib/*/site-packages/virtualenv/seed/wheels/embed/*.whl; do \
         if [ -w \"$wheel\" ] && grep -qE \"_vendor/$name\\b|[^/a-z]$name-[0-9.]+dist-info\" \"$wheel\"; then rm \"$wheel\"; fi; \
         done; done"
    )
}
