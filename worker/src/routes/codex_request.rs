//! A request of Codex's app-server for a permission: what it would grant, and the reply that answers it.

use courier_core::model::{Verdict, describe_request};
use serde_json::{Value, json};

const FILE_CHANGE: &str = "item/fileChange/requestApproval";
/// These say where a request belongs, repeat its command, or offer wider answers than Courier ever gives.
const GRANT_NOTHING: &[&str] = &[
    "threadId",
    "turnId",
    "itemId",
    "startedAtMs",
    "commandActions",
    "availableDecisions",
    "proposedExecpolicyAmendment",
    "proposedNetworkPolicyAmendments",
];

#[derive(Clone, Debug, PartialEq)]
pub struct CodexRequest {
    pub id: Value,
    kind: Kind,
    pub asks: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Action,
    McpTool,
}

impl CodexRequest {
    /// A request to change files names only the turn's item that has the changes.
    pub fn needs_its_item(message: &Value) -> bool {
        message["method"] == FILE_CHANGE
    }

    /// `None` for a request that a yes or a no does not answer, or whose changes are not among the turn's `items`.
    pub fn read(message: &Value, items: &[Value]) -> Option<Self> {
        let params = &message["params"];
        let mut details = params.as_object()?.clone();
        details.retain(|name, _| !GRANT_NOTHING.contains(&name.as_str()));
        let (kind, subject) = match message["method"].as_str()? {
            "item/commandExecution/requestApproval" => (Kind::Action, "Run a command"),
            "mcpServer/elicitation/request" => (Kind::McpTool, "Use an MCP tool"),
            FILE_CHANGE => {
                let item = items.iter().find(|item| item["id"] == params["itemId"])?;
                for change in item["changes"].as_array()? {
                    let name = format!("{} {}", change["kind"], change["path"]);
                    details.insert(name, change["diff"].clone());
                }
                (Kind::Action, "Change files")
            }
            _ => return None,
        };
        Some(Self {
            id: message.get("id")?.clone(),
            kind,
            asks: describe_request(subject, &details.into()),
        })
    }

    /// An approval holds for this one request.
    pub fn reply(&self, verdict: Verdict) -> Value {
        let word = if verdict == Verdict::Approve { "accept" } else { "decline" };
        let result = match self.kind {
            Kind::Action => json!({"decision": word}),
            Kind::McpTool => json!({"action": word, "content": {}}),
        };
        json!({"id": self.id, "result": result})
    }
}
