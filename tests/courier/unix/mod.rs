//! What needs Unix sockets, signals, modes or a shell.

mod codex_route;
mod files;
mod other_process;
mod socket;
