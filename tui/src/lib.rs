//! The operator console.
//!
//! [`state::App`] is all that is on screen. `update` turns an event into a new state and a list of
//! effects, and `draw` turns a state into a frame; neither does any I/O. `runtime` carries out the
//! effects, on threads that read the mailbox read-only and send every change to the worker.

mod action;
mod agents;
mod describe;
mod dialog;
mod draw;
mod feeds;
mod hold;
mod intent;
mod keys;
mod layout;
mod load;
mod outing;
mod pane;
mod plans;
mod prose;
mod runtime;
mod snapshot;
mod sought;
mod state;
mod terminal;
mod theme;
mod update;
mod verb;
mod words;
mod workspace;

pub use runtime::run;
pub use terminal::{Signals, has_terminal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Operator,
    ReadOnly,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub access: Access,
    /// Marks a mailbox that is not the user's own.
    pub banner: Option<&'static str>,
}

#[cfg(test)]
mod tests;
