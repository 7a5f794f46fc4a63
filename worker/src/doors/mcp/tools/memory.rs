//! The tools that keep and find memories in Musubi.

use std::time::Duration;

use courier_core::mailbox::OUTBOX;
use courier_core::memory::{Intent, Memory, MemoryState, Mode, Seat, Source, Turn as Envelope};
use courier_core::{Error, Result, digest, text};
use serde_json::json;

use super::reading::UNTRUSTED;
use super::{Answer, Call, Turn};
use crate::doors::mcp::catalog::MemoryTool;
use crate::memory::{self, Musubi};
use crate::runtime::blocking;

const QUERY_CHARS: usize = 2_000;
const PREVIEW_CHARS: usize = 600;
const VERIFY_PATIENCE: Duration = Duration::from_secs(5);

impl Call<'_> {
    pub(super) async fn memory(&self, tool: MemoryTool, turn: Turn<'_>) -> Result<Answer> {
        let config = self.worker.settings.current()?;
        let renewed = self.server.client.seat.as_ref().and_then(|seat| config.memory.renew(seat));
        let seat = &renewed.ok_or_else(|| {
            Error::refused("the memory identity has changed. Restart this agent.")
        })?;
        memory::admit(self.worker, seat);
        drop(turn);
        match tool {
            MemoryTool::Remember => self.remember(seat).await,
            MemoryTool::Search => {
                self.retrieve(seat, Some(self.arguments.required("query")?)).await
            }
            MemoryTool::Recent => self.retrieve(seat, None).await,
            MemoryTool::Get => self.get(seat).await,
            MemoryTool::Status => self.memory_status(seat).await,
        }
    }

    async fn remember(&self, seat: &Seat) -> Result<Answer> {
        let (content, source): (String, _) =
            (self.arguments.required("content")?, Source::of(self.server.client.harness));
        let key: String = self
            .arguments
            .optional("idempotency_key")?
            .unwrap_or_else(|| self.origin.key.as_str().to_owned());
        let envelope = Envelope::remembered(
            &seat.owner,
            source,
            format!("remember-{}", &digest(key)[..32]).parse()?,
            content.clone(),
        );
        let importance = self.arguments.count("importance").map(|importance| importance as u8);
        let intent =
            Intent::to_remember(content, source, self.arguments.list("topics")?, importance);
        let mut record =
            memory::remember(self.worker, seat.owner.clone(), envelope, intent).await?;
        if seat.mode == Mode::Verified
            && let Ok(settled) =
                tokio::time::timeout(VERIFY_PATIENCE, self.first_outcome(&record)).await
        {
            record = settled?;
        }
        Ok(json!({
            "event_id": record.event_id,
            "state": record.state,
            "object_id": record.object_id,
            "failure": record.failure,
        })
        .into())
    }

    async fn first_outcome(&self, staged: &Memory) -> Result<Memory> {
        let mut changes = self.worker.changes.subscribe(&OUTBOX);
        loop {
            let record = self.worker.read(|view| view.memory(&staged.owner, &staged.event_id))?;
            if record.failure.is_some() || record.state == MemoryState::Verified {
                return Ok(record);
            }
            changes.changed().await;
        }
    }

    async fn retrieve(&self, seat: &Seat, query: Option<String>) -> Result<Answer> {
        if query
            .as_ref()
            .is_some_and(|query| query.trim().is_empty() || query.chars().count() > QUERY_CHARS)
        {
            return Err(Error::invalid(format!(
                "the query must be 1 to {QUERY_CHARS} characters."
            )));
        }
        let (namespace, limit) =
            (seat.owner.namespace(), self.arguments.count("limit").unwrap_or(5));
        let mut rows =
            ask(seat, move |musubi| Ok(musubi.retrieve(&namespace, query.as_deref(), limit)?))
                .await?;
        for row in &mut rows {
            if let Some(whole) =
                row["content"].as_str().filter(|whole| whole.chars().nth(PREVIEW_CHARS).is_some())
            {
                (row["content"], row["content_truncated"]) =
                    (json!(text::cut(whole, PREVIEW_CHARS)), json!(true));
            }
        }
        Ok(self.found(rows))
    }

    async fn get(&self, seat: &Seat) -> Result<Answer> {
        let (id, namespace): (String, _) =
            (self.arguments.required("object_id")?, seat.owner.namespace());
        let mut object = ask(seat, move |musubi| Ok(musubi.object(&namespace, &id)?)).await?;
        if object["namespace"] != seat.owner.namespace() {
            return Err(Error::refused(format!(
                "that object is not in {}. A seat reads only its own namespace.",
                seat.owner.namespace()
            )));
        }
        let offset = self.arguments.count("offset").unwrap_or(0);
        self.budget().page(&mut object, "content", offset, |next| {
            format!("Call again with offset {next} for the rest.")
        });
        Ok(Answer { note: Some(UNTRUSTED.into()), ..object.into() })
    }

    async fn memory_status(&self, seat: &Seat) -> Result<Answer> {
        let service = match ask(seat, |musubi| Ok(musubi.status()?)).await {
            Ok(status) => json!({"available": true, "status": status}),
            Err(error) => json!({"available": false, "reason": error.message}),
        };
        let counts = self.worker.read(|view| view.memory_counts(&seat.owner))?;
        Ok(json!({
            "presence": seat.owner.presence(),
            "zone": seat.owner.zone,
            "mode": seat.mode,
            "counts": counts,
            "service": service,
        })
        .into())
    }
}

async fn ask<T: Send + 'static>(
    seat: &Seat,
    question: impl FnOnce(&Musubi) -> Result<T> + Send + 'static,
) -> Result<T> {
    let service = seat.service.clone()?;
    blocking(move || question(&Musubi::new(service))).await?
}
