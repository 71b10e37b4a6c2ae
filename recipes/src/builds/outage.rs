//! Telling an outage from a project that does not build.

use super::plan::{BuildPlan, Registry, Step, WORKSPACE};
use crate::base::text::{head, tail};
use crate::base::tree::{File, FileTree};
use crate::pattern;

const FULL_DISK: &str = "No space left on device";

// `apt-get update` succeeds even when its lookups fail, so only the download tells.
const APT: &str = "rm -rf /var/lib/apt/lists/* && apt-get update && apt-get download hostname";

/// A build that fetches something from each source of packages that another build uses.
pub struct Probe {
    /// It always fails, so that no cache can answer for it and it leaves no image behind.
    pub plan: BuildPlan,
    nonce: u64,
}

impl Probe {
    /// `nonce` must be new each time. `has_apt` is false where the host stands in for the image.
    pub fn of(build: &BuildPlan, has_apt: bool, nonce: u64) -> Self {
        // These hold nothing of the project, so a failure in them is never its fault.
        let is_common = |step: &&Step| {
            !matches!(step, Step::Run { .. } | Step::Copy { .. } | Step::Packages(_))
        };
        let steps: Vec<Step> = build.steps.iter().take_while(is_common).cloned().collect();
        let runs_apt = |step: &Step| {
            matches!(step, Step::Packages(_))
                || matches!(step, Step::Run { command, network: true } if command.contains("apt-get ") || command.contains("apt install"))
        };
        let apt = (has_apt && build.steps.iter().any(runs_apt)).then_some(APT);
        let used = build.registry.map(|registry| registry.probe).into_iter().chain(apt);
        let fetches: String = used.map(|fetch| format!(" && {fetch}")).collect();
        // Builders print a command before they run it, so the command must not hold its own answer.
        let command =
            format!("cd \"$(mktemp -d)\"{fetches} && printf 'probe-%s\\n' {nonce}; exit 1");
        let plan = BuildPlan { steps, ..build.clone() };
        // Providers keep a record of a build that copies nothing, as they expect it to be shared.
        let files = FileTree::from_iter([("probe", File::regular("probe"))]);
        let copy = Step::Copy { from: "source".into(), to: WORKSPACE.into(), files };
        Self { plan: plan.then([copy, Step::Run { command, network: true }]), nonce }
    }

    /// Whether the log of its build shows that every source answered.
    pub fn passed(&self, log: &str) -> bool {
        log.contains(&format!("probe-{}", self.nonce))
    }
}

/// The plan up to its last step that uses the network, if other steps follow that.
pub fn online_part(plan: &BuildPlan) -> Option<BuildPlan> {
    let is_online = |step: &Step| {
        matches!(
            step,
            Step::System(_)
                | Step::Runtime
                | Step::Packages(_)
                | Step::Installer(_)
                | Step::Run { network: true, .. }
        )
    };
    let end = plan.steps.iter().rposition(is_online).map_or(0, |last| last + 1);
    (end < plan.steps.len()).then(|| BuildPlan { steps: plan.steps[..end].into(), ..plan.clone() })
}

/// The plan of a build context, for a [`Probe`] of it. All from the first line that Slipway did not
/// write counts as one command that uses the network. `None` if it has no base image.
pub fn plan_of(context: &FileTree, registry: Option<&'static Registry>) -> Option<BuildPlan> {
    let unknown = match BuildPlan::from_context(context) {
        Ok(plan) => return Some(BuildPlan { registry, ..plan }),
        Err(unknown) => unknown,
    };
    let (dockerfile, mut known) = (context.text("Dockerfile")?, context.clone());
    let lines: Vec<&str> = dockerfile.lines().collect();
    let (before, rest) = lines.split_at_checked(unknown.line - 1)?;
    known.insert("Dockerfile", File::regular(before.join("\n")));
    let rest = Step::Run { command: rest.join("\n"), network: true };
    Some(BuildPlan { registry, ..BuildPlan::from_context(&known).ok()? }.then([rest]))
}

/// No probe can tell this afterwards, as the failed build's files are gone by then.
pub fn shows_a_full_disk(log: &str) -> bool {
    unwrapped(log).contains(FULL_DISK)
}

/// Whether a failed build's log blames the network or the disk. That is only a hint: a private
/// dependency is refused in the same words, and a maintenance page leaves none of them.
pub fn is_outage(plan: &BuildPlan, log: &str) -> bool {
    const SIGNS: [&str; 11] = [
        "429 Too Many Requests",
        "403 Forbidden",
        "401 Unauthorized",
        "500 Internal Server Error",
        "502 Bad Gateway",
        "503 Service Unavailable",
        "Could not resolve host",
        "Temporary failure in name resolution",
        "Temporary failure resolving",
        "Failed to fetch",
        FULL_DISK,
    ];
    let log = unwrapped(log);
    let own = plan.registry.iter().flat_map(|registry| registry.outage_signs);
    SIGNS.iter().chain(own).any(|sign| log.contains(sign))
}

/// How clients say that a host gave no answer, or asked them to come back later, whether they went
/// directly or through a proxy. An answer such as "not found" or "who are you?" is none of these.
const NO_ANSWER: [&str; 6] = [
    // Looking it up.
    r"could(?: not|n't) resolve (?:host|proxy)|unable to (?:look up|resolve host)|failed to (?:resolve|lookup) address|dns error|temporary failure (?:in name resolution|resolving)|name or service not known|no address associated with hostname",
    // Connecting.
    r"(?:failed|unable|could not|couldn't) (?:to )?connect to |connect to host [!-~]+ port|tcp connect error|failed to establish a new connection|(?:dial|read) tcp|network is unreachable|no route to host|urlopen error \[errno",
    // Asking a proxy to.
    r"tunnel (?:connection )?failed|tunnel error|from proxy after connect|proxy tunneling failed",
    // Waiting.
    r"(?:connection|operation|read) timed out|timeout was reached|handshake timeout|network timeout",
    // Being cut off.
    r#"connection reset by peer|": eof|empty reply from server|rpc failed; curl|early eof|connection closed before message completed|remote end closed connection|non-properly terminated|ssl_error_syscall"#,
    // Being put off.
    r"(?:returned error:|http error|status code:?|server error \(|client error \(|rpc failed; http|[,:] got|too many) ?(?:5\d\d|408|429)\b|\b(?:5\d\d|429) (?:internal server error|too many requests)|(?::|50\d) (?:bad gateway|service unavailable|gateway time-?out)",
];

/// Where a failed build's log says that a host could not be reached, with the words around that.
pub fn unreachable_host(log: &str) -> Option<String> {
    let sign = pattern!(format!("(?i-u:{})", NO_ANSWER.join("|")));
    let log = unwrapped(log);
    let (before, after) = log.split_at(sign.find_iter(&log).last()?.start());
    Some(format!("{}{}", tail(before, 250), head(after, 120)))
}

/// Some tools wrap their messages, and draw lines beside them.
pub(crate) fn unwrapped(log: &str) -> String {
    Vec::from_iter(log.split_whitespace().filter(|word| *word != "│")).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_told_from_a_missing_package() {
        let plan = BuildPlan::on("image");
        assert!(is_outage(&plan, "  ├─▶ Could not\n  │   resolve host"));
        assert!(!is_outage(&plan, "Because nothing was not found in the package registry"));
    }

    #[test]
    fn a_host_that_gives_no_answer_is_told_from_one_that_says_no() {
        for (log, is_down) in [
            ("fatal: unable to access 'https://a/b/': The requested URL returned error: 429", true),
            ("ResponseError('too many 503 error responses')", true),
            ("OSError('Tunnel connection failed: 502 Bad Gateway')", true),
            ("Get \"https://a/b?go-get=1\": EOF", true),
            ("é ├─▶ Could not\n  │   resolve host: é", true),
            (
                "fatal: unable to access 'https://a/b/': The requested URL returned error: 403",
                false,
            ),
            ("fatal: could not read Username for 'https://a': terminal prompts disabled", false),
            ("network failure seems to have happened: response: got 404; class=Net (12)", false),
            ("a.c:503:1: error: unexpected EOF", false),
        ] {
            assert_eq!(unreachable_host(log).is_some(), is_down, "{log}");
        }
    }

    fn script(plan: &BuildPlan, has_apt: bool) -> String {
        Probe::of(plan, has_apt, 7).plan.steps.pop().unwrap().instructions()
    }

    #[test]
    fn each_language_probes_its_own_index_and_no_other() {
        let all = crate::languages::ALL.map(|language| (language.toolchain.base)("image"));
        let probes = all.each_ref().map(|base| base.registry.unwrap().probe);
        for (base, own) in all.iter().zip(probes) {
            let script = script(base, true);
            assert!(probes.iter().all(|probe| script.contains(probe) == (*probe == own)), "{own}");
            assert!(!script.contains(APT));
        }
    }

    #[test]
    fn apt_is_probed_for_a_dockerfile_that_was_edited_to_use_it() {
        let dockerfile = "FROM image\nUSER root\nRUN apt-get install -y libxml2";
        let plan =
            plan_of(&crate::base::tree::tree_of(&[("Dockerfile", dockerfile)]), None).unwrap();
        assert!(script(&plan, true).contains(APT) && !script(&plan, false).contains(APT));
        assert_eq!(online_part(&plan), None);
    }

    #[test]
    fn neither_its_own_command_nor_an_earlier_answer_passes_a_probe() {
        let plan = BuildPlan::on("image");
        let probe = Probe::of(&plan, false, 7);
        assert!(probe.passed("probe-7\n"));
        assert!(!probe.passed(&script(&plan, false)) && !probe.passed("probe-6\n"));
    }
}
