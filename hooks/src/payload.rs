use std::collections::HashMap;
use std::path::PathBuf;

use courier_core::model::{Failure, Remark};
use courier_core::{MessageId, wake};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

/// A hook's input. A field is parsed only when it is asked for, so a huge tool output costs
/// little, and an odd value in one field spoils no other.
pub struct Payload<'a>(HashMap<String, &'a RawValue>);

impl<'a> Payload<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map(Self)
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get::<String>(name).filter(|text| !text.is_empty())
    }

    pub fn is_set(&self, flag: &str) -> bool {
        self.get(flag) == Some(true)
    }

    pub fn transcript(&self) -> Option<PathBuf> {
        self.text("transcript_path").map(PathBuf::from)
    }

    /// The failure that this field names.
    pub fn failure(&self, field: &str) -> Remark {
        Remark::Failed(Failure::named(self.text(field).as_deref().unwrap_or("unknown")))
    }

    /// Only some hosts say.
    pub fn is_from_subagent(&self) -> bool {
        self.text("agent_id").is_some()
    }

    /// The message that the prompt names, if it is a wake.
    pub fn wake(&self) -> Option<MessageId> {
        wake::named_by(&self.prompt()?)
    }

    /// A prompt is a string or a list of parts.
    pub fn prompt(&self) -> Option<String> {
        let prompt: Value = self.get("prompt")?;
        prompt.as_str().or_else(|| prompt[0]["text"].as_str()).map(str::to_owned)
    }
}
