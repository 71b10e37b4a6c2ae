//! A [`BuildPlan`] as a Dockerfile, and back again.
//!
//! Reading it back lets a sandbox without images verify the Dockerfile that a task really holds.

use super::plan::{BuildPlan, LEARNER, ONLINE, PRISTINE, Step, VENV, WORKSPACE, is_package_name};
use super::runtime::{self, installer_command};
use crate::base::tree::{FileTree, is_plain_path};

/// Docker does not end a line at these, but Modal's and Daytona's SDKs do, when they look for `COPY`.
const UNICODE_LINE_ENDS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];
/// What surrounds the names of a [`Step::Packages`]. Without these options, apt would report a mirror
/// that is down as an unknown name, and would take a name with a dot for a regular expression.
const AROUND_PACKAGES: (&str, &str) = (
    "RUN apt-get update -o APT::Update::Error-Mode=any && DEBIAN_FRONTEND=noninteractive \
     apt-get install -y --no-install-recommends -o APT::Cmd::Pattern-Only=true ",
    " && rm -rf /var/lib/apt/lists/*",
);
const OWN_LINES: (&str, &str) = (":\n", "\n");

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} is not an instruction that Slipway can run without Docker: {text}")]
pub struct UnknownInstruction {
    pub line: usize,
    pub text: String,
}

impl Step {
    pub(crate) fn instructions(&self) -> String {
        match self {
            // Login shells reset PATH, and terminal agents use them.
            Self::System(packages) => format!(
                "RUN {} && useradd --create-home --shell /bin/bash {LEARNER} \
                 && echo 'PATH={VENV}/bin:$PATH' >/etc/profile.d/venv.sh\nWORKDIR {WORKSPACE}",
                ensure_packages(packages)
            ),
            Self::Runtime => format!("RUN {}", ensure_packages(runtime::PROGRAM)),
            Self::Packages(names) => {
                let names = Vec::from_iter(names.iter().map(|name| package_word(name)));
                format!("{}{}{}", AROUND_PACKAGES.0, names.join(" "), AROUND_PACKAGES.1)
            }
            Self::Installer(pin) => format!("RUN {}{pin}", installer_command()),
            Self::Env(variables) => variables
                .iter()
                .fold("ENV".into(), |line, (name, value)| format!("{line} {name}={value}")),
            Self::Run { command, .. } => run(command),
            // Modal's SDK finds no file in `./`.
            Self::Copy { from, to, .. } if from == "." => format!("COPY . {to}/"),
            Self::Copy { from, to, .. } => format!("COPY {from}/ {to}/"),
            Self::KeepPristine => format!("RUN cp -a {WORKSPACE} {PRISTINE}"),
            Self::HandOver { commit: None } => {
                format!("RUN chown -R {LEARNER}:{LEARNER} {WORKSPACE}")
            }
            Self::HandOver { commit: Some(command) } => format!("RUN {command}{}", after_commit()),
            Self::Alias => format!("RUN ln -s {WORKSPACE} /testbed"),
        }
    }
}

fn run(command: &str) -> String {
    if fits_shell_form(command) {
        return format!("RUN {command}");
    }
    let json = serde_json::json!(["/bin/sh", "-c", command]).to_string();
    let escape = |json: String, end: char| json.replace(end, &format!("\\u{:04x}", u32::from(end)));
    format!("RUN {}", UNICODE_LINE_ENDS.into_iter().fold(json, escape))
}

/// The instruction for the first of `steps`, and how many of them it does. An engine pays for each
/// instruction, so one does all that a task's two images share after their source.
fn next_instruction(steps: &[Step]) -> Option<(String, usize)> {
    match steps {
        [
            Step::Run { command, .. },
            Step::KeepPristine,
            Step::HandOver { commit: Some(commit) },
            ..,
        ] => {
            let command = enclosed(command);
            Some((run(&format!("( {command}{}{commit}{}", after_install(), after_commit())), 3))
        }
        _ => Some((steps.first()?.instructions(), 1)),
    }
}

/// On lines of its own, if it is empty or could swallow what follows it, as a remark would.
fn enclosed(command: &str) -> String {
    if command.contains(['#', '\n']) || command.ends_with('\\') || command.trim().is_empty() {
        format!("{}{command}{}", OWN_LINES.0, OWN_LINES.1)
    } else {
        command.into()
    }
}

/// The mode closes the copy to the learner's group alone.
fn after_install() -> String {
    format!(
        " ) && cp -a {WORKSPACE} {PRISTINE} && chgrp {LEARNER} {PRISTINE} && chmod 705 {PRISTINE} && "
    )
}

/// A Dockerfile's lines before its first `COPY`, which tasks share, and the rest.
pub fn split_at_source(dockerfile: &str) -> (Vec<&str>, Vec<&str>) {
    let mut shared: Vec<&str> = dockerfile.lines().collect();
    let is_copy = |line: &&str| {
        ["COPY ", "ADD "]
            .iter()
            .any(|keyword| line.trim_start().to_uppercase().starts_with(keyword))
    };
    let own = shared.split_off(shared.iter().position(is_copy).unwrap_or(shared.len()));
    (shared, own)
}

/// For each instruction that could remove or replace what an earlier one of the task wrote: its line
/// number, and the Dockerfile up to it.
pub(crate) fn before_overwrites(dockerfile: &str) -> Vec<(usize, String)> {
    let (mut prefixes, mut prefix) = (Vec::new(), String::new());
    let (mut has_own_step, mut has_copy) = (false, false);
    for (index, line) in dockerfile.lines().enumerate() {
        let keyword = line.split_whitespace().next().unwrap_or("").to_uppercase();
        let is_copy = ["COPY", "ADD"].contains(&&*keyword);
        let steps = parse_line(line.trim(), &FileTree::default(), false);
        let is_own_run =
            keyword == "RUN" && matches!(steps.as_deref(), None | Some([Step::Run { .. }, ..]));
        if (is_copy || is_own_run) && !prefix.ends_with("\\\n") {
            if (is_own_run && has_own_step) || (is_copy && has_copy) {
                prefixes.push((index + 1, prefix.clone()));
            }
            (has_own_step, has_copy) = (true, has_copy || is_copy);
        }
        prefix = prefix + line + "\n";
    }
    prefixes
}

/// Without the setting, git would refuse an agent that runs as root.
fn after_commit() -> String {
    format!(
        " && git config --system safe.directory {WORKSPACE} && chown -R {LEARNER}:{LEARNER} {WORKSPACE}"
    )
}

fn ensure_packages(packages: &str) -> String {
    format!(
        "(dpkg -s {packages} >/dev/null 2>&1 || (apt-get update \
         && apt-get install -y --no-install-recommends {packages} && rm -rf /var/lib/apt/lists/*))"
    )
}

/// Text that is no package's name becomes one harmless word, which apt will not find.
fn package_word(name: &str) -> String {
    match is_package_name(name) {
        true => name.into(),
        false => format!("_{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")),
    }
}

/// Whether Docker's own parser would leave the command alone.
fn fits_shell_form(command: &str) -> bool {
    command.trim_start_matches("( ").starts_with(|c: char| c.is_ascii_alphabetic())
        && !command.ends_with(['\\', ' '])
        && !command.contains(char::is_control)
        && !command.contains(UNICODE_LINE_ENDS)
        && !command.contains("<<")
}

impl BuildPlan {
    /// The build context: the Dockerfile, and the folders that it copies.
    pub fn context(&self) -> FileTree {
        let mut context = FileTree::default();
        let mut dockerfile = format!("FROM {}\n", self.base_image);
        let mut left = &self.steps[..];
        while let Some((instruction, done)) = next_instruction(left) {
            dockerfile += &(instruction + "\n");
            left = &left[done..];
        }
        for step in &self.steps {
            if let Step::Copy { from, files, .. } = step {
                context.graft(from, files);
            }
        }
        context.insert("Dockerfile", crate::base::tree::File::regular(dockerfile));
        context
    }

    /// Reads the plan of a build context. After the first `COPY`, only an [`ONLINE`] command has a network.
    pub fn from_context(context: &FileTree) -> Result<Self, UnknownInstruction> {
        let dockerfile = context.text("Dockerfile").unwrap_or_default();
        let mut plan = Self::on("");
        for (index, line) in dockerfile.lines().map(str::trim).enumerate() {
            if line.is_empty() || line.starts_with('#') || line == format!("WORKDIR {WORKSPACE}") {
                continue;
            }
            let unknown = || UnknownInstruction { line: index + 1, text: line.to_owned() };
            if plan.base_image.is_empty() {
                plan.base_image = line.strip_prefix("FROM ").ok_or_else(unknown)?.to_owned();
                continue;
            }
            let network = !plan.steps.iter().any(|step| matches!(step, Step::Copy { .. }));
            plan.steps.extend(parse_line(line, context, network).ok_or_else(unknown)?);
        }
        if plan.base_image.is_empty() {
            return Err(UnknownInstruction { line: 1, text: "(no FROM line)".into() });
        }
        Ok(plan)
    }
}

fn parse_line(line: &str, context: &FileTree, network: bool) -> Option<Vec<Step>> {
    let joined = || {
        let whole = command_of(line)?;
        let inner = whole.strip_prefix("( ")?.strip_suffix(&after_commit())?;
        let (command, commit) = inner.rsplit_once(&after_install())?;
        let alone = command.strip_prefix(OWN_LINES.0).and_then(|own| own.strip_suffix(OWN_LINES.1));
        let command = alone.unwrap_or(command);
        Some(vec![
            Step::Run { command: command.into(), network: network || command.starts_with(ONLINE) },
            Step::KeepPristine,
            Step::HandOver { commit: Some(commit.into()) },
        ])
    };
    joined().or_else(|| Some(vec![parse_step(line, context, network)?]))
}

/// What a `RUN` line gives the shell.
fn command_of(line: &str) -> Option<String> {
    let rest = line.strip_prefix("RUN ")?;
    if !rest.starts_with('[') {
        return (!rest.starts_with("--")).then(|| rest.into());
    }
    let [shell, flag, command] = serde_json::from_str::<[String; 3]>(rest).ok()?;
    (shell == "/bin/sh" && flag == "-c").then_some(command)
}

fn parse_step(line: &str, context: &FileTree, network: bool) -> Option<Step> {
    // Each release has its own list of system tools.
    let listed = line.strip_prefix("RUN (dpkg -s ").and_then(|rest| rest.split_once(" >"));
    let listed =
        listed.map(|(names, _)| names).filter(|names| names.split(' ').all(is_package_name));
    let system = listed.map(|names| Step::System(names.into()));
    let mut fixed = system.into_iter().chain([
        Step::Runtime,
        Step::KeepPristine,
        Step::HandOver { commit: None },
        Step::Alias,
    ]);
    if let Some(step) = fixed.find(|step| step.instructions().lines().next() == Some(line)) {
        return Some(step);
    }
    if let Some(command) =
        line.strip_prefix("RUN ").and_then(|rest| rest.strip_suffix(&after_commit()))
    {
        return Some(Step::HandOver { commit: Some(command.into()) });
    }
    let (before, after) = AROUND_PACKAGES;
    if let Some(names) = line.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)) {
        let checked = |name: &str| is_package_name(name).then(|| name.into());
        return names.split_whitespace().map(checked).collect::<Option<_>>().map(Step::Packages);
    }
    let (keyword, rest) = line.split_once(' ').filter(|_| !line.ends_with('\\'))?;
    let is_literal = |text: &str| !text.contains([' ', '"', '\'', '$', '*', '\\']);
    match keyword {
        "ENV" => {
            let variable = |word: &str| {
                word.split_once('=')
                    .filter(|_| is_literal(word))
                    .map(|(name, value)| (name.into(), value.into()))
            };
            rest.split_whitespace().map(variable).collect::<Option<_>>().map(Step::Env)
        }
        "COPY" => {
            let (from, to) = rest.split_once(' ')?;
            let (from, to) = (from.trim_end_matches('/'), to.trim_end_matches('/'));
            let files = context.subtree(from);
            let plain = is_literal(from) && is_literal(to) && is_plain_path(to.strip_prefix('/')?);
            (plain && !files.is_empty()).then(|| Step::Copy {
                from: from.into(),
                to: to.into(),
                files,
            })
        }
        "RUN" => match rest.strip_prefix(&installer_command()) {
            Some(pin) if runtime::is_installer_pin(pin) && is_literal(pin) => {
                Some(Step::Installer(pin.into()))
            }
            _ => command_of(line).map(|command| Step::Run {
                network: network || command.starts_with(ONLINE),
                command,
            }),
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn only_a_packages_name_reaches_apt_or_reads_back() {
        let (before, after) = AROUND_PACKAGES;
        for name in ["a;b", "$(id)", "-oDebug", "git-", "x", "Git", "a=1", "lib*", "./a.deb"] {
            let written = Step::Packages(vec![format!("{name}\n")]).instructions();
            let word = &written[before.len()..written.len() - after.len()];
            assert!(word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'), "{word}");
            let context = tree_of(&[("Dockerfile", &format!("FROM b\n{before}{name}{after}"))]);
            assert_eq!(BuildPlan::from_context(&context).map_err(|error| error.line), Err(2));
        }
    }

    #[test]
    fn any_command_stays_one_instruction_and_reads_back() {
        let pieces = ["a", " ", "\n", "\r", "\\", "\"", "<<E", "#", "[", "FROM x", "--mount"];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let command = String::from_iter(
                (0..random.usize(1..6)).map(|_| pieces[random.usize(..pieces.len())]),
            );
            let files = tree_of(&[("a.py", "")]);
            let plan = BuildPlan {
                base_image: "python:3.12-slim".into(),
                registry: None,
                steps: vec![
                    Step::system(),
                    // As another release may have written it.
                    Step::System("curl jq".into()),
                    Step::Runtime,
                    Step::Packages(vec!["python3".into(), "g++".into(), "libglib2.0-dev".into()]),
                    Step::Installer("uv==1".into()),
                    Step::Env(vec![("A".into(), "b".into()), ("C".into(), "d=e".into())]),
                    Step::Run { command: "true".into(), network: true },
                    Step::Copy { from: "source".into(), to: WORKSPACE.into(), files },
                    Step::Run { command: command.clone(), network: false },
                    Step::KeepPristine,
                    Step::HandOver { commit: Some("git init".into()) },
                    Step::Run { command, network: false },
                    Step::KeepPristine,
                    Step::HandOver { commit: None },
                    Step::HandOver { commit: Some("git init".into()) },
                    Step::Alias,
                ],
            };
            assert_eq!(BuildPlan::from_context(&plan.context()), Ok(plan));
        }
    }

    #[test]
    fn the_providers_sdks_read_a_dockerfile_as_docker_does() {
        let files = tree_of(&[("a.py", "")]);
        let steps = vec![
            Step::Run { command: "echo \u{2028}COPY $a b".into(), network: true },
            Step::Copy { from: ".".into(), to: "/tests".into(), files },
        ];
        let plan = BuildPlan::on("b").then(steps);
        let expected = r#"FROM b
RUN ["/bin/sh","-c","echo \u2028COPY $a b"]
COPY . /tests/
"#;
        assert_eq!(plan.context().text("Dockerfile").unwrap(), expected);
        assert_eq!(BuildPlan::from_context(&plan.context()).unwrap().steps[0], plan.steps[0]);
    }

    #[test]
    fn an_install_and_what_follows_it_are_one_instruction_that_may_hide_a_file() {
        let install = Step::Run { command: format!("{ONLINE}make"), network: true };
        let files = tree_of(&[("a.c", "")]);
        let plan = BuildPlan::on("b").then([
            Step::Copy { from: "source".into(), to: WORKSPACE.into(), files },
            install,
            Step::KeepPristine,
            Step::HandOver { commit: Some("git init".into()) },
        ]);
        let dockerfile = plan.context().text("Dockerfile").unwrap().into_owned();
        assert_eq!(dockerfile.lines().count(), 3);
        assert_eq!(
            before_overwrites(&dockerfile),
            [(3, "FROM b\nCOPY source/ /workspace/\n".into())]
        );
        assert_eq!(BuildPlan::from_context(&plan.context()), Ok(plan));
    }

    #[test]
    fn no_install_swallows_what_follows_it_in_its_instruction() {
        for install in ["make # all of it", "# none", "", "make \\", "cat <<E\na\nE", "make;"] {
            let steps = [
                Step::Run { command: install.into(), network: false },
                Step::KeepPristine,
                Step::HandOver { commit: Some("git init".into()) },
            ];
            let script = command_of(&next_instruction(&steps).unwrap().0).unwrap();
            let parsed = std::process::Command::new("sh").args(["-nc", &script]).output().unwrap();
            assert!(parsed.status.success(), "{script}");
        }
    }

    #[test]
    fn an_instruction_that_cannot_be_imitated_is_named() {
        let context = tree_of(&[("Dockerfile", "FROM python:3.12\n\nUSER nobody\n")]);
        let expected = UnknownInstruction { line: 3, text: "USER nobody".into() };
        assert_eq!(BuildPlan::from_context(&context), Err(expected));
    }
}
