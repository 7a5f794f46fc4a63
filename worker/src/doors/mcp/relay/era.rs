//! MCP's two eras. Up to 2025-11-25 a client opens with `initialize`; from 2026-07-28 each request stands alone.

use serde_json::{Value, json};

use super::screen::Method;
use crate::doors::mcp::info;

pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Era {
    Handshake,
    Stateless,
}

impl Era {
    pub fn of(params: &Value) -> Self {
        if params["_meta"][VERSION] == info::STATELESS { Self::Stateless } else { Self::Handshake }
    }

    /// Tells the worker in which form to answer. Courier uses no capability of its client.
    pub fn mark(self, mut params: Value) -> Value {
        if self == Self::Stateless {
            params["_meta"][VERSION] = info::STATELESS.into();
            params["_meta"][CAPABILITIES] = json!({});
        }
        params
    }

    /// Gives a result of the relay's own what the worker's would have had.
    pub fn complete(self, method: Method, mut result: Value) -> Value {
        if self == Self::Stateless {
            result["resultType"] = "complete".into();
            if method == Method::ListTools {
                result["ttlMs"] = 0.into();
                result["cacheScope"] = "private".into();
            }
        }
        result
    }
}

/// Who is told when the tools change. The relay keeps this, so that it outlasts a worker.
#[derive(Default)]
pub struct Audience {
    /// Whether the host has used the stateless era, in which only subscribers are told.
    pub must_subscribe: bool,
    subscriptions: Vec<Value>,
}

impl Audience {
    /// Returns the acknowledgement. A subscription's request gets no other answer.
    pub fn subscribe(&mut self, id: Value, wants_tools: bool) -> Value {
        let granted = if wants_tools { json!({"toolsListChanged": true}) } else { json!({}) };
        let mut acknowledgement = notice("notifications/subscriptions/acknowledged", &id);
        acknowledgement["params"]["notifications"] = granted;
        self.subscriptions.extend(wants_tools.then_some(id));
        acknowledgement
    }

    pub fn unsubscribe(&mut self, id: &Value) {
        self.subscriptions.retain(|other| other != id);
    }

    pub fn notices(&self) -> Vec<Value> {
        let unasked =
            (!self.must_subscribe).then(|| json!({"jsonrpc": "2.0", "method": TOOLS_CHANGED}));
        self.subscriptions.iter().map(|id| notice(TOOLS_CHANGED, id)).chain(unasked).collect()
    }
}

fn notice(method: &str, subscription: &Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": {"_meta": {SUBSCRIPTION: subscription}}})
}
