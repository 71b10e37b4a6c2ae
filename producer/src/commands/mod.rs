pub mod explain;
pub mod plan;
pub mod run;
pub mod status;
pub mod verify;

use tokio::signal::unix::{SignalKind, signal};

/// Listens from now on, and completes at the first Ctrl-C or SIGTERM.
fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
