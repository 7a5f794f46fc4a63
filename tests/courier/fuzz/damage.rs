//! Valid input, damaged a little: random bytes alone would never get past the first brace.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

/// What parsers and their callers tend to trip on.
#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "\"", "'", "\\", "{", "}", "[", "]", ",", "=", ".", "#", "%", "$", "${", "~", "\r", "\n", "\0", "\u{feff}", "é", "🦀",
    "\\ud800", "-1", "1e999", "nan", "inf", "18446744073709551616", "null", "true", "'''", "[[", "../",
];

fn odd_value() -> impl Strategy<Value = Value> {
    #[rustfmt::skip]
    let edges = vec![
        json!(null), json!(true), json!(0), json!(-1), json!(0.5), json!(1e18), json!(1e308), json!(-1e308), json!(u32::MAX),
        json!(i64::MAX), json!(u64::MAX), json!(""), json!("msg_"), json!("%"), json!("é".repeat(7_000)), json!([]), json!({}),
    ];
    let leaf = prop_oneof![4 => select(edges), 1 => any::<String>().prop_map(Value::from), 1 => "[a-z]{1,8}".prop_map(Value::from)];
    leaf.prop_recursive(2, 6, 3, |inner| prop::collection::vec(inner, 0..3).prop_map(Value::from))
}

/// The JSON pointer of everything in the value.
fn places(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, child)| (name.clone(), child)).collect(),
        Value::Array(items) => (0..).map(|index: u32| index.to_string()).zip(items).collect(),
        _ => Vec::new(),
    };
    let below =
        children.into_iter().flat_map(|(name, child)| places(child, &format!("{at}/{name}")));
    below.chain([at.to_owned()]).collect()
}

/// One of the samples, with up to two of its values replaced.
pub fn json(samples: Vec<Value>) -> impl Strategy<Value = Value> {
    let changes = prop::collection::vec((any::<Index>(), odd_value()), 0..3);
    (select(samples), changes).prop_map(|(mut sample, changes)| {
        for (place, value) in changes {
            let places = places(&sample, "");
            *sample.pointer_mut(place.get::<String>(&places)).unwrap() = value;
        }
        sample
    })
}

/// The text as it is, or with a few runs of bytes replaced.
pub fn bytes(text: impl Strategy<Value = String>) -> impl Strategy<Value = Vec<u8>> {
    let token = select(TOKENS).prop_map(|token| token.as_bytes().to_vec());
    let filler = prop_oneof![4 => token, 2 => prop::collection::vec(any::<u8>(), 0..4), 1 => Just(vec![b'['; 5_000])];
    let splices = prop::collection::vec((any::<Index>(), 0..12_usize, filler), 1..4);
    (text, prop::option::weighted(0.4, splices)).prop_map(|(text, splices)| {
        let mut bytes = text.into_bytes();
        for (place, length, filler) in splices.into_iter().flatten() {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..(start + length).min(bytes.len()), filler);
        }
        bytes
    })
}
