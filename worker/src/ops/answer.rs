//! The operator answers an agent's question. No tool leads here.

use courier_core::Result;
use courier_core::wire::Status;

use super::Call;

pub async fn answer(call: &Call, item: String, text: String, pid: u32) -> Result<Status> {
    call.refuse_to_agents("answer", pid).await?;
    let key = call.key.clone();
    call.worker().write(move |tx| tx.answer_item(&key, &item, text)).await
}
