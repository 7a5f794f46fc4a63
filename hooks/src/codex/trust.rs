//! Whether Codex has been told to trust Courier's hooks. It skips them in silence until then.

use std::path::Path;

use courier_core::{digest, platform};
use serde_json::{Value, json};
use toml_edit::DocumentMut;

use super::{EVENTS, is_our_handler, read};
use crate::finding::{Finding, HOOK_TRUST};

pub fn examine(home: &Path, config: &DocumentMut) -> Finding {
    let untrusted = untrusted_events(home, config).join(", ");
    let remedy = "Start `codex` and accept Courier's hooks at \"Hooks need review\". Until then a Codex session can send \
                  and wait, and is known to Courier only after its first tool call.";
    match untrusted.as_str() {
        "" => {
            Finding { name: HOOK_TRUST, detail: "Courier's hooks are trusted".into(), remedy: None }
        }
        _ => Finding {
            name: HOOK_TRUST,
            detail: format!("untrusted or disabled: {untrusted}"),
            remedy: Some(remedy.into()),
        },
    }
}

/// Codex keys a hook's trust by its position in the file, and stores a hash of its definition.
fn untrusted_events(home: &Path, config: &DocumentMut) -> Vec<&'static str> {
    let hooks: Value = serde_json::from_str(&read(home, "hooks.json")).unwrap_or_default();
    let is_trusted = |event: &str| -> Option<bool> {
        let (group, index, handler) =
            hooks["hooks"][event].as_array()?.iter().enumerate().find_map(|(group, entry)| {
                let handlers = entry["hooks"].as_array()?;
                handlers
                    .iter()
                    .position(is_our_handler)
                    .map(|index| (group, index, &handlers[index]))
            })?;
        let event = snake_case(event);
        let key =
            |home: &Path| format!("{}:{event}:{group}:{index}", home.join("hooks.json").display());
        let states = config.get("hooks")?.get("state")?;
        let state =
            states.get(key(home)).or_else(|| states.get(key(&platform::canonical(home))))?;
        let enabled = state.get("enabled").and_then(|enabled| enabled.as_bool()) != Some(false);
        Some(enabled && state.get("trusted_hash")?.as_str()? == trust_hash(&event, handler))
    };
    EVENTS.iter().map(|(event, _)| *event).filter(|event| is_trusted(event) != Some(true)).collect()
}

fn trust_hash(event: &str, handler: &Value) -> String {
    let handler = json!({
        "async": false,
        "command": handler["command"],
        "timeout": handler["timeout"],
        "type": "command",
    });
    format!("sha256:{}", digest(json!({"event_name": event, "hooks": [handler]}).to_string()))
}

fn snake_case(event: &str) -> String {
    let words = event.chars().enumerate().flat_map(|(index, letter)| {
        (index > 0 && letter.is_uppercase()).then_some('_').into_iter().chain([letter])
    });
    words.collect::<String>().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_trust_hash_is_the_one_that_codex_reports() {
        let handler = json!({"type": "command", "command": "/mnt/spy.py hook", "timeout": 5});
        let from_codex = "sha256:aac98ece83aa0c325ab96695cebad40855acf416c272eb49f624fc261db315e5";
        assert_eq!(trust_hash(&snake_case("SessionStart"), &handler), from_codex);
    }
}
