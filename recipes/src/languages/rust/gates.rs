//! The Cargo features and `--cfg` flags without which a change's tests would not be compiled.

use std::collections::BTreeSet;

use super::manifests::package_of;
use crate::base::diff::FileChange;
use crate::base::text::words;
use crate::base::toml_file::{Toml, strings};
use crate::base::tree::{FileTree, ancestors, file_name, folder_of, join};
use crate::builds::spec::is_feature;
use crate::language::states::States;
use crate::language::toolchain::Trees;
use crate::pattern;

/// These need another compiler or another tool, or replace the ordinary tests.
const SPECIAL: [&str; 9] =
    ["nightly", "unstable", "docsrs", "loom", "miri", "kani", "fuzzing", "shuttle", "coverage"];

#[derive(Debug, Default, PartialEq)]
pub struct Gates {
    /// Each as `package/feature`.
    pub features: BTreeSet<String>,
    /// For `RUSTFLAGS`.
    pub flags: Option<String>,
}

impl Gates {
    pub fn of_change(trees: &Trees) -> Self {
        let any_feature = pattern!(r#"feature\s*=\s*"([^"]+)""#);
        let (mut features, mut flags) = (BTreeSet::new(), BTreeSet::new());
        let changes = FileChange::between(trees.start, trees.solved).into_iter();
        for change in changes.filter(|change| change.path.ends_with(".rs") && change.new.is_some())
        {
            let Some((folder, manifest)) = package_of(&change.path, trees.solved) else { continue };
            let (text, diff) = (change.new_text(), change.unified());
            let of_file = asked_for(&conditions(&text, "#![cfg(").join(" "));
            let around = modules_above(&change.path, trees.solved);
            let all = asked_for(
                &[vec![of_file.clone()], conditions(&diff, "#[cfg("), around].concat().join(" "),
            );
            let named = any_feature.captures_iter(&all).map(|found| found[1].to_owned());
            let wanted = named.chain(required_by_target(&change.path, folder, &manifest));
            features.extend(wanted.filter_map(|name| qualified(&name, &manifest)));
            let names = words(&of_file);
            flags.extend(
                names
                    .filter(|name| is_own_flag(name, trees.solved))
                    .map(|name| format!("--cfg {name}")),
            );
        }
        Self { features, flags: (!flags.is_empty()).then(|| Vec::from_iter(flags).join(" ")) }
    }
}

/// Cargo's options for each further build that a change needs: one whose tests are there only while
/// a feature is off, which is on by default or among those `enabled`.
pub fn variants(states: &States, enabled: &[String]) -> BTreeSet<Vec<String>> {
    let (any_feature, solved) = (pattern!(r#"feature\s*=\s*"([^"]+)""#), states.solved());
    let features = |text: &str| {
        Vec::from_iter(any_feature.captures_iter(text).map(|found| found[1].to_owned()))
    };
    let (changes, mut variants) = (states.divided(), BTreeSet::new());
    let of_tests =
        changes.tests.iter().map(|change| (&change.path, change.new_text().into_owned()));
    for (path, text) in
        of_tests.chain(changes.source.iter().map(|change| (&change.path, change.unified())))
    {
        let Some((_, manifest)) = package_of(path, &solved) else { continue };
        let Some(package) = manifest.get("package.name").and_then(toml::Value::as_str) else {
            continue;
        };
        let own =
            enabled.iter().map(|name| name.strip_prefix(&format!("{package}/")).unwrap_or(name));
        let usual = implied(own.chain(["default"]).map(String::from).collect(), &manifest);
        let gates = pattern!(r"#!?\[cfg\(((?s).*?)\)\]").captures_iter(&text);
        let gates = gates.map(|gate| gate[1].to_owned()).chain(modules_above(path, &solved));
        for condition in gates {
            let mut wanted = features(&asked_for(&condition));
            if features(&condition)
                .iter()
                .any(|name| usual.contains(name) && !wanted.contains(name))
            {
                wanted.retain(|name| qualified(name, &manifest).is_some());
                let options = [format!("--package={package}"), "--no-default-features".into()];
                variants.insert(
                    options
                        .into_iter()
                        .chain(wanted.iter().map(|name| format!("--features={name}")))
                        .collect(),
                );
            }
        }
    }
    variants
}

/// The features that these turn on, and they themselves.
fn implied(mut pending: Vec<String>, manifest: &Toml) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    while let Some(name) = pending.pop() {
        let listed = strings(manifest.get("features").and_then(|features| features.get(&name)));
        pending.extend(found.insert(name).then_some(listed).into_iter().flatten());
    }
    found
}

/// The feature of this name in each of the project's packages that has one.
pub fn declaring(name: &str, trees: &Trees) -> Vec<String> {
    let packages =
        trees.layout.source_roots.iter().filter_map(|root| package_of(root, trees.solved));
    packages.filter_map(|(_, manifest)| qualified(name, &manifest)).collect()
}

fn qualified(feature: &str, manifest: &Toml) -> Option<String> {
    let is_optional =
        |(name, value): (&String, &toml::Value)| name == feature && value.get("optional").is_some();
    let exists = manifest.table("features").any(|(name, _)| name == feature)
        || manifest.table("dependencies").any(is_optional);
    let name = format!("{}/{feature}", manifest.get("package.name")?.as_str()?);
    (exists && is_feature(&name) && !SPECIAL.contains(&feature)).then_some(name)
}

/// The condition of each attribute that begins with `start`.
fn conditions(text: &str, start: &str) -> Vec<String> {
    let attributes = text.split(start).skip(1).filter_map(|rest| Some(rest.split_once(")]")?.0));
    attributes.map(String::from).collect()
}

/// A condition without what it rules out.
fn asked_for(condition: &str) -> String {
    pattern!(r"not\((?:[^()]|\([^()]*\))*\)").replace_all(condition, "").into_owned()
}

/// The conditions on the `mod` lines that lead to a file.
fn modules_above(path: &str, tree: &FileTree) -> Vec<String> {
    let mut found = Vec::new();
    for module in ancestors(path).chain([path.trim_end_matches(".rs")]) {
        let (folder, line) = (folder_of(module), format!("mod {};", file_name(module)));
        let parents = ["lib.rs", "main.rs", "mod.rs"].map(|name| join(folder, name));
        for text in
            parents.into_iter().chain([format!("{folder}.rs")]).filter_map(|path| tree.text(&path))
        {
            let attributes =
                text.split_once(&line).and_then(|(before, _)| before.rsplit([';', '}']).next());
            found.extend(conditions(attributes.unwrap_or(""), "#[cfg("));
        }
    }
    found
}

fn required_by_target(path: &str, folder: &str, manifest: &Toml) -> Vec<String> {
    let is_it = |target: &&toml::Value| {
        let text = |key| target.get(key).and_then(toml::Value::as_str);
        let own = text("path")
            .map_or_else(|| format!("tests/{}.rs", text("name").unwrap_or("")), String::from);
        join(folder, &own) == path
    };
    let targets =
        ["test", "bin"].into_iter().filter_map(|kind| manifest.get(kind)?.as_array()).flatten();
    targets.filter(is_it).flat_map(|target| strings(target.get("required-features"))).collect()
}

/// Whether the project's own automation sets it.
fn is_own_flag(name: &str, tree: &FileTree) -> bool {
    let settings =
        tree.iter().filter(|(path, _)| path.starts_with(".github/") || path.starts_with(".cargo/"));
    let sets_it =
        |text: &str| text.split("--cfg").skip(1).any(|rest| words(rest).next() == Some(name));
    !SPECIAL.contains(&name)
        && name != "test"
        && settings.into_iter().any(|(_, file)| sets_it(&file.text()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;
    use crate::language::layout::Layout;

    #[test]
    fn a_change_gets_what_its_files_are_gated_on() {
        let manifest = "package.name = 'pkg'\nfeatures = {a = [], b = [], c = [], nightly = []}\n\
                        test = [{name = 'listed', required-features = ['c']}]";
        let start = tree_of(&[
            ("pkg/Cargo.toml", manifest),
            (
                "pkg/src/lib.rs",
                "#[cfg(feature = \"a\")]\nmod other;\n#[cfg(feature = \"b\")]\npub mod deep;",
            ),
            (".github/workflows/ci.yml", "RUSTFLAGS: --cfg pkg_preview --cfg loom"),
        ]);
        for (path, text, features, flags) in [
            ("tests/t.rs", "#![cfg(all(feature = \"a\", not(feature = \"b\")))]", "pkg/a", None),
            ("tests/t.rs", "#![cfg(all(pkg_preview, unix, loom))]", "", Some("--cfg pkg_preview")),
            ("tests/t.rs", "#[cfg(any(feature = \"nightly\", feature = \"unknown\"))]", "", None),
            ("tests/listed.rs", "", "pkg/c", None),
            ("src/deep/inner.rs", "", "pkg/b", None),
        ] {
            let mut solved = start.clone();
            solved.graft("pkg", &tree_of(&[(path, text)]));
            let gates = Gates::of_change(&Trees {
                layout: &Layout::new(crate::languages::rust::layout::LAYOUT),
                start: &start,
                solved: &solved,
            });
            assert_eq!(
                (&*Vec::from_iter(gates.features).join(" "), gates.flags.as_deref()),
                (features, flags),
                "{text}"
            );
        }
    }

    #[test]
    fn a_test_that_needs_a_usual_feature_off_gets_a_build_of_its_own() {
        let manifest = "package.name = 'p'\nfeatures = {default = ['std'], std = ['os'], os = [], alloc = [], more = []}";
        for (condition, expected) in [
            ("not(feature = \"os\")", "--package=p --no-default-features"),
            (
                "all(feature = \"alloc\", not(feature = \"std\"))",
                "--package=p --no-default-features --features=alloc",
            ),
            ("not(feature = \"more\")", ""),
            ("feature = \"std\"", ""),
        ] {
            let test = format!("#[cfg({condition})]\n#[test] fn a() {{}}");
            let states = crate::change::detect::states_of(
                &[("Cargo.toml", manifest), ("src/lib.rs", "")],
                &[("tests/a.rs", &test)],
            );
            assert_eq!(Vec::from_iter(variants(&states, &[])).concat().join(" "), expected);
        }
    }
}
