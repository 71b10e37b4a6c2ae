//! Which of a project's own commands run the tests of a change.

mod reading;

use super::imports::specifiers;
use super::manifests::{Package, Workspace, takes};
use super::paths::is_code;
use crate::base::diff::FileChange;
use crate::base::tree::{File, below, is_within, join};
use crate::language::layout::Role;
use crate::language::toolchain::Trees;
use crate::pattern;
use crate::vocabulary::RunnerName;
use reading::RUNNERS;
pub use reading::{AVA, Command, JEST, KARMA, MOCHA, NODE_TEST, TAPE, VITEST};

/// The most packages of a workspace whose own commands are run.
const MAX_PACKAGES: usize = 8;

/// The commands of a project, judged by the tests that a change touches.
pub struct Commands<'a> {
    trees: &'a Trees<'a>,
    workspace: Workspace,
    modules: Vec<&'a str>,
    changed: Vec<String>,
}

impl<'a> Commands<'a> {
    pub fn of(trees: &'a Trees<'a>) -> Self {
        let (layout, changes) = (trees.layout, FileChange::between(trees.start, trees.solved));
        Self {
            trees,
            workspace: Workspace::of(trees.solved, layout.project_dir()),
            modules: trees.solved.paths().filter(|path| layout.is_test_module(path)).collect(),
            changed: changes.into_iter().map(|change| change.path).collect(),
        }
    }

    pub fn modules(&self) -> &[&'a str] {
        &self.modules
    }

    pub fn changed_modules(&self) -> impl Iterator<Item = &'a str> {
        self.modules.iter().copied().filter(|path| self.changed.iter().any(|own| own == path))
    }

    /// The packages that the change touches, those whose tests it changes first.
    pub fn touched(&self) -> Vec<&Package> {
        let with =
            |role| self.changed.iter().filter(move |path| self.trees.layout.role(path) == role);
        with(Role::Test)
            .chain(with(Role::Source))
            .map(|path| self.workspace.holder_of(path))
            .collect()
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// Those of one runner: the `given` one, or else the one that suits the change. `arguments`, if
    /// there are any, replace the project's.
    pub fn chosen(&self, given: Option<RunnerName>, arguments: &[String]) -> Vec<Command> {
        let (top, touched) = (&self.workspace.top, self.touched());
        let of_member = |member: &Package, runner| {
            self.best(reading::of_scripts(member), runner).filter(|_| member.folder != top.folder)
        };
        let first = touched.first().and_then(|member| of_member(member, given));
        let given = given.or(first.as_ref().map(|own| own.runner));
        let mut found = match first.filter(|own| !self.is_run_from_the_top(own)) {
            Some(first) => {
                let all = self.workspace.reached(touched, |from, to| to.depends_on(from.name()));
                all.into_iter()
                    .filter_map(|own| of_member(own, Some(first.runner)))
                    .take(MAX_PACKAGES)
                    .collect()
            }
            None => Vec::from_iter(
                self.best([reading::of_scripts(top), self.unscripted(given)].concat(), given),
            ),
        };
        for command in found.iter_mut().filter(|_| !arguments.is_empty()) {
            command.set_arguments(arguments);
            command.files = self.files_of(command);
        }
        found
    }

    /// Whether the runner's settings are the top's, and list the members as its projects. Started in
    /// a member, it would look for them there.
    fn is_run_from_the_top(&self, command: &Command) -> bool {
        let settings = |folder: &str| {
            let start = join(folder, &format!("{}.", command.runner.0));
            Vec::from_iter(self.trees.solved.iter().filter(|(path, _)| path.starts_with(&start)))
        };
        let lists = |(path, file): (&str, &File)| {
            path.contains(".workspace.")
                || pattern!(r"\b(projects|workspace)\W*:").is_match(&file.text())
        };
        let merges = |(_, file): &(&str, &File)| {
            file.text().contains("\"../") || file.text().contains("'../")
        };
        settings(&self.workspace.top.folder).into_iter().any(lists)
            && settings(&command.folder).iter().all(merges)
    }

    /// `commands` are in the order of preference.
    fn best(&self, mut commands: Vec<Command>, runner: Option<RunnerName>) -> Option<Command> {
        commands.retain(|own| runner.is_none_or(|given| given == own.runner));
        let rank = |command: &Command| {
            let covers = self.changed_modules().any(|path| self.covers(command, path));
            (
                !covers,
                command.runner == KARMA,
                !command.places.is_empty() && [JEST, VITEST].contains(&command.runner),
            )
        };
        let mut best = commands.iter().min_by_key(|own| rank(own))?.clone();
        commands.iter().for_each(|other| best.join(other));
        Some(Command { files: self.files_of(&best), ..best })
    }

    /// For a project that starts its runner in a way that cannot be read, such as through Grunt.
    fn unscripted(&self, given: Option<RunnerName>) -> Vec<Command> {
        let top = &self.workspace.top;
        let is_used = |(runner, program, _): &&(RunnerName, &str, &str)| {
            given == Some(*runner)
                || self.workspace.all().any(|own| own.depends_on(program))
                || self
                    .modules
                    .iter()
                    .take(50)
                    .any(|path| self.imported_runner(path) == Some(*runner))
        };
        let used = RUNNERS.iter().filter(is_used);
        let mut all =
            Vec::from_iter(used.map(|(runner, program, _)| Command::plain(top, *runner, program)));
        all.retain(|own| {
            own.runner != KARMA || self.trees.solved.get(&top.path(&own.places[0])).is_some()
        });
        let karma = all.iter().find(|own| own.runner == KARMA).cloned();
        let in_node = self
            .changed_modules()
            .filter(|path| !karma.as_ref().is_some_and(|own| self.covers(own, path)));
        let near = |path| {
            pattern!(r"^[^/]+/[^/]+/|^[^/]+")
                .find(below(&top.folder, path)?)
                .map(|own| own.as_str().to_owned())
        };
        let mut folders = Vec::from_iter(in_node.filter_map(near));
        folders.dedup();
        if let Some(mocha) = all.iter_mut().find(|own| own.runner == MOCHA) {
            let has_settings = self
                .trees
                .solved
                .paths()
                .any(|path| pattern!(r"\.mocharc|mocha\.opts").is_match(path));
            if !has_settings && top.json["mocha"].is_null() {
                (mocha.options, mocha.places) = (vec!["--recursive".into()], folders);
                all.retain(|own| own.runner != MOCHA || !own.places.is_empty() || karma.is_none());
            }
        }
        all
    }

    fn imported_runner(&self, path: &str) -> Option<RunnerName> {
        let text = self.trees.solved.text(path)?;
        let named = |own: &str| {
            RUNNERS.iter().find(|(runner, _, module)| own == *module && *runner != MOCHA)
        };
        specifiers(&text).find_map(named).map(|(runner, ..)| *runner)
    }

    /// As far as can be told without the runner's settings.
    fn covers(&self, command: &Command, path: &str) -> bool {
        let Some(own) = below(&command.folder, path) else { return false };
        let imported = self.imported_runner(path);
        let is_placed = match command.runner {
            NODE_TEST | TAPE | AVA if command.places.is_empty() => {
                return imported == Some(command.runner);
            }
            KARMA => {
                let settings = self.trees.solved.text(
                    &Package::at(self.trees.solved, &command.folder).path(&command.places[0]),
                );
                let settings = settings.unwrap_or_default();
                let quoted =
                    pattern!(r#"['"]([^'"\s]*\*[^'"\s]*\.[\w{},]+)['"]"#).captures_iter(&settings);
                quoted.into_iter().any(|found| takes(&found[1], own))
            }
            JEST | VITEST => command
                .places
                .iter()
                .any(|place| own.contains(place.trim_start_matches("./")) || takes(place, own)),
            _ => command.places.iter().any(|place| takes(place, own)),
        };
        (is_placed || command.places.is_empty()) && imported.is_none_or(|own| own == command.runner)
    }

    /// The other runners find their files themselves.
    fn files_of(&self, command: &Command) -> Vec<String> {
        let mut files = Vec::from_iter(
            self.modules.iter().copied().filter(|path| is_within(path, &command.folder)),
        );
        if [NODE_TEST, TAPE].contains(&command.runner) {
            let imports_it =
                |path: &&str| is_code(path) && self.imported_runner(path) == Some(command.runner);
            let placed = Vec::from_iter(
                files
                    .iter()
                    .copied()
                    .filter(|path| !command.places.is_empty() && self.covers(command, path)),
            );
            files = if placed.is_empty() {
                files.into_iter().filter(imports_it).collect()
            } else {
                placed
            };
        }
        files.into_iter().map(String::from).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    fn chosen(old: &[(&str, &str)], changed: &str, text: &str) -> Vec<String> {
        let states = states_of(old, &[(changed, text)]);
        let solved = states.solved();
        let trees = Trees { layout: &states.layout, start: &states.start, solved: &solved };
        let line = |own: Command| {
            [vec![own.runner.0.into(), own.folder], own.program, own.options, own.places]
                .concat()
                .join(" ")
        };
        Commands::of(&trees).chosen(None, &[]).into_iter().map(line).collect()
    }

    #[test]
    fn the_command_that_takes_the_changed_tests_is_chosen() {
        let project = [
            (
                "package.json",
                r#"{"scripts": {"test": "run-s lint test:*", "lint": "eslint mocha",
                "test:unit": "nyc --reporter lcov mocha -R spec --bail -r ./x test/unit", "test:web": "karma start",
                "types": "node --import tsx --test --test-reporter=spec"}}"#,
            ),
            ("karma.conf.js", "files: ['{a,}/test/web/**/*.js']"),
        ];
        assert_eq!(chosen(&project, "test/unit/a.js", ""), ["mocha . mocha -r ./x test/unit"]);
        assert_eq!(chosen(&project, "test/web/a.js", ""), ["karma . karma karma.conf.js"]);
        assert_eq!(
            chosen(&project, "test/unit/a.ts", "import 'node:test'"),
            ["node_test . node --import tsx"]
        );
    }

    #[test]
    fn the_parts_of_a_suite_run_together() {
        let project = [(
            "package.json",
            r#"{"scripts": {"test": "mocha test/a && mocha test/b", "other": "mocha test/c"}}"#,
        )];
        assert_eq!(chosen(&project, "test/fixtures/x.txt", ""), ["mocha . mocha test/a test/b"]);
    }

    #[test]
    fn a_runner_behind_another_tool_is_found_among_the_dependencies() {
        let project = [(
            "package.json",
            r#"{"scripts": {"test": "grunt"}, "devDependencies": {"mocha": "8"}}"#,
        )];
        assert_eq!(
            chosen(&project, "test/unit/deep/a.js", ""),
            ["mocha . mocha --recursive test/unit/"]
        );
        assert_eq!(
            chosen(&[("package.json", r#"{"scripts": {"test": "uvu"}}"#)], "test/a.js", ""),
            [""; 0]
        );
    }

    #[test]
    fn a_member_s_tests_run_with_those_of_its_dependants() {
        let member = |name: &str, needs: &str| {
            format!(
                r#"{{"name": "{name}", "scripts": {{"test": "vitest run --coverage"}}, "dependencies": {{"{needs}": "*"}}}}"#
            )
        };
        let (a, b, c) = (member("a", "x"), member("b", "a"), member("c", "x"));
        let project = [
            ("package.json", r#"{"workspaces": ["p/*"]}"#),
            ("p/a/package.json", &*a),
            ("p/b/package.json", &b),
            ("p/c/package.json", &c),
        ];
        assert_eq!(
            chosen(&project, "p/a/a.test.js", ""),
            ["vitest p/a vitest", "vitest p/b vitest"]
        );
        let project = [&project[..], &[("vitest.config.ts", "test: {projects: ['p/*']}")]].concat();
        assert_eq!(chosen(&project, "p/a/a.test.js", ""), ["vitest . vitest"]);
    }
}
