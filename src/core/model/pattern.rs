//! What a run has taught, for later ones to find.

use serde::{Deserialize, Serialize};

use crate::{PatternId, Project, Timestamp};

text_enum! {
    PatternOutcome { Success, Failure }
}

text_enum! {
    PatternStanding { Unverified, Verified, Revoked }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    pub id: PatternId,
    pub project: Project,
    pub author: String,
    pub outcome: PatternOutcome,
    /// What was tried.
    pub description: String,
    pub lesson: String,
    pub created_at: Timestamp,
    pub superseded_by: Option<PatternId>,
    pub standing: PatternStanding,
    pub attestations: Vec<Attestation>,
}

impl Pattern {
    /// Whether queries return it.
    pub(crate) fn is_current(&self) -> bool {
        self.superseded_by.is_none() && self.standing != PatternStanding::Revoked
    }
}

/// Someone's word that a pattern holds, or no longer does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attestation {
    pub standing: PatternStanding,
    pub author: String,
    /// The evidence, or the reason.
    pub grounds: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewPattern {
    pub project: Project,
    pub author: String,
    pub outcome: PatternOutcome,
    pub description: String,
    pub lesson: String,
    pub supersedes: Vec<PatternId>,
}
