//! `producer dataset`: looking after exports, with no campaign needed.

mod build;
mod check;
mod push;
mod reject;
mod stats;
mod unpack;

use slipway_shared::data::Settings;

use crate::cli::Dataset;
use crate::exit::Exit;
use crate::ui::Style;

pub async fn run(command: Dataset, settings: Settings, style: Style) -> anyhow::Result<Exit> {
    match command {
        Dataset::Stats(choice) => stats::run(choice, style).await,
        Dataset::Build(arguments) => build::run(arguments, style).await,
        Dataset::Check(arguments) => check::run(arguments, settings, style).await,
        Dataset::Reject(arguments) => reject::run(arguments, settings, style).await,
        Dataset::Push(arguments) => push::run(arguments, settings, style).await,
        Dataset::Unpack(arguments) => unpack::run(arguments, style).await,
    }
}
