//! What a project's CMake files show without being run.

use std::collections::BTreeSet;

use crate::base::tree::{FileTree, below, folder_of, join};
use crate::builds::cause::Cause;
use crate::builds::spec::Adjustment;
use crate::language::layout::is_side_folder;
use crate::languages::cpp::layout::{BUILD_FILE, is_of_the_build};
use crate::pattern;

pub struct Build {
    /// Where CMake starts. The tests may be a project of their own, which takes in the main one.
    pub folder: String,
    text: String,
    has_its_own_framework: bool,
}

impl Build {
    pub fn of(tree: &FileTree, top: &str) -> Self {
        let is_own = |path: &str| {
            !is_side_folder(folder_of(path).trim_start_matches("tests").trim_start_matches("test"))
        };
        let files = tree
            .iter()
            .filter(|(path, _)| is_of_the_build(path) && below(top, path).is_some_and(is_own));
        let text = Vec::from_iter(files.map(|(_, file)| file.text())).join("\n");
        let main = tree.text(&join(top, BUILD_FILE)).unwrap_or_default();
        let stands_alone = |folder: &String| {
            let own = tree.text(&join(folder, BUILD_FILE)).unwrap_or_default();
            pattern!(r"(?im)^\s*project\s*\(").is_match(&own)
                && !pattern!(r"(?i)add_subdirectory\s*\([^)]*test|\badd_test\s*\(").is_match(&main)
        };
        Self {
            folder: ["test", "tests"]
                .map(|name| join(top, name))
                .into_iter()
                .find(stands_alone)
                .unwrap_or(top.into()),
            text: pattern!(r"(?m)^\s*#.*").replace_all(&text, "").into(),
            has_its_own_framework: tree.paths().any(|path| path.ends_with("/gtest/gtest.h")),
        }
    }

    /// Those that turn the tests on, and turn off what takes time or only judges the code.
    pub fn options(&self) -> Vec<String> {
        let declared = pattern!(r"(?i)option\s*\(\s*(\w+)|set\s*\(\s*(\w+)\s+\w+\s+CACHE\s+BOOL")
            .captures_iter(&self.text);
        let names = BTreeSet::from_iter(
            declared.filter_map(|own| Some(own.get(1).or(own.get(2))?.as_str())),
        );
        let can_use_debian_s =
            !self.has_its_own_framework && self.packages().contains(&"gtest".into());
        let value = |name: &str| {
            let source = pattern!(
                r"(?i)(?:(system|external|installed)|bundled|vendored|internal|download|fetch)_?(?:gtest|gmock|google_?test)$"
            );
            if let Some(found) = source.captures(name).filter(|_| can_use_debian_s) {
                return Some(if found.get(1).is_some() { "ON" } else { "OFF" });
            }
            let is_negative = pattern!(r"(?i)(^|_)(no|disable|skip|without)_").is_match(name);
            let is_wanted = pattern!(
                r"(?i)^([a-z0-9]+_){0,2}?((build|enable|with|no|disable|skip)_?)?(unit_?)?test(s|ing)?$|(development_build|developer_mode|multiple_?headers)$"
            );
            let is_special = pattern!(
                r"(?i)extra|fuzz|cuda|perf|bench|integration|system|external|long|slow|fast|install|config|stress|cmake|module|gtest"
            );
            let is_needless = pattern!(
                r"(?i)(examples?|samples?|bench(marks?)?|docs?|documentation|werror|as_errors?|fuzzers?)$"
            );
            let is_on = is_wanted.is_match(name) && !is_special.is_match(name);
            (is_on || is_needless.is_match(name)).then_some(if is_on == is_negative {
                "OFF"
            } else {
                "ON"
            })
        };
        names.into_iter().filter_map(|name| Some(format!("-D{name}={}", value(name)?))).collect()
    }

    /// Never the project itself, whose release could hold the fix.
    fn packages(&self) -> Vec<String> {
        let named = |by: &regex::Regex| {
            Vec::from_iter(by.captures_iter(&self.text).map(|own| own[1].to_lowercase()))
        };
        let (mut all, own) = (
            named(pattern!(r"(?i)find_package\s*\(\s*(\w+)")),
            named(pattern!(r"(?i)\bproject\s*\(\s*(\w+)")),
        );
        all.retain(|name| !own.contains(name));
        all
    }

    /// Even those that it can do without, or a sandbox that happens to have one would build otherwise.
    pub fn system_packages(&self) -> BTreeSet<String> {
        let remedies =
            self.packages().into_iter().flat_map(|name| Cause::Library(name).system_remedies());
        let named = remedies.filter_map(|own| {
            if let Adjustment::SystemPackage(name) = own { Some(name) } else { None }
        });
        // `task.cmake` puts its source in the place of a download, or of a submodule that is missing.
        let wants_source =
            pattern!(r"(?i)googletest|gtest").is_match(&self.text) && !self.has_its_own_framework;
        named.chain(wants_source.then(|| "googletest".into())).collect()
    }

    pub fn links_the_system_s_classes(&self) -> bool {
        self.packages().iter().any(|name| {
            ["gtest", "gmock", "benchmark", "fmt", "protobuf", "gflags"].contains(&name.as_str())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn the_tests_are_turned_on_and_the_rest_off() {
        let text = "option(A_BUILD_TESTS \"\" OFF)\nOPTION( A_BuildTests)\noption(A_NO_TESTS)\noption(A_BUILD_EXAMPLES)\n\
            option(A_BUILD_FUZZ_TESTS)\n# option(A_TEST)\noption(A_LATEST)\nset(A_WERROR ON CACHE BOOL \"\")\nfind_package(ZLIB)\nproject(FMT)\nfind_package(fmt)";
        let build = Build::of(
            &tree_of(&[(BUILD_FILE, text), ("third_party/b/CMakeLists.txt", "option(B_TESTS)")]),
            ".",
        );
        assert_eq!(
            build.options().join(" "),
            "-DA_BUILD_EXAMPLES=OFF -DA_BUILD_TESTS=ON -DA_BuildTests=ON -DA_NO_TESTS=OFF -DA_WERROR=OFF"
        );
        assert_eq!(Vec::from_iter(build.system_packages()), ["zlib1g-dev"]);
    }

    #[test]
    fn the_system_s_framework_is_chosen_unless_the_tree_has_its_own() {
        let text = "option(A_USE_BUNDLED_GTEST)\noption(B_SYSTEM_GOOGLETEST)\nfind_package(GTest)";
        let options =
            |other| Build::of(&tree_of(&[(BUILD_FILE, text), (other, "")]), ".").options();
        assert_eq!(options("a.h"), ["-DA_USE_BUNDLED_GTEST=OFF", "-DB_SYSTEM_GOOGLETEST=ON"]);
        assert!(options("test/gtest/gtest.h").is_empty());
    }

    #[test]
    fn a_project_among_the_tests_is_built_only_if_the_main_one_has_no_tests() {
        for (main, expected) in
            [("", "test"), ("add_test(a a)", "."), ("add_subdirectory(test)", ".")]
        {
            let tree = tree_of(&[(BUILD_FILE, main), ("test/CMakeLists.txt", "project(b)")]);
            assert_eq!(Build::of(&tree, ".").folder, expected, "{main}");
        }
    }
}
