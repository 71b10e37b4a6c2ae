//! Tests that need a Docker engine. `make test` leaves out every module of this name.

mod daytona;
mod harbor;
mod images;
mod refusals;
mod registry;
mod released;
mod remote;
mod trainers;
