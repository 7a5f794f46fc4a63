//! Starting agents, and the keeper that each then lives in.

pub mod attach;
pub mod clearing;
mod command;
mod enrol;
pub mod keeper;
pub mod layout;
mod pane;
pub mod ready;
pub mod restart;
mod resume;
mod spawn;
mod staff;
pub mod start;
mod terminal;
pub mod typing;
pub mod worktree;

pub use command::{HostProgram, check_model};
pub use resume::resume;
pub use spawn::spawn;
pub use staff::staff;
