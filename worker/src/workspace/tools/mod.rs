//! The workspace's tools. Each is a struct of its arguments, whose doc comments are what models read.

mod delegate;
mod files;
mod rules;
mod search;
mod servers;
mod shell;

use courier_core::Result;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use delegate::Codex;
pub use files::{ApplyPatch, Copies, ListDir, ReadFile, ViewImage, WriteFile, copy_attachments};
pub use rules::{GetContext, GetSkill};
pub use search::WebSearch;
pub use servers::McpServers;
pub use shell::Shell;

use super::Scope;

pub trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    /// Whether it may wait on another program, and so must not delay later calls.
    const IS_SLOW: bool = false;
    /// Whether running it twice does no more than running it once.
    const IS_REPEATABLE: bool = true;
    /// Whether its client may have other tools afterwards.
    const CHANGES_TOOL_LIST: bool = false;

    /// Returns an MCP result.
    fn run(self, scope: &Scope) -> impl Future<Output = Result<Value>> + Send;
}

fn texts(texts: impl IntoIterator<Item = String>) -> Value {
    let content: Vec<_> =
        texts.into_iter().map(|text| json!({"type": "text", "text": text})).collect();
    json!({"content": content, "isError": false})
}

fn data(value: Value) -> Value {
    texts([value.to_string()])
}
