//! What runs a Go module's tests.

pub mod go_test;
