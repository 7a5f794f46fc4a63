//! The ways into the worker. A door parses a request, identifies its caller, calls a verb of `ops`
//! and renders the reply.

pub mod mcp;
pub mod requests;
pub mod socket;
