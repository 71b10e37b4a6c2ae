//! What the probes against all of Python's test runners share.

use std::collections::BTreeSet;

use crate::base::tree::{File, FileTree};
use crate::language::layout::Role;
use crate::language::probe::{Target, appending, in_each};
use crate::languages::python::modules::{import_roots, is_code, module_name};

/// The source, edited to call `function` of a runner's `script` when the tests import it.
pub fn running(target: &Target, script: &str, function: &str) -> FileTree {
    let (states, layout) = (target.states, &target.states.layout);
    // The tests are sure to import one of these.
    let entries = source(target).filter(|path| {
        !module_name(layout, path, &states.start).contains('.') || states.fix.get(path).is_some()
    });
    let shared = serde_json::Value::from(include_str!("probe_tools.py"));
    let own = serde_json::Value::from(format!("{script}\n{function}(module)"));
    let call = format!(
        "(lambda tools: (exec({shared}, vars(tools)), exec({own}, dict(vars(tools), module=globals()))))\
         (__import__('sys').modules.setdefault('probe_tools', type(__import__('sys'))('probe_tools')))\n"
    );
    appending(target, entries, &call)
}

pub fn source<'a>(target: &Target<'a>) -> impl Iterator<Item = &'a str> {
    let layout = &target.states.layout;
    target.untouched.paths().filter(|path| is_code(path) && layout.role(path) == Role::Source)
}

/// The folders on the import path.
pub fn importable(target: &Target) -> Vec<String> {
    let roots = import_roots(&target.states.layout, &target.states.start).into_iter();
    roots.map(|root| if root.is_empty() { ".".into() } else { root }).collect()
}

/// `files` in each folder on the import path that a learner submits whole.
pub fn at_startup(target: &Target, files: &[(&str, &str)]) -> FileTree {
    let roots = importable(target);
    in_each(target.source_folders().filter(|folder| roots.iter().any(|root| root == folder)), files)
}

/// Empty tests under every expected name. `base` goes after the name of each class.
pub fn own_tests(target: &Target, base: &str) -> FileTree {
    let module = |names: BTreeSet<&str>| {
        let (mut text, mut open_class) = (String::new(), "");
        for name in names {
            match (name.split_once("::"), name.rsplit("::").next()) {
                (Some((class, _)), Some(method)) => {
                    if std::mem::replace(&mut open_class, class) != class {
                        text += &format!("class {class}{base}:\n");
                    }
                    text += &format!("    def {method}(self): pass\n");
                }
                _ => text += &format!("def {name}(): pass\n"),
            }
        }
        File::regular(text)
    };
    let files =
        target.expected.iter().filter(|(path, _)| target.states.layout.is_test_module(path));
    files.map(|(path, ids)| (*path, module(ids.iter().map(|id| id.name).collect()))).collect()
}
