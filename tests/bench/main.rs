//! The benchmarks behind `make bench`. Each figure is a ratio within one run; docs/performance.md
//! says what each compares.

mod dataset;
mod figure;
mod history;
mod idle;
mod peer;
mod providers;
mod queue;
mod scale;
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
    /// A clone of a Python project, for `tasks` and `peer`
    #[arg(long)]
    clone: Option<PathBuf>,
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
    Peer,
    Providers,
    Plan,
    Queue,
    Workers,
    Scale,
    Dataset,
}

fn main() {
    let cli = Cli::parse();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    if let Some(Role::IdleWorker(worker)) = cli.role {
        runtime.block_on(worker.run());
    }
    let chosen = if cli.only.is_empty() { Benchmark::value_variants() } else { &cli.only };
    let needs_clone = chosen.contains(&Benchmark::Tasks) || chosen.contains(&Benchmark::Peer);
    let clone = cli.clone.unwrap_or_default();
    if needs_clone && !clone.is_dir() {
        eprintln!("`tasks` and `peer` need a clone of a Python project: make bench CLONE=PATH");
        std::process::exit(2);
    }
    figure::print_heading();
    for benchmark in chosen {
        match benchmark {
            Benchmark::Tasks => runtime.block_on(tasks::run(&clone)),
            Benchmark::Peer => peer::run(&clone),
            Benchmark::Providers => providers::run(),
            Benchmark::Plan => history::run(),
            Benchmark::Queue => runtime.block_on(queue::messages()),
            Benchmark::Workers => runtime.block_on(queue::workers()),
            Benchmark::Scale => scale::run(),
            Benchmark::Dataset => dataset::run(),
        }
    }
    std::process::exit(i32::from(figure::has_missed()));
}
