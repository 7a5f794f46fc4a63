//! The relay's first look at a host's frame, so that the worker sees only requests it can answer.

use courier_core::frame::Frame;
use serde_json::{Value, json};

use crate::doors::mcp::failure;

const INVALID_REQUEST: i64 = -32600;
const METHOD_NOT_FOUND: i64 = -32601;

pub enum Screened {
    Forward { id: Value, method: Method, params: Value },
    Cancel(Value),
    Answer(Value),
    Ignore,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Initialize,
    ListTools,
    CallTool,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Initialize => "initialize",
            Self::ListTools => "tools/list",
            Self::CallTool => "tools/call",
        }
    }
}

pub fn success(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

fn error(id: &Value, code: i64, message: &str) -> Screened {
    Screened::Answer(
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}),
    )
}

pub fn screen(frame: Frame) -> Screened {
    let Frame::Line(line) = frame else {
        return error(
            &Value::Null,
            INVALID_REQUEST,
            "the request is over the limit of 4 MiB; send large text as an attachment",
        );
    };
    // PowerShell starts what it pipes with a byte-order mark.
    let request = match serde_json::from_slice(line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&line))
    {
        Ok(request @ Value::Object(_)) => request,
        Ok(_) => {
            return error(
                &Value::Null,
                INVALID_REQUEST,
                "a request must be one JSON object on one line",
            );
        }
        Err(cause) => {
            return error(
                &Value::Null,
                INVALID_REQUEST,
                &format!("the line is not JSON in UTF-8: {cause}"),
            );
        }
    };
    let params = &request["params"];
    let forward = |id: &Value, method, params| Screened::Forward { id: id.clone(), method, params };
    match (request.get("id"), request["method"].as_str()) {
        (None, Some("notifications/cancelled")) => Screened::Cancel(params["requestId"].clone()),
        (None, _) => Screened::Ignore,
        (Some(id), None) => error(id, INVALID_REQUEST, "a request needs a `method`, as a string"),
        (Some(id), Some("ping")) => Screened::Answer(success(id, json!({}))),
        (Some(id), Some("initialize")) => forward(id, Method::Initialize, handshake(params)),
        (Some(id), Some("tools/list")) => forward(id, Method::ListTools, json!({})),
        (Some(id), Some("tools/call")) => match tool_call(params) {
            Ok(params) => forward(id, Method::CallTool, params),
            Err(refusal) => Screened::Answer(success(id, failure(refusal))),
        },
        // `server/discover` too: every host falls back to `initialize` on this answer.
        (Some(id), Some(_)) => {
            error(id, METHOD_NOT_FOUND, "no such method: this server offers tools only")
        }
    }
}

/// Courier uses no capability of its client, so only the version matters.
fn handshake(params: &Value) -> Value {
    let version = params["protocolVersion"].as_str().unwrap_or("2024-11-05");
    json!({
        "protocolVersion": version,
        "capabilities": {},
        "clientInfo": {"name": "courier-relay", "version": env!("CARGO_PKG_VERSION")},
    })
}

fn tool_call(params: &Value) -> Result<Value, &'static str> {
    let name = params["name"].as_str().ok_or("the call needs the tool's `name`, as a string.")?;
    let arguments = params
        .get("arguments")
        .map_or(Some(json!({})), |given| given.is_object().then(|| given.clone()));
    let mut meta = params["_meta"].as_object().cloned().unwrap_or_default();
    meta.retain(|key, _| !key.starts_with("io.modelcontextprotocol/"));
    Ok(json!({
        "name": name,
        "arguments": arguments.ok_or("`arguments` must be a JSON object.")?,
        "_meta": meta,
    }))
}
