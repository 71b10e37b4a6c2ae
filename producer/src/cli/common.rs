//! What the arguments of several commands have in common.

use std::num::NonZeroUsize;

use clap::Args;
use slipway_shared::data::SandboxKind;

#[derive(Args)]
pub struct Concurrency {
    /// Sandboxes at once [default: the number of cores]
    #[arg(long, short = 'j', value_name = "N")]
    concurrency: Option<NonZeroUsize>,
}

impl Concurrency {
    pub fn get(&self) -> usize {
        slipway_worker::queue::service::concurrency(self.concurrency)
    }
}

pub fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|amount| (0.0..1e9).contains(amount))
        .ok_or("expected an amount such as 2.50")
}

#[derive(Args)]
pub struct Sandboxes {
    /// Where to run the tests [default: SLIPWAY_SANDBOX, else local]
    #[arg(long)]
    pub sandbox: Option<SandboxKind>,
    #[command(flatten)]
    pub concurrency: Concurrency,
}

#[derive(Args)]
pub struct Keeping {
    /// Leave a task that fails in its export, and do not set it aside
    #[arg(long)]
    pub keep: bool,
}
