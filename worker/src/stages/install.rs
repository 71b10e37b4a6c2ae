//! Installs a project for a look at its tests. Most pull requests give no task, so no image is built.

use std::time::Duration;

use slipway_recipes::outage::shows_a_full_disk;
use slipway_recipes::plan::{PRISTINE, Step, WORKSPACE};
use slipway_recipes::toolchain::Environment;
use slipway_recipes::tree::FileTree;
use slipway_shared::support::fault::{Fault, Result};

use crate::sandbox::{Build, Exec, Exit, Ran, Rented, Sandbox, User};
use crate::work::{Attempt, Work};

const INSTALL_TIMEOUT: Duration = Duration::from_secs(1800);
const INSTALLING: &str = "installing the project";

/// A sandbox in which `source` is installed, for commands that take at most `busy_for`. A skip
/// means that it does not install.
pub async fn sandbox_with(
    work: &mut Work<'_>,
    environment: &Environment,
    source: &FileTree,
    busy_for: Duration,
) -> Attempt<Rented> {
    let provider = work.provider().await?;
    // An imitated image costs no more than the install, and verification can use it again.
    if provider.builds_dockerfiles() && !environment.installs_online() {
        let layer = provider.ensure_image(&environment.layer()).await?;
        let layer = work.built("installing the dependencies", layer)?;
        let sandbox = work.start(&*layer, INSTALL_TIMEOUT + busy_for).await?;
        let ran = match install(&*sandbox, environment, source).await {
            Ok(ran) if ran.succeeded() => return Ok(sandbox),
            failed => sandbox.until(async { failed }).await?,
        };
        if shows_a_full_disk(&ran.log()) {
            return Err(Fault::Transient("an install filled the sandbox's disk".into()).into());
        }
        // Otherwise it met a limit that is meant for the tests, and that a build does not have.
        if let Exit::Code(_) = ran.exit {
            work.built(INSTALLING, Build::Failed(ran.log()))?;
        }
    }
    let plan = environment.project(source).then([Step::KeepPristine]);
    let image = work.built(INSTALLING, provider.ensure_image(&plan).await?)?;
    Ok(work.start(&*image, busy_for).await?)
}

async fn install(
    sandbox: &dyn Sandbox,
    environment: &Environment,
    source: &FileTree,
) -> Result<Ran> {
    sandbox.put(WORKSPACE, source).await?;
    let script = format!(r#"/bin/sh -c "$0" && cp -a {WORKSPACE} {PRISTINE}"#);
    sandbox
        .exec(Exec::new(
            User::Trusted,
            &["sh", "-c", &script, &environment.install],
            INSTALL_TIMEOUT,
        ))
        .await
}
