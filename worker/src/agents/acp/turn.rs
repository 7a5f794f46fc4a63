//! What the agent has said and done since the prompt.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{
    ContentBlock, RequestPermissionRequest, SessionUpdate, ToolCall, ToolCallId, ToolCallStatus,
    ToolCallUpdate, ToolKind, Usage as AcpUsage,
};
use courier_core::model::{Usage, describe_request};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::agents::desk::quote;

pub struct Turn {
    /// When it is cancelled or, if it has been, when the agent counts as hung.
    pub until: Instant,
    pub is_cancelled: bool,
    /// What the model has said since its last tool call.
    message: String,
    calls: HashMap<ToolCallId, ToolCall>,
}

impl Turn {
    pub fn new(until: Instant) -> Self {
        Self { until, is_cancelled: false, message: String::new(), calls: HashMap::new() }
    }

    /// Returns the hook's payload, if the update tells that a tool call has ended.
    pub fn follow(&mut self, update: SessionUpdate) -> Option<Value> {
        let call = match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                if let ContentBlock::Text(content) = chunk.content {
                    self.message += &content.text;
                }
                return None;
            }
            SessionUpdate::ToolCall(call) => {
                self.take_message();
                quote(&format!("calls {}", call.title));
                self.calls.entry(call.tool_call_id.clone()).insert_entry(call).into_mut()
            }
            SessionUpdate::ToolCallUpdate(update) => self.update_call(update),
            _ => return None,
        };
        match (&call.status, &call.kind, call.locations.first()) {
            (ToolCallStatus::Completed, ToolKind::Edit, Some(file)) => {
                Some(json!({"tool_name": "edit", "tool_input": {"path": file.path}}))
            }
            (ToolCallStatus::Completed | ToolCallStatus::Failed, ..) => Some(json!({})),
            _ => None,
        }
    }

    /// Shows what the model has said, and starts on its next message.
    pub fn take_message(&mut self) -> String {
        quote(&self.message);
        std::mem::take(&mut self.message)
    }

    /// All that an approval would grant. A request may leave out what the agent has already told of the call.
    pub fn describe(&mut self, request: &RequestPermissionRequest) -> String {
        let call = self.update_call(request.tool_call.clone());
        let mut details = call
            .raw_input
            .clone()
            .filter(Value::is_object)
            .unwrap_or_else(|| json!({"input": call.raw_input}));
        if !call.content.is_empty() {
            details["shows"] = json!(call.content);
        }
        describe_request(&call.title, &details)
    }

    fn update_call(
        &mut self,
        ToolCallUpdate { tool_call_id, fields, .. }: ToolCallUpdate,
    ) -> &mut ToolCall {
        let call = self
            .calls
            .entry(tool_call_id.clone())
            .or_insert_with(|| ToolCall::new(tool_call_id, "A tool"));
        call.update(fields);
        call
    }
}

/// Agents differ in whether the input includes what was cached, but all count it in the total.
pub fn usage_of(reported: &AcpUsage) -> Usage {
    let output_tokens = reported.output_tokens.saturating_add(reported.thought_tokens.unwrap_or(0));
    Usage {
        input_tokens: reported
            .total_tokens
            .saturating_sub(output_tokens)
            .max(reported.input_tokens),
        cached_tokens: reported.cached_read_tokens.unwrap_or(0),
        output_tokens,
        cost_usd: None,
    }
}
