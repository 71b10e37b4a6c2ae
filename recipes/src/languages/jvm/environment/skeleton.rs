//! The files from which a project's dependencies can be fetched: its build, and a stand-in for its code.

use std::collections::BTreeMap;

use crate::base::digest::Digest;
use crate::base::tree::{FileKind, FileTree, ancestors, below, file_name, folder_of, join};
use crate::language::layout::{Layout, Role};
use crate::languages::jvm::project::{MAVEN, Plan};
use crate::pattern;

const MAX_READ_BYTES: usize = 20_000;

pub type Skeleton = BTreeMap<String, String>;

pub fn of(tree: &FileTree, layout: &Layout, plan: &Plan) -> Skeleton {
    let is_of_the_build = match plan.tool {
        MAVEN => pattern!(r"(^|/)pom[\w-]*\.xml$|^\.mvn/(\w+\.config|extensions\.xml)$"),
        _ => pattern!(
            r"\.gradle(\.kts)?$|(^|/)gradle\.(properties|lockfile)$|^gradle/[^/]+$|^(buildSrc|build-logic|gradle/plugins)/"
        ),
    };
    let files = tree.iter().filter(|(_, file)| file.kind != FileKind::Link);
    let files = files.filter_map(|(path, file)| {
        Some((path, below(&plan.folder, path)?, str::from_utf8(&file.content).ok(), file))
    });
    let (mut found, mut small) = (Skeleton::new(), Vec::new());
    for (path, own, text, file) in files {
        let role = layout.role(path);
        if is_of_the_build.is_match(own)
            && role != Role::Test
            && (plan.tool == MAVEN || text.is_some())
        {
            let text = file.text();
            // Read as UTF-8, it is written so too.
            found.insert(
                path.into(),
                pattern!(r#"(?s)<!--.*?-->|^\s*<\?xml.*?\?>"#)
                    .replace_all(&text, "")
                    .trim_start()
                    .into(),
            );
        } else if layout.is_code(path) {
            found.extend(stand_in(path, role));
        } else if role == Role::Other && plan.tool != MAVEN {
            small.extend(text.filter(|own| own.len() < MAX_READ_BYTES).map(|text| (path, text)));
        }
    }
    // A script may read its version, or the header of a licence, as the build is set up.
    let scripts = String::from_iter(found.values().map(String::as_str));
    let is_read = |path: &str| {
        ['"', '\''].iter().any(|quote| scripts.contains(&format!("{}{quote}", file_name(path))))
    };
    found.extend(
        small
            .into_iter()
            .filter(|(path, _)| is_read(path))
            .map(|(path, text)| (path.into(), text.into())),
    );
    found
}

/// An empty class at the top of a file's packages. Without one, no compiler would be fetched.
fn stand_in(path: &str, role: Role) -> Option<(String, String)> {
    let named = |names: &[&str]| ancestors(path).find(|own| names.contains(&file_name(own)));
    let is_in_a_set = |root: &&str| file_name(folder_of(folder_of(root))) == "src";
    let root = named(&["java", "kotlin"])
        .filter(is_in_a_set)
        .or_else(|| named(&["test", "tests"]))
        .or_else(|| named(&["src"]))?;
    let (_, ending) = path.rsplit_once('.')?;
    let name = format!(
        "StandIn{}{}",
        Digest::of_parts([root, ending]).short(),
        if role == Role::Test { "Test" } else { "" }
    );
    matches!(role, Role::Source | Role::Test)
        .then(|| (join(root, &format!("{name}.{ending}")), format!("public class {name} {{}}\n")))
}

/// Whether a parent or a dependency may be a snapshot from outside the project.
pub fn names_a_snapshot(skeleton: &Skeleton) -> bool {
    let poms = || skeleton.iter().filter(|(path, _)| path.ends_with(".xml")).map(|(_, text)| text);
    let parent = pattern!(r"(?s)<parent>.*?</parent>");
    let artifact = |text: &str| {
        pattern!(r"<artifactId>\s*([^<\s]+)").captures(text).map(|own| own[1].to_owned())
    };
    let own = Vec::from_iter(poms().filter_map(|text| artifact(&parent.replace(text, ""))));
    let references = poms().flat_map(|text| {
        pattern!(r"(?s)<(?:parent|dependency|properties)>.*?</(?:parent|dependency|properties)>")
            .find_iter(text)
    });
    references.map(|found| found.as_str()).any(|text| {
        let is_foreign = |name: String| !own.contains(&name);
        pattern!(r"<revision>[^<]*").replace(text, "").contains("-SNAPSHOT")
            && artifact(text).is_none_or(is_foreign)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_snapshot_from_outside_needs_a_pin() {
        let child = |parent: &str| {
            format!(
                "<parent><artifactId>{parent}</artifactId><version>2-SNAPSHOT</version></parent><artifactId>b</artifactId>"
            )
        };
        for (parent, expected) in [("a", false), ("base", true)] {
            let top = "<artifactId>a</artifactId><version>2-SNAPSHOT</version>".to_owned();
            let poms = [("pom.xml".into(), top), ("b/pom.xml".into(), child(parent))];
            assert_eq!(names_a_snapshot(&poms.into()), expected);
        }
    }
}
