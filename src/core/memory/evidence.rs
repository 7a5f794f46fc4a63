//! An operator's evidence for giving up a record whose POST may have gone out.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{EventId, Frozen, Memory, OPERATION, check_text, check_time};
use crate::{Error, Result};

const SCHEMA_VERSION: u32 = 1;
const REASON_BYTES: usize = 4_096;
const NAME_BYTES: usize = 256;

/// That the service had no receipt for a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Observation {
    pub status: String,
    pub principal: String,
    pub token_scopes: Vec<String>,
    pub observed_at: String,
    pub namespace: String,
    pub operation_id: String,
    pub request_digest: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "resolution_kind", rename_all = "snake_case", deny_unknown_fields)]
enum Grounds {
    OperatorAbandon {
        delivery_state: String,
        reason: String,
    },
    ProvenNonMutatingRejection {
        content_bytes: usize,
        limit_bytes: usize,
        source_ordering_evidence: String,
        version_coverage: Vec<String>,
        boundary_evidence: Boundary,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Boundary {
    rejected_content_bytes: usize,
    limit_content_bytes: usize,
    exact_limit_tested: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    schema_version: u32,
    event_id: EventId,
    namespace: String,
    operation_id: String,
    expected_request_digest: String,
    receipt_observation: Observation,
    /// It takes every other key, and refuses those that it does not know.
    #[serde(flatten)]
    grounds: Grounds,
}

impl Evidence {
    pub fn parse(mut value: Value) -> Result<Self> {
        require(value["schema_version"] == SCHEMA_VERSION, "`schema_version` must be 1")?;
        value.get_mut("receipt_observation").into_iter().for_each(convert_self_attested);
        super::parse(&value, "evidence")
    }

    /// From what the worker saw when it parked the record.
    pub fn to_abandon(memory: &Memory, reason: String) -> Result<Self> {
        let seen = memory.receipt_observation.clone().ok_or_else(|| {
            Error::refused(format!(
                "{} is {}, not parked, so there is nothing to give up.",
                memory.event_id, memory.state
            ))
        })?;
        Ok(Self {
            schema_version: SCHEMA_VERSION,
            event_id: memory.event_id.clone(),
            namespace: seen.namespace.clone(),
            operation_id: seen.operation_id.clone(),
            expected_request_digest: seen.request_digest.clone(),
            receipt_observation: seen,
            grounds: Grounds::OperatorAbandon { delivery_state: "unknown".into(), reason },
        })
    }

    pub fn check(&self, event_id: &EventId, request: &Frozen) -> Result<()> {
        let seen = &self.receipt_observation;
        let subject = [request.namespace.as_str(), OPERATION, &request.digest];
        require(self.event_id == *event_id, "it is about another event")?;
        require(request.is_intact(), "the stored request no longer has its digest")?;
        require(
            [&self.namespace, &self.operation_id, &self.expected_request_digest] == subject,
            "its namespace, operation or digest is not the record's",
        )?;
        require(
            [&seen.namespace, &seen.operation_id, &seen.request_digest] == subject,
            "its observation is of another request",
        )?;
        require(seen.status == "absent", "its observation's `status` must be `absent`")?;
        check_text(&seen.principal, "principal", NAME_BYTES)?;
        check_list(&seen.token_scopes, "token_scopes")?;
        check_time(&seen.observed_at, "observed_at")?;
        self.grounds.check(request.content()?.len())
    }
}

impl Grounds {
    fn check(&self, stored_bytes: usize) -> Result<()> {
        match self {
            Self::OperatorAbandon { delivery_state, reason } => {
                require(delivery_state == "unknown", "`delivery_state` must be `unknown`")?;
                check_text(reason, "reason", REASON_BYTES)
            }
            Self::ProvenNonMutatingRejection {
                content_bytes,
                limit_bytes,
                source_ordering_evidence,
                version_coverage,
                boundary_evidence: boundary,
            } => {
                require(
                    *content_bytes == stored_bytes,
                    "`content_bytes` is not the record's size",
                )?;
                require(
                    (1..*content_bytes).contains(limit_bytes),
                    "`content_bytes` is not above `limit_bytes`",
                )?;
                require(
                    (boundary.rejected_content_bytes, boundary.limit_content_bytes)
                        == (*content_bytes, *limit_bytes),
                    "`boundary_evidence` has other sizes",
                )?;
                check_list(version_coverage, "version_coverage")?;
                check_text(source_ordering_evidence, "source_ordering_evidence", REASON_BYTES)
            }
        }
    }
}

/// Musubi's own look-up tool reports who looked in another form. Any other is left to be refused.
fn convert_self_attested(seen: &mut Value) {
    let is_convertible = seen["attestation"] == "self_attested"
        && seen["issuer"].is_string()
        && seen["subject"] == seen["presence"];
    let Some(fields) = seen.as_object_mut().filter(|_| is_convertible) else { return };
    for (theirs, ours) in [("subject", "principal"), ("effective_scopes", "token_scopes")] {
        let value = fields.remove(theirs);
        fields.insert(ours.into(), json!(value));
    }
    fields.retain(|name, _| !["attestation", "issuer", "presence"].contains(&name.as_str()));
}

fn check_list(items: &[String], name: &str) -> Result<()> {
    let is_distinct = items.iter().enumerate().all(|(index, item)| !items[..index].contains(item));
    require(
        !items.is_empty() && is_distinct,
        &format!("`{name}` must list something, and nothing twice"),
    )?;
    items.iter().try_for_each(|item| check_text(item, name, NAME_BYTES))
}

fn require(holds: bool, fault: &str) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::refused(format!(
            "the evidence was refused: {fault}. `courier memory inspect --json` shows the record."
        )))
    }
}
