//! What the arguments of several commands have in common.

use std::num::NonZeroUsize;

use clap::Args;

#[derive(Args)]
pub struct Concurrency {
    /// Sandboxes at once [default: the number of cores]
    #[arg(long, short = 'j', value_name = "N")]
    concurrency: Option<NonZeroUsize>,
}

impl Concurrency {
    pub fn get(&self) -> usize {
        self.concurrency.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}

pub fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|amount| (0.0..1e9).contains(amount))
        .ok_or("expected an amount such as 2.50")
}
