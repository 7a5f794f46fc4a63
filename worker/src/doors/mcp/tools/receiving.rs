//! A receiver's tools.

use courier_core::model::{ResultKind, Status};
use courier_core::{Error, MessageId, Result};
use serde_json::json;

use super::{Answer, Call};
use crate::doors::mcp::budget::Budget;
use crate::doors::mcp::fetch;
use crate::ops::finish;

impl Call<'_> {
    pub(super) async fn receive(&self) -> Result<Answer> {
        let (only, offset) = (
            self.arguments.optional::<MessageId>("message_id")?,
            self.arguments.count("offset").unwrap_or(0),
        );
        if offset > 0 && only.is_none() {
            return Err(Error::invalid("the argument `message_id` is required with `offset`."));
        }
        let session = self.origin.caller(self.server)?.session;
        self.worker
            .write_unsynced(move |tx| {
                fetch::fetch(tx, &session, only.as_ref(), offset, Budget::of(session.harness))
            })
            .await
    }

    pub(super) async fn acknowledge(&self) -> Result<Answer> {
        let (id, caller) =
            (self.arguments.required("message_id")?, self.origin.caller(self.server)?);
        Ok(self.own_receipt(&self.worker.write(move |tx| tx.acknowledge(&caller, &id)).await?))
    }

    pub(super) async fn report_progress(&self) -> Result<Answer> {
        let (id, text): (_, String) =
            (self.arguments.required("message_id")?, self.arguments.required("body")?);
        let (key, caller) = (self.origin.key.clone(), self.origin.caller(self.server)?);
        Ok(self.own_receipt(
            &self.worker.write(move |tx| tx.report_progress(&key, &caller, &id, &text)).await?,
        ))
    }

    pub(super) async fn return_result(&self) -> Result<Answer> {
        let (id, caller) =
            (self.arguments.required("message_id")?, self.origin.caller(self.server)?);
        let result = (
            self.arguments.optional("result_kind")?.unwrap_or(ResultKind::Completed),
            self.arguments.required("body")?,
        );
        let attachments = self.attachments(&caller.session)?;
        Ok(self.own_receipt(&finish::finish(self.worker, caller, id, result, attachments).await?))
    }

    fn own_receipt(&self, status: &Status) -> Answer {
        self.receipt(
            status,
            status.message.word_for_receiver().map_or(json!({}), |note| json!({"note": note})),
        )
    }
}
