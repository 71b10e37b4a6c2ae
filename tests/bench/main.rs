//! The benchmarks behind `make bench`. Each figure is a ratio within one run; docs/internals/performance.md
//! says what each compares.

mod bare;
mod compiled;
mod dataset;
mod figure;
mod history;
mod idle;
mod list;
mod peer;
mod providers;
mod queue;
mod rollouts;
mod scale;
mod soak;
mod start;
#[allow(dead_code, reason = "the end-to-end tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;
mod tasks;

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    role: Option<Role>,
    /// A clone of a Python project, for `tasks`, `docker` and `peer`
    #[arg(long)]
    clone: Option<PathBuf>,
    /// A clone of a Rust crate, for `compiled`
    #[arg(long)]
    rust_clone: Option<PathBuf>,
    #[arg(long, value_delimiter = ',')]
    only: Vec<Benchmark>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Role {
    #[command(hide = true)]
    IdleWorker(idle::Worker),
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Benchmark {
    Tasks,
    Heavy,
    Quick,
    Compiled,
    Start,
    Docker,
    Peer,
    Providers,
    Plan,
    List,
    Queue,
    Workers,
    Scale,
    Dataset,
    Rollouts,
    Soak,
}

fn main() {
    let cli = Cli::parse();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    if let Some(Role::IdleWorker(worker)) = cli.role {
        runtime.block_on(worker.run());
    }
    let chosen = if cli.only.is_empty() { Benchmark::value_variants() } else { &cli.only };
    let given = |path: Option<PathBuf>, users: &[Benchmark], advice: &str| {
        let path = path.unwrap_or_default();
        if users.iter().any(|one| chosen.contains(one)) && !path.is_dir() {
            eprintln!("{advice}");
            std::process::exit(2);
        }
        path
    };
    let clone = given(
        cli.clone,
        &[Benchmark::Tasks, Benchmark::Docker, Benchmark::Peer],
        "`tasks`, `docker` and `peer` need a clone of a Python project: make bench CLONE=PATH",
    );
    let rust_clone = given(
        cli.rust_clone,
        &[Benchmark::Compiled],
        "`compiled` needs a clone of a Rust crate: make bench CRATE=PATH",
    );
    figure::print_heading();
    for benchmark in chosen {
        match benchmark {
            Benchmark::Tasks => runtime.block_on(tasks::run(&clone)),
            Benchmark::Heavy => runtime.block_on(tasks::heavy()),
            Benchmark::Quick => runtime.block_on(tasks::quick()),
            Benchmark::Compiled => runtime.block_on(compiled::run(&rust_clone)),
            Benchmark::Start => runtime.block_on(start::run()),
            Benchmark::Docker if chosen.contains(&Benchmark::Peer) => {}
            Benchmark::Docker => peer::run(&clone, false),
            Benchmark::Peer => peer::run(&clone, true),
            Benchmark::Providers => providers::run(),
            Benchmark::Plan => history::run(),
            Benchmark::List => list::run(),
            Benchmark::Queue => runtime.block_on(queue::messages()),
            Benchmark::Workers => runtime.block_on(queue::workers()),
            Benchmark::Scale => scale::run(),
            Benchmark::Dataset => dataset::run(),
            Benchmark::Rollouts => runtime.block_on(rollouts::run()),
            Benchmark::Soak => soak::run(),
        }
    }
    std::process::exit(i32::from(figure::has_missed()));
}
