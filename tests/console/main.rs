//! The console and the demo, driven through a pseudo-terminal.

// A failed set-up should simply panic.
#![allow(clippy::unwrap_used)]

mod actions;
#[cfg(unix)]
mod agents;
mod demo;
#[cfg(unix)]
mod gates;
mod looking;
mod panic;
mod picture;
mod plans;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
mod waiting;
mod workspace;
