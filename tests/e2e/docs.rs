//! The manual names only what exists, and names all that a user can meet.

use std::fs;

use slipway_recipes::vocabulary::SkipReason;

use walkdir::WalkDir;

use crate::support::checkout;

/// Each page's path below `docs`.
fn manual() -> Vec<String> {
    let docs = checkout().join("docs");
    let paths = WalkDir::new(&docs).into_iter().map(|entry| entry.unwrap().into_path());
    let names = paths.map(|path| path.strip_prefix(&docs).unwrap().display().to_string());
    names.filter(|name| name.ends_with(".md")).collect()
}

fn pages() -> Vec<(String, String)> {
    let docs = manual().into_iter().map(|name| format!("docs/{name}"));
    let paths = docs.chain(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(String::from));
    paths.map(|path| (fs::read_to_string(checkout().join(&path)).unwrap(), path)).collect()
}

/// The anchors that a forge gives to a page's headings.
fn anchors(text: &str) -> Vec<String> {
    let prose = text.split("```").step_by(2).flat_map(str::lines);
    let headings = prose.filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_path_and_link_is_real() {
    let tops = [
        "recipes/",
        "shared/",
        "worker/",
        "producer/",
        "examples/",
        "scripts/",
        "docs/",
        "deploy/",
        "helm/",
        "integrations/",
        "tests/e2e",
        "tests/standins",
        "tests/verifier",
    ];
    for (text, page) in pages() {
        let quoted = text
            .split('`')
            .filter(|span| !span.contains(' ') && tops.iter().any(|top| span.starts_with(top)));
        for path in quoted {
            assert!(checkout().join(path).exists(), "{page} names {path}");
        }
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let own = checkout().join(&page);
            let target = if file.is_empty() { own } else { own.with_file_name(file) };
            assert!(target.exists(), "{page} links to {link}");
            if !anchor.is_empty() {
                let known = anchors(&fs::read_to_string(target).unwrap());
                assert!(known.iter().any(|one| one == anchor), "{page} links to {link}");
            }
        }
    }
}

#[test]
fn the_index_lists_every_page() {
    let index = fs::read_to_string(checkout().join("docs/README.md")).unwrap();
    for page in manual().into_iter().filter(|page| page != "README.md") {
        assert!(index.contains(&format!("]({page})")), "docs/README.md lacks {page}");
    }
}

#[test]
fn every_skip_reason_is_described() {
    let page = fs::read_to_string(checkout().join("docs/reference/recipes.md")).unwrap();
    for reason in SkipReason::ALL {
        assert!(page.contains(&format!("| `{reason}` |")), "{reason}");
    }
}
