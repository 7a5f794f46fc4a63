//! `mcp_servers`: the user's other MCP servers, which the workspace proxies.

use courier_core::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Tool, data};
use crate::workspace::Scope;

/// List the user's other MCP servers, or enable or disable one. Their tools are named SERVER__TOOL.
#[derive(Deserialize, JsonSchema)]
pub struct McpServers {
    /// list if absent
    action: Option<Action>,
    /// The server to enable or disable
    name: Option<String>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    List,
    Enable,
    Disable,
}

impl Tool for McpServers {
    const IS_SLOW: bool = true;
    const CHANGES_TOOL_LIST: bool = true;

    async fn run(self, scope: &Scope) -> Result<Value> {
        let proxy = &scope.workspaces.proxy;
        if let Some(action) = self.action.filter(|action| *action != Action::List) {
            let name =
                self.name.ok_or_else(|| Error::invalid("the argument `name` is required."))?;
            proxy.switch(scope, &name, action == Action::Enable)?;
        }
        let tools = proxy.tools(scope).await;
        let names: Vec<_> = tools.iter().map(|tool| &tool["name"]).collect();
        let (servers, problems) = proxy.status(&scope.workspaces);
        Ok(data(json!({
            "servers": servers,
            "tools": names,
            "problems": problems,
            "file": scope.own_files().servers().to_string_lossy(),
        })))
    }
}
