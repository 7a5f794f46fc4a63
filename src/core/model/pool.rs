//! What a task keeps of its way through a pool.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Party, Report};
use crate::Timestamp;
use crate::git::Branch;

/// An assignment whose task has gone back to its pool.
#[derive(Clone, Debug, PartialEq)]
pub struct Loss {
    pub number: u32,
    pub party: Party,
    pub at: Timestamp,
    /// Where its party worked. `None` if it was never given the task.
    pub folder: Option<String>,
    /// What its party returned afterwards, which changed nothing.
    pub late_report: Option<Report>,
}

/// What was done to a member's folder before it was given a task. The mailbox stores this as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preparations {
    pub workplace: Option<Workplace>,
    /// What the member must know of its folder before it begins.
    pub remark: Option<String>,
}

/// The branch that Courier has made for a task, in a worktree of its own making.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workplace {
    pub folder: PathBuf,
    pub branch: Branch,
}
