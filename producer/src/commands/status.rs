//! `producer status`: a campaign's counts, while it runs or afterwards.

use slipway_shared::settings::Settings;

use crate::cli::Selector;
use crate::ui::Style;
use crate::ui::summary::Summary;
use crate::{Exit, store};

pub async fn run(selector: Selector, settings: Settings, style: Style) -> anyhow::Result<Exit> {
    let opened = store::open(selector.into_flags(), settings).await?;
    Summary::read(&opened.context, &opened.campaign).await?.print(style, None);
    Ok(Exit::Success)
}
