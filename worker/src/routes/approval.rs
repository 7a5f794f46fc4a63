//! Reading and answering a host's permission dialog from outside, while that dialog stays usable.

use std::pin::Pin;
use std::time::Duration;

use courier_core::hosts::WayIn;
use courier_core::model::{Session, TurnState, Verdict};
use tokio::time::timeout;

use super::{Native, claude, codex, kimi_rest, plugin};
use crate::runtime::Worker;
use crate::runtime::dialogs::Asked;

const PATIENCE: Duration = Duration::from_secs(3);

type Answer = Box<dyn FnOnce(Verdict) -> Pin<Box<dyn Future<Output = bool> + Send>> + Send>;

/// A dialog that was open a moment ago.
pub struct Dialog {
    pub asked: Asked,
    answer: Answer,
}

impl Dialog {
    /// `id` is the host's for the request. `answer` says whether the host has taken the verdict.
    pub(super) fn new<F: Future<Output = bool> + Send + 'static>(
        id: String,
        text: String,
        answer: impl FnOnce(Verdict) -> F + Send + 'static,
    ) -> Self {
        Self { asked: Asked { id, text }, answer: Box::new(|verdict| Box::pin(answer(verdict))) }
    }

    /// Returns whether the host has taken the verdict, or `None` if it did not say.
    pub async fn answer(self, verdict: Verdict) -> Option<bool> {
        timeout(PATIENCE, (self.answer)(verdict)).await.ok()
    }
}

/// `None` if the session shows no such dialog, or its host takes no answer from outside.
pub async fn open_dialog(worker: &Worker, session: &Session) -> Option<Dialog> {
    if let Some(dialog) = held_by_client(worker, session).await {
        return Some(dialog);
    }
    let ask_host = async {
        match session.facts().way_in {
            WayIn::CodexServer => on_codex_daemon(session).await,
            WayIn::KimiServer => kimi_rest::open_dialog(session).await,
            WayIn::Plugin(_) => plugin::open_dialog(session).await,
            _ => None,
        }
    };
    timeout(PATIENCE, ask_host).await.ok()?
}

/// Whether a client holds the session's permission dialog, and there is proof that it is still open.
pub async fn is_held_open(worker: &Worker, session: &Session) -> bool {
    worker.dialogs.held(&session.key(), session.state.since).is_some()
        && (session.facts().way_in != WayIn::ClaudeSocket
            || matches!(claude::observe(session).await, Native::Turn(TurnState::ApprovalRequested)))
}

/// Claude Code does not tell its hook that the user has answered first, but its record of itself does.
async fn held_by_client(worker: &Worker, session: &Session) -> Option<Dialog> {
    let (text, client) = worker.dialogs.held(&session.key(), session.state.since)?;
    let has_moved_on = session.facts().way_in == WayIn::ClaudeSocket
        && matches!(claude::observe(session).await, Native::Turn(turn) if turn != TurnState::ApprovalRequested);
    let answer = async move |verdict| client.try_send(verdict).is_ok();
    (!has_moved_on).then(|| Dialog::new(String::new(), text, answer))
}

async fn on_codex_daemon(session: &Session) -> Option<Dialog> {
    let (mut daemon, request) = codex::open_request(session).await?;
    Some(Dialog::new(request.id.to_string(), request.asks.clone(), async move |verdict| {
        let mut sent = daemon.send(&request.reply(verdict)).await;
        while sent.is_ok() {
            match daemon.unprompted().await {
                Ok(news)
                    if news["method"] == "serverRequest/resolved"
                        && news["params"]["requestId"] == request.id =>
                {
                    break;
                }
                other => sent = other.map(drop),
            }
        }
        sent.is_ok()
    }))
}
