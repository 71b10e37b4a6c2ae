//! The files that some code names in its strings.

use std::collections::HashSet;

use super::syntax::Syntax;
use crate::base::tree::file_name;
use crate::pattern;

/// How exactly some code names a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Naming {
    Not,
    /// As in `*.md`.
    ByExtension,
    /// By its folder, or by its name without the extension.
    Partly,
    Fully,
}

/// The parts of every string that could be a path.
#[derive(Default)]
pub(crate) struct Mentions(HashSet<String>);

impl Mentions {
    pub fn add(&mut self, syntax: &Syntax, code: &str) {
        let quoted = pattern!(r#"(?-u:"[!#-~]+"|'[!-&(-~]+')"#);
        let directives = syntax.path_directives.iter().flat_map(|start| code.split(start).skip(1));
        let unquoted = directives.filter_map(|rest| rest.lines().next());
        let paths = quoted.find_iter(code).map(|found| found.as_str()).chain(unquoted);
        for part in paths.flat_map(|path| path.split(['"', '\'', '/', ' '])) {
            let pattern = part.rfind('.').filter(|_| part.contains(['*', '{', '%']));
            let part = &part[pattern.unwrap_or(0)..];
            if !part.is_empty() && !self.0.contains(part) {
                self.0.insert(part.into());
            }
        }
    }

    pub fn has(&self, part: &str) -> bool {
        self.0.contains(part)
    }

    /// `data_folder` is the outermost folder above the file that holds no code, if there is one.
    pub fn naming(&self, path: &str, data_folder: Option<&str>) -> Naming {
        let name = file_name(path);
        let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
        match data_folder {
            _ if self.has(name) => Naming::Fully,
            Some(folder) if self.has(file_name(folder)) => Naming::Partly,
            None if self.has(stem) => Naming::Partly,
            None if self.has(extension) => Naming::ByExtension,
            _ => Naming::Not,
        }
    }
}
