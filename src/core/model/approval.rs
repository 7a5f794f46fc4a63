//! A host's permission dialog, as the operator sees and answers it from outside.

use serde_json::Value;

text_enum! {
    Verdict { Approve, Deny }
}

/// What is learned of a permission dialog other than by a hook.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DialogNews {
    /// One has opened, perhaps in the place of another.
    Opened,
    /// The operator has answered it through Courier.
    Answered(Verdict),
    Closed,
}

/// Spells out a request for permission: what it is for, then a line for each of its fields.
///
/// Every field is shown, known to Courier or not, since any of them may widen what is granted. The
/// further lines of a value are set in, so that they cannot pose as fields.
pub fn describe_request(subject: &str, details: &Value) -> String {
    let field = |name: &str, value: &Value| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!("{name}: {value}").replace('\n', "\n    ")
    };
    let lines: Vec<_> = match details {
        Value::Null => Vec::new(),
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, value)| !value.is_null());
            set.map(|(name, value)| field(name, value)).collect()
        }
        other => vec![field("input", other)],
    };
    [subject.replace('\n', " ")].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}
