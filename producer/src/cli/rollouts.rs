//! The arguments of the commands that let agents work on tasks.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use slipway_worker::rollouts::Limits;

use super::common::{Sandboxes, amount};

const WARM_TASKS: u16 = 64;
const WAIT_SEC: u32 = 30;
const IDLE_SEC: u32 = 600;
const LIFETIME_SEC: u32 = 7200;
const DISK_MB: u32 = 10_240;

#[derive(Args)]
pub struct Offered {
    /// A dataset, an export, a folder of tasks or one task
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// Only the tasks of this split
    #[arg(long, value_name = "NAME")]
    pub split: Option<String>,
    #[command(flatten)]
    pub on: Sandboxes,
}

impl Offered {
    fn limits(&self, rollouts: u16) -> Limits {
        Limits {
            rollouts: rollouts.into(),
            gradings: self.on.concurrency.get(),
            warm_tasks: WARM_TASKS.into(),
            wait: seconds(WAIT_SEC),
            idle: seconds(IDLE_SEC),
            lifetime: seconds(LIFETIME_SEC),
            disk_mb: DISK_MB.into(),
        }
    }
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

#[derive(Args)]
#[command(mut_arg("concurrency", |flag| flag.help("Gradings at once [default: the number of cores]")))]
pub struct ServeArguments {
    #[command(flatten)]
    pub tasks: Offered,
    /// Where to listen. Any address but a loopback one needs SLIPWAY_SERVE_TOKEN
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8321")]
    pub addr: String,
    /// Rollouts at once
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = value_parser!(u16).range(1..))]
    max_rollouts: u16,
    /// How long a request waits for a place, before it is told to ask again
    #[arg(long, value_name = "SECONDS", default_value_t = WAIT_SEC)]
    wait_sec: u32,
    /// End a rollout that nobody has used for so long
    #[arg(long, value_name = "SECONDS", default_value_t = IDLE_SEC, value_parser = value_parser!(u32).range(1..))]
    idle_sec: u32,
    /// End a rollout that has been open for so long
    #[arg(long, value_name = "SECONDS", default_value_t = LIFETIME_SEC, value_parser = value_parser!(u32).range(1..=80_000))]
    lifetime_sec: u32,
    /// On `local`, end a rollout that writes more than this
    #[arg(long, value_name = "MB", default_value_t = DISK_MB, value_parser = value_parser!(u32).range(1..))]
    max_disk_mb: u32,
    /// How many tasks are kept ready
    #[arg(long, value_name = "N", default_value_t = WARM_TASKS, value_parser = value_parser!(u16).range(1..))]
    warm_tasks: u16,
    /// How long the gradings that have begun may go on, once it is told to stop
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    pub grace_sec: u64,
}

impl ServeArguments {
    pub fn limits(&self) -> Limits {
        Limits {
            warm_tasks: self.warm_tasks.into(),
            wait: seconds(self.wait_sec),
            idle: seconds(self.idle_sec),
            lifetime: seconds(self.lifetime_sec),
            disk_mb: self.max_disk_mb.into(),
            ..self.tasks.limits(self.max_rollouts)
        }
    }
}

#[derive(Args)]
#[command(mut_arg("concurrency", |flag| flag.help("Gradings at once [default: the number of cores]")))]
pub struct SolveArguments {
    #[command(flatten)]
    pub tasks: Offered,
    /// The model. Its key comes from the provider's usual variable
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: String,
    /// A server of your own for it
    #[arg(long, value_name = "URL")]
    pub endpoint: Option<String>,
    /// How many attempts by this model each task should have. Earlier ones count
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(1..=1000))]
    pub attempts: u32,
    /// Make no further call once this run has cost so much
    #[arg(long, value_name = "DOLLARS", default_value_t = 10.0, value_parser = amount)]
    pub budget_usd: f64,
    /// The price of a million tokens in [default: as Harbor knows it, or else a high guess]
    #[arg(long, value_name = "DOLLARS", value_parser = amount, requires = "output_usd_per_mtok")]
    pub input_usd_per_mtok: Option<f64>,
    /// The price of a million tokens out
    #[arg(long, value_name = "DOLLARS", value_parser = amount, requires = "input_usd_per_mtok")]
    pub output_usd_per_mtok: Option<f64>,
    /// The most turns of one attempt
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
    pub max_turns: u32,
    /// Attempts at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u16).range(1..))]
    pub max_rollouts: u16,
    /// Where the traces go
    #[arg(long, value_name = "DIR", default_value = "solves")]
    pub out: PathBuf,
}

impl SolveArguments {
    pub fn limits(&self) -> Limits {
        self.tasks.limits(self.max_rollouts)
    }
}
