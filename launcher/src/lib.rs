//! `courier launch`: desktop apps with their debugging ports, and a worker that comes back when it dies.
//! Also the agents that Courier starts.

pub mod agents;
pub mod apps;
pub mod hub_server;
pub mod supervisor;
