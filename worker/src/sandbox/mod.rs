//! Sandboxes. A project's code, its build included, runs nowhere else.

pub(crate) mod blame;
mod daytona;
mod docker;
mod local;
mod modal;
pub mod reaper;
mod registry;
mod remote;
mod seam;
mod tenant;

use std::sync::Arc;

use slipway_recipes::runtime;
use slipway_shared::data::{SandboxKind, Settings};
use slipway_shared::support::fault::Result;

pub(crate) use docker::IMAGE_MARKS;
pub use docker::images::DockerImages;
pub(crate) use local::{LAYERS, OBJECTS};
pub use registry::Access;
use remote::Remote;
pub use remote::finish_deleting;
#[cfg(test)]
pub(crate) use seam::StartOptions;
pub use seam::{Build, Exec, Exit, Image, Provider, Ran, Sandbox, User};
pub use tenant::{Rented, Tenant};

pub fn connect(kind: SandboxKind, settings: &Settings) -> Result<Arc<dyn Provider>> {
    Ok(match kind {
        SandboxKind::Local => Arc::new(local::Local::new(settings)?),
        SandboxKind::Docker => Arc::new(Remote::on(docker::Docker::new(settings))),
        SandboxKind::Modal => Arc::new(Remote::on(modal::Modal::new(settings)?)),
        SandboxKind::Daytona => Arc::new(Remote::on(daytona::Daytona::new(settings)?)),
    })
}

/// The image for a campaign that names none. This needs no credentials.
pub fn default_base_image(kind: SandboxKind, settings: &Settings) -> Result<String> {
    match kind {
        SandboxKind::Local => local::host_image(settings),
        _ => Ok(runtime::image_of(runtime::DEFAULT_VERSION)),
    }
}
