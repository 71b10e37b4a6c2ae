//! What keeps a task that works here from building where its users run it.

use crate::base::tree::{FileKind, FileTree, file_name};
use crate::languages;

/// Debian's mirrors drop a release's packages when its support ends.
const EXPIRED_DEBIAN: [&str; 5] = ["wheezy", "jessie", "stretch", "buster", "bullseye"];
/// Images that, like those of the languages, lack some of a task's system packages. One's own may have them all.
const PLAIN_IMAGES: [&str; 2] = ["debian", "buildpack-deps"];

/// Passes on an image's name, unless a task could not install its system packages there.
pub fn refuse_expired(image: String) -> Result<String, String> {
    match is_expired(&image) {
        false => Ok(image),
        true => Err(format!(
            "{image} is built on Debian 11 or older, whose packages are leaving the mirrors; \
             use a bookworm or trixie image, such as {}",
            languages::example_image()
        )),
    }
}

fn is_expired(image: &str) -> bool {
    let image = image.split('@').next().unwrap_or(image);
    let Some((name, tag)) = file_name(image).split_once(':') else { return false };
    let images = languages::all_images().find(|(_, images)| images.repository == name);
    if images.is_none() && !PLAIN_IMAGES.contains(&name) {
        return false;
    }
    let mut parts = tag.split('-');
    if parts.clone().any(|part| EXPIRED_DEBIAN.contains(&part)) {
        return true;
    }
    let version = parts.next().unwrap_or(tag).split('.').map_while(|number| number.parse().ok());
    // A tag that names no Debian stays on the one that it was last built with.
    let version = Vec::<u32>::from_iter(version);
    let is_before_bookworm = match images {
        Some((_, images)) => (images.is_before_bookworm)(&version),
        None => matches!((name, &version[..]), ("debian", [..=11, ..])),
    };
    is_before_bookworm && parts.all(|part| part == "slim")
}

/// What a task's user should know, though the task verifies.
pub fn warnings(task: &FileTree) -> Vec<String> {
    let mut warnings = Vec::new();
    for folder in ["environment", "tests"] {
        let context = task.subtree(folder);
        let dockerfile = context.text("Dockerfile").unwrap_or_default();
        for line in dockerfile.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["FROM", image] => warnings.extend(refuse_expired(image.into()).err()),
                ["COPY", "./", to] => warnings.push(format!(
                    "Harbor cannot build it on Modal, whose SDK finds no file in `./`; \
                     in {folder}/Dockerfile write `COPY . {to}`, or make the task again"
                )),
                _ => {}
            }
        }
    }
    // Only a link to a file is still a file, once links are copied.
    let mut links = task.iter().filter(|(_, file)| file.kind == FileKind::Link).peekable();
    let copied = links.peek().map(|_| task.with_links_copied()).unwrap_or_default();
    warnings.extend(links.find(|(path, _)| copied.get(path).is_none()).map(|(path, _)| {
        format!("Harbor builds it on Modal without {path}, as Modal's SDK drops links to folders")
    }));
    warnings.dedup();
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::{File, tree_of};

    #[test]
    fn an_image_on_an_expired_debian_is_refused_whether_or_not_its_tag_says_so() {
        let expired = "python:3.11-slim-bullseye rust:1.95-bullseye golang:1.20-buster debian:11 \
                       host:5000/library/python:3.9-bullseye@sha256:0 debian:bullseye-slim \
                       python:3.6-slim python:2.7 python:3.9.7-slim rust:1.60-slim golang:1.17.2";
        for image in expired.split_whitespace() {
            assert!(refuse_expired(image.into()).unwrap_err().contains("bookworm"), "{image}");
        }
        let current = "python:3.7-slim python:3 python python:3.11.4-slim python:3.9.7-bookworm \
                       rust:1 rust:1.95-slim golang:1.26 debian:12 me/tools:bullseye ubuntu:24.04";
        for image in current.split_whitespace() {
            assert_eq!(refuse_expired(image.into()).as_deref(), Ok(image));
        }
    }

    #[test]
    fn each_thing_that_builds_here_and_not_elsewhere_is_named_once() {
        let task = |from: &str, copy: &str, target: &'static str| {
            let mut task = tree_of(&[
                ("environment/Dockerfile", &format!("FROM {from}\nCOPY source/ /workspace/\n")),
                ("tests/Dockerfile", &format!("FROM {from}\nCOPY {copy} /tests/\n")),
                ("environment/source/data/a", ""),
            ]);
            task.insert("environment/source/link", File::link(target));
            warnings(&task)
        };
        assert_eq!(task("python:3.11-slim", ".", "data/a"), [""; 0]);
        let found = task("python:3.11-bullseye", "./", "data");
        let expected = ["Debian 11", "write `COPY . /tests/`", "without environment/source/link"];
        assert_eq!(found.len(), expected.len(), "{found:?}");
        assert!(found.iter().zip(expected).all(|(found, part)| found.contains(part)), "{found:?}");
    }
}
