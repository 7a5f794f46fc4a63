//! `courier launch`: desktop apps with their debugging ports, and a worker that comes back when it dies.

pub mod apps;
pub mod supervisor;
