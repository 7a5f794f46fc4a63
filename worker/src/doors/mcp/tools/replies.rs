//! How a reply shows messages: whole under the full contract, and under the compact one only what its
//! caller lacks. Either way it stays within the host's limit.

use courier_core::briefing::{id_for_sender, paths, without_blanks};
use courier_core::model::MessageState;
use courier_core::wake::RECEIVE_TOOL;
use courier_core::wire::Status;
use serde_json::{Value, json};

use super::{Answer, Invocation};

/// Marks a message of which a list has room for only the id and the state.
const OMITTED: &str = "details_omitted";

impl Invocation<'_> {
    /// One message's Status, with some more fields.
    pub(super) fn receipt(&self, status: &Status, extras: Value) -> Answer {
        self.receipt_from(0, status, extras)
    }

    /// The same, with the result from this character on.
    pub(super) fn receipt_from(
        &self,
        result_offset: usize,
        status: &Status,
        extras: Value,
    ) -> Answer {
        let mut value = if self.is_compact() {
            without_blanks(with(outcome(status), extras))
        } else {
            let mut status = status.clone();
            status.message.gating.shorten();
            with(json!(status), extras)
        };
        self.budget().fit_status(&mut value, result_offset);
        value.into()
    }

    /// Several messages share the host's limit. If they do not fit whole, the full contract shows a long
    /// result in part. If that is still too much, those for which there is no room have only their id and state.
    pub(super) fn receipts(&self, statuses: &[Status], extras: Value) -> Answer {
        let budget = self.budget().less(extras.to_string().len() + 200);
        let whole: Vec<_> = statuses.iter().map(|status| self.one_of_several(status)).collect();
        let mut shown = whole.clone();
        if !budget.holds(&shown) && !self.is_compact() {
            shown.iter_mut().for_each(|it| budget.share(statuses.len() + 1).fit_status(it, 0));
        }
        if budget.holds(&shown) {
            return with(json!({"messages": shown}), extras).into();
        }
        let bare =
            |it: &Status| json!({"id": it.message.id, "state": it.message.state, OMITTED: true});
        shown = statuses.iter().map(bare).collect();
        for (index, message) in whole.into_iter().enumerate() {
            let bare = std::mem::replace(&mut shown[index], message);
            if !budget.holds(&shown) {
                shown[index] = bare;
            }
        }
        let remark = format!(
            "Where `{OMITTED}` is set, {RECEIVE_TOOL} brings your own results, and courier_get_message_status any."
        );
        Answer { remark: Some(remark), ..with(json!({"messages": shown}), extras).into() }
    }

    fn one_of_several(&self, status: &Status) -> Value {
        let message = &status.message;
        without_blanks(if self.is_compact() {
            // A result says by itself that its task has completed.
            let state = Some(message.state)
                .filter(|it| *it != MessageState::Completed || message.result.is_none());
            with(
                with(json!({"id": id_for_sender(message)}), outcome(status)),
                json!({"state": state}),
            )
        } else {
            json!({
                "id": message.id, "alias": message.alias, "state": message.state, "result": message.result,
                "result_attachments": message.result_attachments, "end_reason": message.end_reason, "obstacle": status.obstacle(),
                "stage": message.gating.stage, "landed": message.gating.landed,
            })
        })
    }
}

impl Answer {
    /// Those of the statuses that this answer tells of, which is all unless it has left some out.
    pub(super) fn shown(&self, statuses: Vec<Status>) -> Vec<Status> {
        let is_shown =
            |(index, _): &(usize, Status)| self.value["messages"][index][OMITTED].is_null();
        statuses.into_iter().enumerate().filter(is_shown).map(|(_, status)| status).collect()
    }
}

/// What has become of a message, with nothing of what its sender wrote.
fn outcome(status: &Status) -> Value {
    let message = &status.message;
    json!({
        "state": message.state, "result": message.result, "result_attachments": paths(&message.result_attachments),
        "late": message.late, "end_reason": message.end_reason, "superseded_by": message.superseded_by,
        "progress": message.progress.as_ref().filter(|_| message.state.is_open()), "obstacle": status.obstacle(),
        "stage": message.gating.stage, "landed": message.gating.landed,
    })
}

fn with(mut value: Value, extras: Value) -> Value {
    if let (Value::Object(fields), Value::Object(extras)) = (&mut value, extras) {
        fields.extend(extras);
    }
    value
}
