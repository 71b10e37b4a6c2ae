//! The examples that end each `--help`.

use clap::Command;

/// What it does, and the line to type.
type Example = (&'static str, &'static str);

const FIRST_STEPS: &[Example] = &[
    ("See what would be tried, at no cost", "producer plan ./my-clone"),
    ("Make tasks, in ./out", "producer run ./my-clone"),
    ("See what came of it, in report.html", "producer report"),
    ("See a command's own flags and examples", "producer run --help"),
];

fn of(command: &str) -> &'static [Example] {
    match command {
        "init" => &[
            ("Write campaign.yaml", "producer init ./my-clone"),
            ("Under another name", "producer init OWNER/NAME --config mine.yaml"),
        ],
        "run" => &[
            ("A local clone, with the defaults", "producer run ./my-clone"),
            ("Two pull requests on GitHub", "producer run OWNER/NAME --recipe swe_gen --pr 12,15"),
            ("A campaign file, four sandboxes at once", "producer run --config campaign.yaml -j 4"),
            ("Add what has been merged since", "producer run --config campaign.yaml --update"),
        ],
        "enqueue" => &[
            ("Hand over a repository, and return", "producer enqueue OWNER/NAME --target 50"),
            ("Follow a campaign to its end", "producer enqueue --config campaign.yaml --wait"),
        ],
        "plan" => &[
            ("A local clone", "producer plan ./my-clone"),
            ("Rank a list of repositories", "producer plan repos.txt --target-per-repo 2"),
            ("A campaign file, as JSON lines", "producer plan --config campaign.yaml --json"),
        ],
        "status" => &[
            ("The newest campaign", "producer status"),
            ("All that a destination holds", "producer status out"),
            ("A named one, as JSON", "producer status my-run --json"),
        ],
        "explain" => &[
            ("In the newest campaign", "producer explain 123"),
            ("By its task's name", "producer explain OWNER__NAME-123"),
            ("In one of several repositories", "producer explain OWNER/NAME#123 --run-id my-run"),
        ],
        "report" => &[
            ("The newest campaign's destination, into report.html", "producer report"),
            ("A named one, into a file of your choice", "producer report my-run --out my-run.html"),
            ("A small page, with no diffs or logs", "producer report --max-details-mb 0"),
        ],
        "pause" => &[
            ("By name", "producer pause my-run"),
            ("By its file", "producer pause --config campaign.yaml"),
        ],
        "resume" => &[
            ("After a pause", "producer resume my-run"),
            ("After its budget ran out", "producer resume my-run --budget-usd 25"),
        ],
        "cancel" => &[("By name", "producer cancel my-run")],
        "retry" => &[("Once the cause is mended", "producer retry my-run")],
        "list" => &[
            ("The fleet's, and those in .slipway", "producer list"),
            ("Those in another folder", "producer list --campaign-dir state"),
        ],
        "remove" => &[("By name", "producer remove my-run")],
        "export" => &[
            ("Harbor tasks, into a folder", "producer export my-run --out tasks"),
            ("As swe-bench.jsonl", "producer export my-run --format swe-bench"),
        ],
        "doctor" => &[
            ("All that a campaign needs", "producer doctor --config campaign.yaml"),
            ("A tiny job in Docker", "producer doctor --sandbox docker"),
        ],
        "verify" => &[
            ("A whole export", "producer verify out"),
            ("One task, in Docker", "producer verify out/tasks/OWNER__NAME-123 --sandbox docker"),
        ],
        "audit" => &[
            ("A whole export, with the evidence in out/audits", "producer audit out"),
            ("Two checks alone", "producer audit out --checks leaks,shortcuts"),
            ("Record how agents fared", "producer audit out --checks none --harbor-results jobs"),
        ],
        "grade" => &[
            ("A diff of your own", "producer grade out/tasks/OWNER__NAME-123 --patch fix.diff"),
            (
                "What you saved in `producer shell`",
                "producer grade OWNER__NAME-123 --workspace mine",
            ),
            (
                "A model's patches for a whole export",
                "producer grade out --predictions preds.jsonl",
            ),
        ],
        "shell" => &[
            (
                "Try a task, and keep your edits",
                "producer shell out/tasks/OWNER__NAME-123 --save mine",
            ),
            ("Run one command", "producer shell OWNER__NAME-123 --workspace mine -- ls tests"),
        ],
        "serve" => &[
            ("The tasks to train on, on this machine", "producer serve dataset --split train"),
            ("To others too, with SLIPWAY_SERVE_TOKEN set", "producer serve dataset --addr :8321"),
        ],
        "solve" => &[
            (
                "Four attempts at each task, for $10 at most",
                "producer solve dataset --model openai/NAME",
            ),
            (
                "One attempt, by a model of your own",
                "producer solve out --model openai/NAME --endpoint URL --attempts 1",
            ),
        ],
        "dataset" => &[
            ("What an export holds", "producer dataset stats out"),
            (
                "Merge two, and split by repository",
                "producer dataset build out more --out dataset --split train=0.9,test=0.1",
            ),
            (
                "Bugs that no benchmark has",
                "producer dataset build out --out bugs --where kind=bug --exclude ids.txt",
            ),
            ("Verify your edits, and accept them", "producer dataset check out --edited"),
            ("Keep a task out for good", "producer dataset reject OWNER__NAME-123 --why unfair"),
            ("To the Hub, in private", "producer dataset push dataset --repo OWNER/NAME"),
            ("From a download, the same export", "producer dataset unpack download --out dataset"),
        ],
        "images" => &[(
            "A copy whose tasks name their images by digest",
            "producer images push dataset --registry registry.example.com/team --out pinned",
        )],
        "cache" => &[
            ("What is stored", "producer cache"),
            ("Leave five gigabytes", "producer cache prune --max-gb 5"),
        ],
        "completions" => &[
            (
                "bash",
                "producer completions bash > ~/.local/share/bash-completion/completions/producer",
            ),
            ("zsh, with ~/.zfunc in its fpath", "producer completions zsh > ~/.zfunc/_producer"),
            ("fish", "producer completions fish > ~/.config/fish/completions/producer.fish"),
        ],
        _ => &[],
    }
}

fn section<'a>(examples: impl IntoIterator<Item = &'a Example>, program: &str) -> String {
    let shown =
        |(what, line): &Example| format!("\n  # {what}\n  {}", line.replace("producer", program));
    format!("Examples:{}", String::from_iter(examples.into_iter().map(shown)))
}

pub fn add_to(producer: Command) -> Command {
    let statuses = producer.get_after_help().map(ToString::to_string).unwrap_or_default();
    let program = &producer.get_name().to_owned();
    producer.after_help(format!("{}\n\n{statuses}", section(FIRST_STEPS, program))).mut_subcommands(
        |command| {
            let examples = of(command.get_name());
            command.after_help(section(examples, program)).mut_subcommands(|inner| {
                let is_own =
                    |(_, line): &&Example| line.split(' ').nth(2) == Some(inner.get_name());
                let own = section(examples.iter().filter(is_own), program);
                inner.after_help(own)
            })
        },
    )
}

#[cfg(test)]
mod tests {
    use clap::error::ErrorKind;

    use crate::cli::command;

    /// The words of each example that `--help` prints, up to any redirection.
    fn examples(arguments: &[&str]) -> Vec<Vec<String>> {
        let help = command("producer").term_width(100).try_get_matches_from(arguments).unwrap_err();
        let help = help.to_string();
        let lines = help.split_once("Examples:\n").unwrap_or_default().1.lines();
        let typed = lines.take_while(|line| !line.is_empty()).filter(|line| !line.contains("# "));
        let words = |line: &str| {
            line.split_whitespace().take_while(|word| *word != ">").map(String::from).collect()
        };
        typed.map(words).collect()
    }

    #[test]
    fn every_command_has_examples_of_itself_that_parse() {
        let producer = command("producer");
        let names = producer.get_subcommands().map(|command| Some(command.get_name()));
        for name in names.chain([None]) {
            let examples =
                examples(&Vec::from_iter(["producer"].into_iter().chain(name).chain(["--help"])));
            assert!(!examples.is_empty(), "{name:?} has no example");
            for words in examples {
                assert!(words[0] == "producer" && name.is_none_or(|name| words[1] == name));
                if let Err(error) = command("producer").try_get_matches_from(&words) {
                    assert_eq!(error.kind(), ErrorKind::DisplayHelp, "{words:?}: {error}");
                }
            }
        }
    }
}
