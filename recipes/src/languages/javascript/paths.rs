//! What the path of a file says of it.

use crate::base::tree::file_name;
use crate::language::layout::{is_named, is_side_folder};
use crate::pattern;

pub const MANIFEST: &str = "package.json";
pub const CODE: [&str; 8] = [".js", ".ts", ".jsx", ".tsx", ".mjs", ".cjs", ".mts", ".cts"];

/// The names of the files that tell tools how to build and test. Many apply to their own folder.
pub const SETTINGS: [&str; 24] = [
    MANIFEST,
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-*.yaml",
    "tsconfig*.json",
    "jsconfig*.json",
    ".babelrc*",
    "babel.config.*",
    ".swcrc",
    ".browserslistrc",
    "jest*.config.*",
    "jest.config.*",
    "vite*.config.*",
    "vitest.workspace.*",
    ".mocharc*",
    "mocha.opts",
    "karma*.conf.*",
    "ava.config.*",
    "rollup*.config.*",
    "webpack*.config.*",
    "tsup.config.*",
    "tsdown.config.*",
    "postcss.config.*",
    "eslint.config.*",
];

pub const TEST_FOLDERS: [&str; 10] = [
    "test",
    "tests",
    "__tests__",
    "__test__",
    "spec",
    "specs",
    "__mocks__",
    "test-d",
    "e2e",
    "cypress",
];
pub const TEST_NAMES: [&str; 9] = [
    "*.test.*",
    "*.spec.*",
    "*.test-d.*",
    "*-test.*",
    "*_test.*",
    "*-spec.*",
    "*.tests.*",
    "test.*",
    "tests.*",
];

/// Folders that serve a project, besides those that do so in every language.
const TOOL_FOLDERS: &str = "apps benchmark build config configs coverage demo demos documentation flow-typed \
    integration packages-private perf playground playgrounds sandbox script scripts site sites stories \
    tasks tools website www";

pub fn is_code(path: &str) -> bool {
    CODE.iter().any(|end| path.ends_with(end))
}

pub fn is_settings(path: &str) -> bool {
    SETTINGS.iter().any(|own| is_named(own, file_name(path)))
}

/// Whether a folder lies aside from the code that users get. Below `src` or `lib`, any name is fine.
pub fn is_aside(folder: &str) -> bool {
    let mut parts =
        folder.split('/').take_while(|part| !["src", "lib", "source"].contains(part)).peekable();
    let is_tool =
        |part: &str| is_side_folder(part) || TOOL_FOLDERS.split(' ').any(|own| own == part);
    while let Some(part) = parts.next() {
        if is_tool(part) {
            return true;
        }
        // A package may have any name.
        if part == "packages" {
            parts.next();
        }
    }
    false
}

/// Whether a file among the tests only serves them.
pub fn is_helper(path: &str) -> bool {
    let folders = pattern!(
        r"(^|/)(_[^_/][^/]*|__(mocks|fixtures|snapshots)__|fixtures?|helpers?|support|mocks?|samples|node_modules|test-d|types?)/"
    );
    let names = pattern!(
        r"(?i)^_|^(test[-_.]?)?(helpers?|utils?|set-?up\w*|common|shared|suite|fixtures?|polyfills?)\.\w+$|\.d\.[cm]?ts$"
    );
    folders.is_match(path) || names.is_match(file_name(path))
}
