//! Vouching for a call of one of Courier's tools, on hosts whose MCP calls name no session.

use courier_core::protocol::{CallReport, call_digest};
use courier_core::wake::{ACKNOWLEDGE_TOOL, RECEIVE_TOOL};
use courier_core::{Error, Harness, Result};

use crate::payload::Payload;

/// Matches Courier's tools where a host names them `mcp__SERVER__TOOL`.
pub const QUALIFIED_TOOLS: &str = "^mcp__.+__(courier|bridge)_";

const TOOLS_THAT_TAKE_MAIL: [&str; 4] =
    [RECEIVE_TOOL, ACKNOWLEDGE_TOOL, "bridge_inbox", "bridge_ack"];

pub fn is_our_tool(tool: &str) -> bool {
    tool.starts_with("courier_") || tool.starts_with("bridge_")
}

/// The tool in the payload's `mcp__SERVER__TOOL`, if it is Courier's.
pub fn qualified_tool(payload: &Payload) -> Option<String> {
    let name = payload.text("tool_name")?;
    let (_, tool) = name.strip_prefix("mcp__")?.rsplit_once("__")?;
    is_our_tool(tool).then(|| tool.to_owned())
}

/// For a host that gives a call no id: its hook's process stands for one.
pub fn made_up_id(payload: &Payload) -> String {
    format!("{}-{}", payload.text("timestamp").unwrap_or_default(), std::process::id())
}

/// The report of a call that is about to be made, or its refusal.
pub fn vouch(
    harness: Harness,
    tool: &str,
    call_id: String,
    payload: &Payload,
) -> Result<CallReport> {
    if payload.is_from_subagent() && TOOLS_THAT_TAKE_MAIL.contains(&tool) {
        return Err(Error::session_mismatch(
            "a subagent has no mail. Leave it to the session that started you.",
        ));
    }
    let arguments = harness.strip_added_arguments(payload.get("tool_input").unwrap_or_default());
    let own = payload.text("session_id").unwrap_or_default();
    match arguments["caller_session_id"].as_str() {
        Some(claimed) if claimed != own => Err(Error::session_mismatch(format!(
            "this session is {own}. Use that id, or leave caller_session_id out."
        ))),
        _ => Ok(CallReport::Begins { call_id, digest: call_digest(tool, &arguments) }),
    }
}
