//! Keeping a tool's result within what its host passes to the model uncut.

use courier_core::hosts::ResultLimit;
use courier_core::{Harness, text};
use serde::Serialize;
use serde_json::{Value, json};

/// A page is never smaller, so that paging always ends.
const SMALLEST_PAGE_CHARS: usize = 200;

#[derive(Clone, Copy, Debug)]
pub enum Budget {
    Bytes(usize),
    Chars(usize),
    Unlimited,
}

impl Budget {
    pub fn of(harness: Harness) -> Self {
        match harness.facts().result_limit {
            ResultLimit::Bytes(most) => Self::Bytes(most),
            ResultLimit::Chars(most) => Self::Chars(most),
            ResultLimit::None => Self::Unlimited,
        }
    }

    /// An equal part of the budget, for one of several things in a result.
    pub fn share(self, parts: usize) -> Self {
        self.map(|most| most / parts)
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bytes(most) | Self::Chars(most) => most,
            Self::Unlimited => usize::MAX,
        }
    }

    pub fn less(self, used: usize) -> Self {
        self.map(|most| most.saturating_sub(used))
    }

    fn map(self, change: impl Fn(usize) -> usize) -> Self {
        match self {
            Self::Bytes(most) => Self::Bytes(change(most)),
            Self::Chars(most) => Self::Chars(change(most)),
            Self::Unlimited => self,
        }
    }

    pub fn holds(self, value: &(impl Serialize + ?Sized)) -> bool {
        let text = || serde_json::to_string(value).unwrap_or_default();
        match self {
            Self::Bytes(most) => text().len() <= most,
            Self::Chars(most) => text().encode_utf16().count() <= most,
            Self::Unlimited => true,
        }
    }

    /// How many of the first items fit as one list.
    pub fn count_fitting<T: Serialize>(self, items: &[T]) -> usize {
        let counts: Vec<usize> = (1..=items.len()).collect();
        counts.partition_point(|&count| self.holds(&items[..count]))
    }

    /// The last resort: halves the largest list or text in an object until it fits, and says so in `truncated`.
    pub fn trim(self, object: &mut Value) {
        while object.is_object() && !self.holds(object) {
            match largest_part(object) {
                Some((_, Value::Array(items))) => items.truncate(items.len() / 2),
                Some((_, Value::String(text))) => {
                    text.truncate(text.floor_char_boundary(text.len() / 2))
                }
                _ => return,
            }
            object["truncated"] = json!(true);
        }
    }

    /// The same for one message, with word of where the rest is.
    fn trim_record(self, record: &mut Value) {
        if !self.holds(record) {
            self.less(100).trim(record);
        }
        if record["truncated"] == true {
            record["rest"] = json!("`courier status ID --json` shows its lists whole.");
        }
    }

    /// Cuts `record[field]` to the longest part from `offset` on that fits, and describes the cut in
    /// `<field>_page`. Returns where the part ends.
    pub fn page(
        self,
        record: &mut Value,
        field: &str,
        offset: usize,
        how_to_go_on: impl Fn(usize) -> String,
    ) -> usize {
        let whole: Vec<char> = record[field].as_str().unwrap_or_default().chars().collect();
        let total = whole.len();
        let start = offset.min(whole.len());
        // The rest of the record, such as a long list of files, must not crowd the text out.
        record[field] = json!("");
        self.less(self.size() / 8).trim_record(record);
        let mut cut_at = |end: usize| {
            let next = (end < total).then_some(end);
            record[field] = json!(whole[start..end].iter().collect::<String>());
            record[format!("{field}_page")] = json!({
                "offset": start,
                "next_offset": next,
                "total_chars": total,
                "next": next.map(&how_to_go_on),
            });
            self.holds(record)
        };
        if cut_at(total) {
            return total;
        }
        let ends: Vec<usize> = ((start + SMALLEST_PAGE_CHARS).min(total)..=total).collect();
        let end = ends[ends.partition_point(|&end| cut_at(end)).saturating_sub(1)];
        cut_at(end);
        end
    }

    /// A Status gives up its body first, since the sender wrote it and the receiver has fetched it.
    pub fn fit_status(self, status: &mut Value, result_offset: usize) {
        if result_offset == 0 && self.holds(status) {
            return;
        }
        let body = status["body"].as_str().unwrap_or_default();
        let start = text::cut(body, SMALLEST_PAGE_CHARS).to_owned();
        if start.len() < body.len() {
            status["body"] = json!(start);
            status["body_truncated"] = json!(true);
        }
        if status["result"].is_string() && (result_offset > 0 || !self.holds(status)) {
            self.page(status, "result", result_offset, |next| {
                format!("Call courier_get_message_status with result_offset {next} for the rest.")
            });
        } else {
            self.trim_record(status);
        }
    }
}

/// The largest of the lists and long texts in a value, with its size.
fn largest_part(value: &mut Value) -> Option<(usize, &mut Value)> {
    let can_be_halved = value.as_array().is_some_and(|items| items.len() > 1)
        || value.as_str().is_some_and(|text| text.len() > 2 * SMALLEST_PAGE_CHARS);
    if can_be_halved {
        return Some((value.to_string().len(), value));
    }
    let parts: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    parts.into_iter().filter_map(largest_part).max_by_key(|(size, _)| *size)
}
