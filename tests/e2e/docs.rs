//! The manual names only what exists, and names all that a user can meet.

use std::fs;

use slipway_recipes::verdict::SkipReason;
use strum::IntoEnumIterator;

use crate::support::checkout;
use crate::support::project::names_in;

fn pages() -> Vec<(String, String)> {
    let docs = names_in(&checkout().join("docs")).into_iter().filter(|name| name.ends_with(".md"));
    let paths = docs
        .map(|name| format!("docs/{name}"))
        .chain(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(String::from));
    paths.map(|path| (fs::read_to_string(checkout().join(&path)).unwrap(), path)).collect()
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
        let links = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for link in links.filter(|link| !link.is_empty() && !link.contains("://")) {
            assert!(checkout().join(&page).with_file_name(link).exists(), "{page} links to {link}");
        }
    }
}

#[test]
fn every_skip_reason_is_described() {
    let page = fs::read_to_string(checkout().join("docs/reference/recipes.md")).unwrap();
    for reason in SkipReason::iter() {
        assert!(page.contains(&format!("| `{reason}` |")), "{reason}");
    }
}
