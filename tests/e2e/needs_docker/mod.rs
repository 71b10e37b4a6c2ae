//! Tests that need a Docker engine. `make test` leaves out every module of this name.

mod harbor;
mod images;
mod refusals;
mod released;
mod remote;
