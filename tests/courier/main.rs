//! Tests of the real binary. Hosts are fixtures here; tests/hosts/ has the real ones.

#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod cli;
mod client_program;
mod compact;
mod delegation;
mod dispatch;
mod doctor;
mod field_faults;
mod fuzz;
mod hook_shells;
mod hooks;
mod host_hooks;
mod host_install;
mod identity;
mod import;
mod install;
mod launch;
mod layers;
mod mcp;
mod mcp_revisions;
mod memory;
mod more_hosts;
mod names;
mod runs;
mod saved_files;
mod scripts;
mod search;
mod search_model;
mod setup;
mod stored;
mod surface;
mod uninstall;
#[cfg(unix)]
mod unix;
mod upgrade;
mod upkeep;
mod verbs;
#[cfg(windows)]
mod windows;
mod worker;
mod workspace;

#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;
