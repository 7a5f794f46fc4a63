//! The turn envelope, and the policy for capturing one.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{EventId, MemoryState, Owner, Zone, check_text, check_time, secrets};
use crate::{Error, Result, Timestamp, digest};

pub const TEXT_BYTES: usize = 65_536;
const METADATA_ENTRIES: usize = 16;
const METADATA_KEY_CHARS: usize = 48;
const METADATA_VALUE_BYTES: usize = 1_024;
const BANNED_KEYS: [&str; 6] =
    ["system_prompt", "developer_prompt", "reasoning", "tool_output", "token", "secret"];

text_enum! {
    /// `Courier` is ours: it stands for tasks, and for hosts that the contract has no name for.
    Source in "kebab-case" { Codex, ClaudeCode, Openclaw, Hermes, Grok, Opencode, Courier }
}
text_enum! { Plane in "kebab-case" { Episodic, Semantic, Procedural, Affective } }
text_enum! { Context in "kebab-case" { Primary, Subagent, Automation, Unknown } }
text_enum! { InputKind in "kebab-case" { Voice, Trigger } }
text_enum! { TriggerClass in "kebab-case" { TaskNotification, PeerMessage, Scheduled, SlashCommand } }

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Turn {
    pub event_id: EventId,
    actor: String,
    presence: String,
    plane: Plane,
    context: Context,
    pub source: Source,
    zone: Zone,
    user_text: String,
    assistant_text: String,
    captured_at: String,
    metadata: Map<String, Value>,
    #[serde(default = "voice")]
    input_kind: InputKind,
    trigger_class: Option<TriggerClass>,
    trigger_record_id: Option<EventId>,
    trigger_text: Option<String>,
}

fn voice() -> InputKind {
    InputKind::Voice
}

impl Turn {
    pub fn parse(value: &Value) -> Result<Self> {
        let turn: Self = super::parse(value, "envelope")?;
        turn.check().map(|()| turn)
    }

    /// A person's prompt and its answer.
    pub fn spoken(
        owner: &Owner,
        source: Source,
        event_id: EventId,
        [user_text, assistant_text]: [String; 2],
    ) -> Self {
        Self {
            event_id,
            actor: owner.actor().to_owned(),
            presence: owner.presence().to_owned(),
            plane: Plane::Episodic,
            context: Context::Primary,
            source,
            zone: owner.zone,
            user_text,
            assistant_text,
            captured_at: Timestamp::now().to_string(),
            metadata: Map::new(),
            input_kind: InputKind::Voice,
            trigger_class: None,
            trigger_record_id: None,
            trigger_text: None,
        }
    }

    /// What was taken for the prompt came from another agent.
    pub fn from_a_peer(self) -> Self {
        let (trigger_class, trigger_record_id) =
            (Some(TriggerClass::PeerMessage), Some(self.event_id.clone()));
        Self {
            input_kind: InputKind::Trigger,
            trigger_class,
            trigger_record_id,
            trigger_text: Some(self.user_text),
            user_text: String::new(),
            ..self
        }
    }

    pub fn remembered(owner: &Owner, source: Source, event_id: EventId, text: String) -> Self {
        let mut turn = Self::spoken(
            owner,
            source,
            event_id,
            ["A memory that the agent chose to keep.".into(), text],
        );
        turn.metadata.insert("explicit_remember".into(), json!(true));
        turn
    }

    pub fn owner(&self) -> Result<Owner> {
        Owner::new(&self.actor, &self.presence, self.zone)
    }

    pub fn check(&self) -> Result<()> {
        self.owner()?;
        for (text, name) in [self.input()?, (&self.assistant_text, "assistant_text")] {
            check_text(text, name, TEXT_BYTES)?;
            secrets::check(text, name)?;
        }
        check_time(&self.captured_at, "captured_at")?;
        if self.metadata.len() > METADATA_ENTRIES {
            return Err(Error::invalid(format!(
                "`metadata` has more than {METADATA_ENTRIES} entries. Leave some out."
            )));
        }
        self.metadata.iter().try_for_each(|(key, value)| check_entry(key, value))
    }

    /// The text that began the turn, and its field.
    fn input(&self) -> Result<(&str, &'static str)> {
        match (self.input_kind, &self.trigger_class, &self.trigger_record_id, &self.trigger_text) {
            (InputKind::Voice, None, None, None) => Ok((&self.user_text, "user_text")),
            (InputKind::Trigger, Some(_), Some(_), Some(text)) if self.user_text.is_empty() => {
                Ok((text, "trigger_text"))
            }
            (InputKind::Voice, ..) => Err(Error::invalid(
                "a voice turn takes no `trigger_*` field. Leave them out, or set `input_kind`.",
            )),
            (InputKind::Trigger, ..) => Err(Error::invalid(
                "a trigger turn needs all three `trigger_*` fields, and an empty `user_text`.",
            )),
        }
    }

    /// The state that it is stored in, and why. Only a session's own turns are kept.
    pub fn decision(&self) -> (MemoryState, String) {
        match self.context {
            Context::Primary => (MemoryState::Shadow, "phase0-shadow-only".into()),
            context => (MemoryState::Refused, format!("context:{context}")),
        }
    }

    /// As it is stored.
    pub fn record(&self) -> Value {
        let (mut record, is_redacted) = (json!(self), self.decision().0 == MemoryState::Refused);
        let is_dropped = |name: &str| {
            let is_of_triggers = name == "input_kind" || name.starts_with("trigger_");
            (is_of_triggers && self.input_kind == InputKind::Voice)
                || (is_redacted && (name.ends_with("_text") || name == "metadata"))
        };
        if let Some(fields) = record.as_object_mut() {
            fields.retain(|name, _| !is_dropped(name));
            fields.extend(is_redacted.then(|| ("content_redacted".to_owned(), json!(true))));
        }
        record
    }

    pub(super) fn transcript(&self) -> String {
        let answer = &self.assistant_text;
        match self.trigger_class.zip(self.trigger_text.as_ref()) {
            Some((class, text)) => format!("Trigger ({class}): {text}\n\nAssistant: {answer}"),
            None => format!("User: {}\n\nAssistant: {answer}", self.user_text),
        }
    }

    pub(super) fn idempotency_key(&self) -> String {
        digest(format!("v1\0{}\0{}\0{}\0{}", self.source, self.actor, self.zone, self.event_id))
    }
}

fn check_entry(key: &str, value: &Value) -> Result<()> {
    secrets::check(key, "metadata")?;
    let problem = match value {
        _ if key.chars().count() > METADATA_KEY_CHARS => {
            format!("a key of over {METADATA_KEY_CHARS} characters")
        }
        _ if BANNED_KEYS.contains(&key.to_lowercase().as_str()) => {
            format!("the banned key `{key}`")
        }
        Value::Array(_) | Value::Object(_) => "a list or an object for a value".into(),
        Value::String(text) if text.len() > METADATA_VALUE_BYTES => {
            format!("a value of over {METADATA_VALUE_BYTES} bytes")
        }
        Value::String(text) => return secrets::check(text, "metadata"),
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("`metadata` has {problem}. Leave that entry out.")))
}
