//! Which JDK and which release of its build tool a commit gets.

use chrono::{Datelike, NaiveDate};

use crate::base::tree::{FileTree, file_name, is_within, join};
use crate::builds::tool::numbers;
use crate::language::ci::workflows;
use crate::languages::jvm::project::{MAVEN, Plan};
use crate::pattern;

pub const JDK: &str = "openjdk";

/// Each with long-term support, the year and month by which most tools worked with it, and the first
/// Gradle that runs on it.
const JDKS: [(&str, (i32, u32), [u32; 2]); 5] = [
    ("8.0.472", (0, 0), [0, 0]),
    ("11.0.30", (2019, 9), [5, 0]),
    ("17.0.18", (2022, 9), [7, 3]),
    ("21.0.10", (2024, 9), [8, 5]),
    ("25.0.2", (2026, 9), [9, 1]),
];
/// Each with the month after its release. A later one would bring later copies of common libraries.
const MAVENS: [(&str, (i32, u32)); 4] =
    [("3.6.3", (0, 0)), ("3.8.7", (2023, 1)), ("3.9.6", (2024, 1)), ("3.9.11", (2025, 8))];
const GRADLES: [&str; 9] =
    ["5.6.4", "6.1.1", "6.8.2", "7.0.2", "7.4.2", "8.9.0", "8.11.1", "9.0.0", "9.3.1"];

fn major(version: &str) -> u32 {
    numbers(version.strip_prefix("1.").unwrap_or(version)).first().copied().unwrap_or(0)
}

/// The pin of the first JDK from this one on.
pub fn jdk_from(least: u32) -> Option<String> {
    JDKS.iter().find(|(own, ..)| major(own) >= least).map(|(own, ..)| format!("{JDK}={own}"))
}

pub fn newest_maven() -> String {
    format!("maven={}", MAVENS[MAVENS.len() - 1].0)
}

/// The pins of a JDK and a build tool, best first.
pub fn to_try(tree: &FileTree, plan: &Plan, committed: NaiveDate) -> Vec<[String; 2]> {
    let month = (committed.year(), committed.month());
    let tools = match plan.tool {
        MAVEN => Vec::from_iter(MAVENS.iter().rfind(|own| own.1 <= month).map(|own| own.0)),
        _ => gradles(tree, &plan.folder, committed),
    };
    let jdks = jdks(tree, plan, month);
    let mut all = Vec::new();
    for (place, tool) in tools.into_iter().enumerate() {
        let runs_it = |at: &&usize| {
            let (jdk, _, first) = JDKS[**at];
            plan.tool == MAVEN
                || (numbers(tool)[..] >= first[..] && (major(tool) < 9 || major(jdk) >= 17))
        };
        let mut usable =
            Vec::from_iter(jdks.iter().filter(runs_it).take(if place == 0 { 2 } else { 1 }));
        usable.extend([&0, &2].into_iter().filter(runs_it).take(usize::from(usable.is_empty())));
        all.extend(
            usable
                .into_iter()
                .map(|at| [format!("{JDK}={}", JDKS[*at].0), format!("{}={tool}", plan.tool)]),
        );
    }
    all
}

/// The nearest to the wrapper's release within its major one, and then the next.
fn gradles(tree: &FileTree, folder: &str, committed: NaiveDate) -> Vec<&'static str> {
    let wrapper =
        tree.text(&join(folder, "gradle/wrapper/gradle-wrapper.properties")).unwrap_or_default();
    let by_date = vec![
        match committed.year() {
            ..=2019 => 5,
            2020 => 6,
            2021 | 2022 => 7,
            2023..=2025 => 8,
            _ => 9,
        },
        99,
    ];
    let wanted =
        pattern!(r"gradle-(\d[\d.]*)").captures(&wrapper).map_or(by_date, |own| numbers(&own[1]));
    let later = GRADLES.iter().position(|own| numbers(own) >= wanted).unwrap_or(GRADLES.len() - 1);
    let is_of_another = later > 0 && Some(&major(GRADLES[later])) > wanted.first();
    GRADLES[later - usize::from(is_of_another)..].iter().take(2).copied().collect()
}

/// Places in [`JDKS`], best first.
fn jdks(tree: &FileTree, plan: &Plan, month: (i32, u32)) -> Vec<usize> {
    let is_read = |path: &str| {
        let is_near = |folder: &str| plan.modules.iter().any(|module| is_within(module, folder));
        pattern!(r"^pom\.xml$|\.gradle(\.kts)?$").is_match(file_name(path))
            && (is_near(crate::base::tree::folder_of(path))
                || pattern!(r"buildSrc|build-logic|^gradle/").is_match(path))
    };
    let build = String::from_iter(
        tree.iter().filter(|(path, _)| is_read(path)).map(|(_, file)| file.text()),
    );
    let majors = |pattern: &regex::Regex, text: &str| {
        Vec::from_iter(pattern.captures_iter(text).map(|own| major(&own[1].replace('_', "."))))
    };
    let level = pattern!(
        r#"(?i)(?:<(?:[\w.]*\.)?(?:source|target|release|java\.?version|jdk\.?version)>|(?:source|target)Compatibility\W+(?:JavaVersion.VERSION_)?)\s*(1[._]\d\b|\d\d?\b)"#
    );
    let levels = Vec::from_iter(majors(level, &build).into_iter().filter(|own| *own >= 5));
    let has_module = |path: &str| path.ends_with("main/java/module-info.java");
    let least = levels.iter().min().copied().unwrap_or(8).max(if tree.paths().any(has_module) {
        9
    } else {
        0
    });
    // Each JDK refuses to compile for the oldest releases.
    let most = match levels.iter().min() {
        Some(5) if least < 9 => 8,
        Some(5 | 6) => 11,
        Some(7) => 17,
        _ => 99,
    };

    let files = [".java-version", ".sdkmanrc", ".tool-versions"]
        .map(|name| tree.text(&join(&plan.folder, name)).unwrap_or_default());
    let named = majors(pattern!(r"(?:JavaLanguageVersion\.of|jvmToolchain)\(\s*(\d+)"), &build)
        .into_iter()
        .min();
    let named =
        named
            .or(majors(pattern!(r"(?m)^(?:java[= ](?:[a-z]+-)?)?(1\.8|\d+)"), &files.join("\n"))
                .pop());
    let dated = JDKS.iter().rfind(|own| own.1 <= month).map_or(8, |own| major(own.0));
    let settings = workflows(tree).flat_map(|own| own.settings);
    let tested =
        settings.filter(|(key, _)| pattern!(r"^(java|jdk)([_-]?versions?)?$").is_match(key));
    let tested = tested.flat_map(|(_, value)| majors(pattern!(r"(1\.8|\d+)[\d.]*"), &value));
    let tested =
        Vec::from_iter(tested.filter(|own| JDKS.iter().any(|(jdk, ..)| major(jdk) == *own)));
    let by_ci = tested.iter().filter(|own| **own <= dated).max().or(tested.iter().min()).copied();
    let best = named.or(by_ci).unwrap_or(dated);

    let mut all = Vec::from_iter(0..JDKS.len());
    let is_unfit = |at: usize| !(least..=most).contains(&major(JDKS[at].0));
    all.sort_by_key(|at| {
        let own = major(JDKS[*at].0);
        (is_unfit(*at), own.abs_diff(best), own < best)
    });
    // A build that needs a later JDK says so, and is repaired. One that needs an earlier one just fails.
    let first = all[0];
    all[1..].sort_by_key(|at| (is_unfit(*at), *at > first));
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;
    use crate::language::toolchain::Trees;

    fn all(files: &[(&str, &str)], day: &str) -> Vec<String> {
        let states = states_of(files, &[("src/main/java/A.java", "")]);
        let trees =
            Trees { layout: &states.layout, start: &states.start, solved: &states.solved() };
        let pins = to_try(trees.solved, &Plan::of(&trees, None), day.parse().unwrap());
        pins.iter().map(|own| own.join(" ")).collect()
    }

    #[test]
    fn the_second_jdk_is_an_earlier_one_if_that_can_compile_the_project() {
        for (level, second) in [("1.8", "openjdk=11"), ("17", "openjdk=21")] {
            let all = all(&[("pom.xml", &format!("<source>{level}</source>"))], "2023-06-01");
            assert!(all[0].starts_with("openjdk=17") && all[1].starts_with(second), "{all:?}");
        }
    }

    #[test]
    fn the_jdk_follows_the_project_and_then_the_date() {
        let ci = (".github/workflows/a.yml", "matrix: {java: [8, 11, 22]}");
        for (pom, more, day, expected) in [
            ("", None, "2017-01-01", "openjdk=8.0.472 maven=3.6.3"),
            ("", None, "2024-12-01", "openjdk=21.0.10 maven=3.9.6"),
            ("<source>1.6</source>", None, "2024-12-01", "openjdk=11.0.30 maven=3.9.6"),
            ("<maven.compiler.release>17<", None, "2021-12-01", "openjdk=17.0.18 maven=3.6.3"),
            ("", Some(ci), "2024-12-01", "openjdk=11.0.30 maven=3.9.6"),
            (
                "",
                Some((".java-version", "17.0.2\r\n")),
                "2024-12-01",
                "openjdk=17.0.18 maven=3.9.6",
            ),
        ] {
            assert_eq!(
                all(&Vec::from_iter([("pom.xml", pom)].into_iter().chain(more)), day)[0],
                expected,
                "{pom}"
            );
        }
    }

    #[test]
    fn gradle_stays_near_its_wrapper_and_gets_a_jdk_that_runs_it() {
        for (release, expected) in [
            ("4.10", "openjdk=11.0.30 gradle=5.6.4"),
            ("7.6.1", "openjdk=17.0.18 gradle=7.4.2"),
            ("8.2", "openjdk=21.0.10 gradle=8.9.0"),
            ("10.1", "openjdk=21.0.10 gradle=9.3.1"),
        ] {
            let url = format!("distributionUrl=x/gradle-{release}-bin.zip");
            let files = [("build.gradle", ""), ("gradle/wrapper/gradle-wrapper.properties", &*url)];
            assert_eq!(all(&files, "2025-01-01")[0], expected);
        }
    }
}
