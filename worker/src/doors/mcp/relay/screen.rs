//! The relay's first look at a host's frame, so that the worker sees only requests it can answer.

use courier_core::frame::Frame;
use serde_json::{Value, json};

use super::era::{Era, VERSION};
use crate::doors::mcp::{failure, info};

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const METHOD_NOT_FOUND: i64 = -32601;
const UNSUPPORTED_VERSION: i64 = -32022;

pub enum Screened {
    Forward { id: Value, method: Method, params: Value },
    Subscribe { id: Value, wants_tools: bool },
    Cancel(Value),
    Answer(Value),
    Ignore,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Initialize,
    Discover,
    ListTools,
    CallTool,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Initialize => "initialize",
            Self::Discover => "server/discover",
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
                PARSE_ERROR,
                &format!("the line is not JSON in UTF-8: {cause}"),
            );
        }
    };
    let params = &request["params"];
    match (request.get("id"), request["method"].as_str()) {
        (None, Some("notifications/cancelled")) => Screened::Cancel(params["requestId"].clone()),
        (None, _) => Screened::Ignore,
        (Some(id), None) => error(id, INVALID_REQUEST, "a request needs a `method`, as a string"),
        (Some(id), Some("initialize")) => Screened::Forward {
            id: id.clone(),
            method: Method::Initialize,
            params: handshake(params),
        },
        (Some(id), Some(method)) => match params["_meta"][VERSION].as_str() {
            Some(version) if !info::versions().contains(&version) => unsupported(id, version),
            _ => screen_request(id, method, params),
        },
    }
}

fn screen_request(id: &Value, method: &str, params: &Value) -> Screened {
    let era = Era::of(params);
    let forward =
        |method, params| Screened::Forward { id: id.clone(), method, params: era.mark(params) };
    match (method, era) {
        ("ping", Era::Handshake) => Screened::Answer(success(id, json!({}))),
        ("server/discover", Era::Stateless) => forward(Method::Discover, json!({})),
        ("subscriptions/listen", Era::Stateless) => Screened::Subscribe {
            id: id.clone(),
            wants_tools: params["notifications"]["toolsListChanged"] == true,
        },
        ("tools/list", _) => forward(Method::ListTools, json!({})),
        ("tools/call", _) => match tool_call(params) {
            Ok(params) => forward(Method::CallTool, params),
            Err(refusal) => {
                Screened::Answer(success(id, era.complete(Method::CallTool, failure(refusal))))
            }
        },
        _ => error(id, METHOD_NOT_FOUND, "no such method: this server offers tools only"),
    }
}

fn unsupported(id: &Value, requested: &str) -> Screened {
    let error = json!({
        "code": UNSUPPORTED_VERSION,
        "message": "this server does not speak that revision of MCP",
        "data": {"requested": requested, "supported": info::versions()},
    });
    Screened::Answer(json!({"jsonrpc": "2.0", "id": id, "error": error}))
}

/// Courier uses no capability of its client, so only the version matters.
fn handshake(params: &Value) -> Value {
    let version = params["protocolVersion"].as_str().unwrap_or(info::WITH_HANDSHAKE[0]);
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
        .filter(|given| !given.is_null())
        .map_or(Some(json!({})), |given| given.is_object().then(|| given.clone()));
    let mut meta = params["_meta"].as_object().cloned().unwrap_or_default();
    meta.retain(|key, _| !key.starts_with("io.modelcontextprotocol/"));
    Ok(json!({
        "name": name,
        "arguments": arguments.ok_or("`arguments` must be a JSON object.")?,
        "_meta": meta,
    }))
}
