//! Musubi's HTTP protocol. It blocks. No text of an error's reply is kept, since one can echo the token.

use std::io::ErrorKind;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use courier_core::memory::{CONTENT_TYPE, Failure, Frozen, OPERATION, Observation, Service};
use courier_core::{Error, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use ureq::http::Response;
use ureq::{Agent, Body, RequestBuilder};

use crate::runtime::web;

const PATIENCE: Duration = Duration::from_secs(5);
const REPLY_BYTES: u64 = 16 * 1024 * 1024;
const OBJECT_ID_CHARS: usize = 512;
/// A dot is escaped too, so that an id cannot be `..`.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub struct Musubi {
    service: Service,
    agent: Agent,
}

pub enum Receipt {
    Found(String),
    Absent,
    Unsettled,
    Conflict,
    Malformed,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// No byte of the request left.
    Unreachable,
    NoAnswer,
    Status(u16),
    TooLarge,
    Garbled,
}

impl Fault {
    pub fn failure(self) -> Failure {
        let (cause, http_status) = match self {
            Self::Unreachable => ("Musubi cannot be reached".into(), None),
            Self::NoAnswer => ("the connection to Musubi failed or timed out".into(), None),
            Self::Status(status @ (401 | 403)) => (
                format!(
                    "Musubi answered HTTP {status}; the token may have expired, or lack this namespace"
                ),
                Some(status),
            ),
            Self::Status(status) => (format!("Musubi answered HTTP {status}"), Some(status)),
            Self::TooLarge => {
                ("Musubi refused the content as too large, and stored nothing".into(), Some(422))
            }
            Self::Garbled => ("Musubi's reply is not what its protocol says".into(), None),
        };
        Failure { cause, http_status }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::other(format!(
            "memory is unavailable: {}. That does not mean that there is none.",
            fault.failure().cause
        ))
    }
}

impl Musubi {
    pub fn new(service: Service) -> Self {
        Self::with_patience(service, PATIENCE)
    }

    pub fn with_patience(service: Service, patience: Duration) -> Self {
        Self { service, agent: web::agent(patience) }
    }

    pub fn receipt(&self, request: &Frozen) -> Result<Receipt, Fault> {
        let question = json!({
            "namespace": request.namespace, "method": "POST", "operation_id": OPERATION,
            "idempotency_key": request.idempotency_key, "request_digest": request.digest,
        });
        let reply = self.post("/idempotency/receipts/lookup", &question)?;
        let is_ours = reply["namespace"] == request.namespace && reply["operation_id"] == OPERATION;
        let succeeded =
            reply["response_status"].as_u64().is_some_and(|status| (200..300).contains(&status))
                && reply["response_sha256"].is_string();
        Ok(match reply["status"].as_str() {
            Some("found") if is_ours && succeeded => {
                object_id(&reply).map_or(Receipt::Malformed, Receipt::Found)
            }
            Some("absent") => Receipt::Absent,
            Some("in_flight" | "unknown") => Receipt::Unsettled,
            Some("conflict") => Receipt::Conflict,
            _ => Receipt::Malformed,
        })
    }

    pub fn capture(&self, request: &Frozen) -> Result<String, Fault> {
        let post =
            self.authorised(self.agent.post(self.url("/episodic"))).content_type(CONTENT_TYPE);
        let post = post
            .header("Idempotency-Key", &request.idempotency_key)
            .header("Idempotency-Receipt", "durable");
        object_id(&read(post.send(&request.body))?).ok_or(Fault::Garbled)
    }

    pub fn object(&self, namespace: &str, id: &str) -> Result<Value, Fault> {
        let url = self.url(&format!("/episodic/{}", utf8_percent_encode(id, ESCAPED)));
        read(self.authorised(self.agent.get(url)).query("namespace", namespace).call())
    }

    /// The newest, or those that match. A row that names another namespace is dropped.
    pub fn retrieve(
        &self,
        namespace: &str,
        query: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Value>, Fault> {
        let question = match query {
            None => json!({"namespace": namespace, "mode": "recent", "limit": limit}),
            Some(query) => {
                json!({
                    "namespace": namespace,
                    "query_text": query,
                    "mode": "fast",
                    "limit": limit,
                    "state_filter": ["provisional", "matured", "promoted"],
                })
            }
        };
        let reply = self.post("/retrieve", &question)?;
        let rows = ["results", "items", "memories", "data"]
            .into_iter()
            .find_map(|name| reply[name].as_array())
            .ok_or(Fault::Garbled)?;
        Ok(rows
            .iter()
            .filter(|row| row["namespace"].as_str().is_none_or(|named| named == namespace))
            .take(limit)
            .cloned()
            .collect())
    }

    pub fn status(&self) -> Result<Value, Fault> {
        read(self.authorised(self.agent.get(self.url("/ops/status"))).call())
    }

    /// Who looked is read from the token's own claims, which nothing here verifies.
    pub fn observed_absence(&self, request: &Frozen) -> Observation {
        let claims = self
            .service
            .token
            .0
            .split('.')
            .nth(1)
            .and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
        let claims: Value =
            claims.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        let listed = serde_json::from_value::<Vec<String>>(claims["scope"].clone())
            .map(|scopes| scopes.join(" "));
        let scopes =
            listed.unwrap_or_else(|_| claims["scope"].as_str().unwrap_or("unknown").to_owned());
        Observation {
            status: "absent".into(),
            principal: claims["sub"].as_str().unwrap_or("unknown").to_owned(),
            token_scopes: scopes.split_whitespace().map(str::to_owned).collect(),
            observed_at: Timestamp::now().to_string(),
            namespace: request.namespace.clone(),
            operation_id: OPERATION.into(),
            request_digest: request.digest.clone(),
        }
    }

    fn post(&self, path: &str, question: &Value) -> Result<Value, Fault> {
        read(
            self.authorised(self.agent.post(self.url(path)))
                .content_type(CONTENT_TYPE)
                .send(question.to_string()),
        )
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.service.base)
    }

    fn authorised<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        request
            .header("Authorization", format!("Bearer {}", self.service.token.0))
            .header("Accept", CONTENT_TYPE)
    }
}

fn object_id(reply: &Value) -> Option<String> {
    reply["object_id"]
        .as_str()
        .filter(|id| (1..=OBJECT_ID_CHARS).contains(&id.chars().count()))
        .map(str::to_owned)
}

fn read(response: Result<Response<Body>, ureq::Error>) -> Result<Value, Fault> {
    let mut response = response.map_err(|cause| match cause {
        ureq::Error::ConnectionFailed | ureq::Error::HostNotFound => Fault::Unreachable,
        ureq::Error::Io(cause) if cause.kind() == ErrorKind::ConnectionRefused => {
            Fault::Unreachable
        }
        _ => Fault::NoAnswer,
    })?;
    let body = response
        .body_mut()
        .with_config()
        .limit(REPLY_BYTES)
        .read_to_vec()
        .map_err(|_| Fault::NoAnswer);
    let reply = body.and_then(|body| {
        serde_json::from_slice::<Value>(&body).ok().filter(Value::is_object).ok_or(Fault::Garbled)
    });
    match response.status().as_u16() {
        200..300 => reply,
        422 if reply.is_ok_and(|reply| reply["error"]["code"] == "CONTENT_TOO_LARGE") => {
            Err(Fault::TooLarge)
        }
        status => Err(Fault::Status(status)),
    }
}
