//! `producer status`: a campaign's counts, while it runs or afterwards.

use slipway_shared::settings::Settings;

use crate::cli::Selector;
use crate::exit::Exit;
use crate::store;
use crate::ui::Style;
use crate::ui::summary::Summary;

pub async fn run(selector: Selector, settings: Settings, style: Style) -> anyhow::Result<Exit> {
    let found = store::find(selector.into_flags(), settings, store::IfSeveral::TakeNewest).await?;
    Summary::read(&found.context, &*found.campaign().await?).await?.print(style, None);
    Ok(Exit::Success)
}
