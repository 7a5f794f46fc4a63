//! The verbs, each written once for every door.

pub mod finish;
pub mod hook;
pub mod send;
pub mod spawn;
pub mod wait;
