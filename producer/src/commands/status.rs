//! `producer status`: the counts of a campaign or a destination, while it runs or afterwards.

use slipway_shared::data::Settings;

use crate::cli::StatusArguments;
use crate::exit::Exit;
use crate::store::Finder;
use crate::subject::Subject;
use crate::ui::Style;
use crate::ui::summary::Summary;

pub async fn run(
    arguments: StatusArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let subject = Subject::find(&Finder::new(arguments.campaign.into_flags(), settings)?).await?;
    Summary::of(&subject, arguments.repos).await?.print(style, None);
    Ok(Exit::Success)
}
