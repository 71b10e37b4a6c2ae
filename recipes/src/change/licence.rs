//! What a repository is licensed under, by its manifest and its licence files. The only user of `spdx`.

use spdx::{Expression, ParseMode};

use crate::base::tree::FileTree;
use crate::languages;
use crate::vocabulary::{Language, SkipReason, Verdict};

const STEMS: [&str; 4] = ["licence", "license", "copying", "unlicense"];

/// Phrases that only one licence's text has. Those that restrict a better-known text come first.
const PHRASES: [(&str, &str); 24] = [
    ("commons clause", "LicenseRef-Commons-Clause"),
    ("functional source license", "LicenseRef-Functional-Source"),
    ("business source license", "BUSL-1.1"),
    ("server side public license", "SSPL-1.0"),
    ("elastic license", "Elastic-2.0"),
    ("shall be used for good, not evil", "JSON"),
    ("all advertising materials mentioning features", "BSD-4-Clause"),
    ("apache license version 2.0", "Apache-2.0"),
    ("apache license, version 2.0", "Apache-2.0"),
    ("mozilla public license version 2.0", "MPL-2.0"),
    ("eclipse public license - v 1.0", "EPL-1.0"),
    ("eclipse public license - v 2.0", "EPL-2.0"),
    ("gnu affero general public license version 3", "AGPL-3.0"),
    ("gnu lesser general public license version 3", "LGPL-3.0"),
    ("gnu lesser general public license version 2.1", "LGPL-2.1"),
    ("gnu general public license version 3", "GPL-3.0"),
    ("gnu general public license version 2", "GPL-2.0"),
    ("boost software license - version 1.0", "BSL-1.0"),
    ("permission is hereby granted, free of charge", "MIT"),
    ("to endorse or promote products", "BSD-3-Clause"),
    ("redistribution and use in source and binary forms", "BSD-2-Clause"),
    ("distribute this software for any purpose with or without fee", "ISC"),
    ("altered source versions must be plainly marked", "Zlib"),
    ("free and unencumbered software released into the public domain", "Unlicense"),
];

/// As manifests write it. A loose name such as `BSD` could be any of several, so it is not read.
const AS_WRITTEN: ParseMode = ParseMode { allow_imprecise_license_names: false, ..ParseMode::LAX };

pub struct Licence {
    declared: Option<String>,
    /// For each licence file, whether it is the main one, and the licences in its text.
    files: Vec<(bool, Vec<&'static str>)>,
}

impl Licence {
    /// Whether [`Self::of`] reads this file at the top of a tree.
    pub fn reads(name: &str, language: Language) -> bool {
        is_licence_file(name) || languages::of(language).layout.files().manifests.contains(&name)
    }

    pub fn of(tree: &FileTree, language: Language) -> Self {
        // Another language's manifest may be there only for tools.
        let declared = (languages::of(language).layout.files().licence)(tree).filter(|name| {
            name.len() < 60
                && name.chars().all(|c| c.is_ascii_alphanumeric() || " .+-()/".contains(c))
        });
        let files = tree.iter().filter(|(path, _)| is_licence_file(path)).map(|(path, file)| {
            let path = path.to_lowercase();
            let stem = path.split('.').next().unwrap_or("");
            (STEMS.contains(&stem), licences_in(&file.text()))
        });
        Self { declared, files: files.collect() }
    }

    /// As a task's line of the manifest gives it, which names GNU's without their versions.
    pub fn name(&self) -> String {
        let in_files = match self.files.iter().flat_map(|(_, ids)| ids).next() {
            Some(id) => id.find("GPL").map_or(*id, |at| &id[..at + 3]),
            None if self.files.is_empty() => "none found",
            None => "see its licence file",
        };
        self.declared.clone().unwrap_or(in_files.into())
    }

    /// A licence that cannot be told is not among the `kept`.
    pub fn require(&self, kept: &[String]) -> Verdict<()> {
        let is_kept = |id: &str| kept.iter().any(|own| family(own) == family(id));
        let declared = self.declared.as_ref();
        let (passes, name) =
            match declared.and_then(|text| Expression::parse_mode(text, AS_WRITTEN).ok()) {
                Some(terms) => (
                    terms.evaluate(|term| term.license.id().is_some_and(|id| is_kept(id.name))),
                    self.name(),
                ),
                None => {
                    let ids = self.in_files();
                    (!ids.is_empty() && ids.iter().all(|id| is_kept(id)), ids.join(" and "))
                }
            };
        let why = match name.as_str() {
            _ if passes => return Ok(()),
            "" => format!("its licence cannot be told ({}), and `licences` is set", self.name()),
            name => format!("it is under {name}, which `licences` does not allow"),
        };
        Err(SkipReason::Licence.because(why))
    }

    /// Empty if the main file's text is not known, since that may say anything of the others.
    fn in_files(&self) -> Vec<&'static str> {
        if self.files.iter().any(|(is_main, ids)| *is_main && ids.is_empty()) {
            return Vec::new();
        }
        let mut ids = Vec::from_iter(self.files.iter().flat_map(|(_, ids)| ids).copied());
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// The SPDX id that `text` is, in any case of its letters.
    pub fn id(text: &str) -> Option<&'static str> {
        let mut ids = spdx::identifiers::LICENSES.iter().map(|licence| licence.name);
        ids.find(|id| id.eq_ignore_ascii_case(text))
    }
}

fn is_licence_file(path: &str) -> bool {
    !path.contains('/') && STEMS.iter().any(|stem| path.to_lowercase().contains(stem))
}

fn licences_in(text: &str) -> Vec<&'static str> {
    let text = text.to_lowercase();
    let is_word = |word: &&str| !word.chars().all(|c| "#*/>=".contains(c));
    let text = Vec::from_iter(text.split_whitespace().filter(is_word)).join(" ");
    let found = PHRASES.iter().filter(|(phrase, _)| text.contains(phrase));
    let mut ids = Vec::from_iter(found.map(|(_, id)| *id));
    // Each of these holds the text of the one with a clause less.
    ids.dedup_by(|later, earlier| later.starts_with("BSD") && earlier.starts_with("BSD"));
    ids
}

/// A licence's text does not say whether later versions may be used.
fn family(id: &str) -> &str {
    id.trim_end_matches("-only").trim_end_matches("-or-later").trim_end_matches('+')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    const MIT: &str = "Permission is hereby granted,\n  free of charge, to any person obtaining";
    const BSD: &str =
        "Redistribution and use in source and binary forms; to endorse or promote products";
    const GPL: &str = "  GNU GENERAL PUBLIC LICENSE\r\n   Version 3, 29 June 2007";

    fn licence(language: &str, files: &[(&str, &str)]) -> Licence {
        Licence::of(&tree_of(files), language.parse().unwrap())
    }

    #[test]
    fn a_licence_is_declared_recognised_or_admitted_unknown() {
        let name = |language, files: &[_]| licence(language, files).name();
        let (text, manifest) = (("LICENSE.txt", MIT), ("package.json", r#"{"license": "ISC"}"#));
        assert_eq!(name("python", &[text, manifest]), "MIT");
        assert_eq!(name("javascript", &[text, manifest]), "ISC");
        assert_eq!(name("python", &[text, ("pyproject.toml", "project.license = '0BSD'")]), "0BSD");
        let odd = [("COPYING", "Mine."), ("pyproject.toml", "project.license = '<b>'")];
        assert_eq!(name("python", &odd), "see its licence file");
        assert_eq!(name("python", &[("COPYING", GPL)]), "GPL");
        assert_eq!(name("python", &[("vendor/LICENSE", MIT)]), "none found");
    }

    #[test]
    fn only_what_is_surely_under_a_listed_licence_is_kept() {
        let kept = ["MIT", "BSD-3-Clause", "GPL-3.0-only"].map(String::from);
        for (declared, is_kept) in [
            ("MIT OR Apache-2.0", true),
            ("Apache-2.0/MIT", true),
            ("GPL-3.0-or-later", true),
            ("(MIT AND Apache-2.0)", false),
            ("GPL-2.0", false),
            ("BSD", false),
            ("UNLICENSED", false),
        ] {
            let manifest = format!(r#"{{"license": "{declared}"}}"#);
            let verdict = licence("javascript", &[("package.json", &manifest)]).require(&kept);
            assert_eq!(verdict.is_ok(), is_kept, "{declared}");
        }
        let with_a_rider = format!("\"Commons Clause\" License Condition\n{MIT}");
        for (files, is_kept) in [
            (&[("MIT-LICENSE", MIT), ("license_test.go", "")][..], true),
            (&[("LICENCE.md", BSD)], true),
            (&[("COPYING", GPL)], true),
            (&[("LICENSE", &with_a_rider)], false),
            (&[("LICENSE", "All rights reserved."), ("LICENSE-THIRD-PARTY", MIT)], false),
            (&[("LICENSE-MIT", MIT), ("LICENSE-APACHE", "Apache License, Version 2.0")], false),
            (&[], false),
        ] {
            assert_eq!(licence("go", files).require(&kept).is_ok(), is_kept, "{files:?}");
        }
    }
}
