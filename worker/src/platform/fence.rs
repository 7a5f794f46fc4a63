//! What a confined command may reach.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Fence {
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub network: bool,
}
