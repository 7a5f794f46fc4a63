//! One Codex thread on an app-server of our own.

use courier_core::SessionId;
use courier_core::model::Verdict;
use serde_json::{Value, json};

use crate::routes::app_server::{AppServer, Fault};
use crate::routes::codex_request::CodexRequest;

const METHOD_NOT_FOUND: i32 = -32601;

pub struct Thread<'a> {
    server: &'a mut AppServer,
    pub id: SessionId,
    /// The turn's items that change files. A request to approve one only names it.
    changes: Vec<Value>,
}

pub enum Event {
    TurnBegan(TurnId),
    TurnEnded(TurnEnd),
    /// A line for whoever watches.
    Step(String),
    /// The total of the whole session, which Codex repeats after a resume.
    Tokens(u64),
    Asked(CodexRequest),
}

pub struct TurnId(Value);

pub enum TurnEnd {
    Completed,
    Interrupted,
    Failed(String),
}

impl<'a> Thread<'a> {
    /// `settings` are those of `thread/start`.
    pub async fn open(
        server: &'a mut AppServer,
        resume: Option<&SessionId>,
        mut settings: Value,
    ) -> Result<Self, Fault> {
        if let Some(id) = resume {
            (settings["threadId"], settings["excludeTurns"]) = (json!(id), json!(true));
        }
        let method = if resume.is_some() { "thread/resume" } else { "thread/start" };
        let reply = server.call(method, settings).await?;
        let id = reply["thread"]["id"].as_str().and_then(|id| id.parse().ok());
        let id = id.filter(|id| resume.is_none_or(|wanted| wanted == id));
        Ok(Self {
            id: id.ok_or(Fault::Broken("it did not open that thread".into()))?,
            server,
            changes: Vec::new(),
        })
    }

    pub async fn prompt(&mut self, text: &str) -> Result<(), Fault> {
        let input = json!({"threadId": self.id, "input": [{"type": "text", "text": text}]});
        self.server.call("turn/start", input).await.map(drop)
    }

    pub async fn interrupt(&mut self, turn: &TurnId) -> Result<(), Fault> {
        let turn = json!({"threadId": self.id, "turnId": turn.0});
        self.server.call("turn/interrupt", turn).await.map(drop)
    }

    pub async fn answer(&mut self, request: &CodexRequest, verdict: Verdict) -> Result<(), Fault> {
        self.server.send(&request.reply(verdict)).await
    }

    /// Loses nothing if it is cancelled.
    pub async fn receive(&mut self) -> Result<Value, Fault> {
        self.server.unprompted().await
    }

    /// A request that Courier cannot put to the operator is turned down.
    pub async fn interpret(&mut self, message: &Value) -> Result<Option<Event>, Fault> {
        let method = message["method"].as_str().unwrap_or_default();
        let params = &message["params"];
        match method {
            "item/started" if params["item"]["type"] == "fileChange" => {
                self.changes.push(params["item"].clone())
            }
            "turn/completed" => self.changes.clear(),
            _ => {}
        }
        let Some(id) = message.get("id").filter(|_| !method.is_empty()) else {
            // Subagents' threads report on the same connection.
            return Ok(event_of(method, params).filter(|_| params["threadId"] == self.id.as_str()));
        };
        if let Some(request) = CodexRequest::read(message, &self.changes) {
            return Ok(Some(Event::Asked(request)));
        }
        let error = json!({"code": METHOD_NOT_FOUND, "message": "Courier cannot answer this"});
        self.server.send(&json!({"id": id, "error": error})).await?;
        Ok(Some(Event::Step(format!("Courier turned down a request of the kind {method}."))))
    }
}

fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn event_of(method: &str, params: &Value) -> Option<Event> {
    let turn = &params["turn"];
    let item = &params["item"];
    Some(match (method, words(&item["type"])) {
        ("turn/started", _) => Event::TurnBegan(TurnId(turn["id"].clone())),
        ("turn/completed", _) => Event::TurnEnded(match words(&turn["status"]) {
            "completed" => TurnEnd::Completed,
            "interrupted" => TurnEnd::Interrupted,
            _ => TurnEnd::Failed(words(&turn["error"]["message"]).to_owned()),
        }),
        ("thread/tokenUsage/updated", _) => {
            Event::Tokens(params["tokenUsage"]["total"]["totalTokens"].as_u64()?)
        }
        ("item/completed", "agentMessage") => Event::Step(words(&item["text"]).to_owned()),
        ("item/started", "commandExecution") => {
            Event::Step(format!("$ {}", words(&item["command"])))
        }
        ("item/started", "mcpToolCall") => Event::Step(format!("calls {}", words(&item["tool"]))),
        ("item/started", "fileChange") => {
            let paths: Vec<_> =
                item["changes"].as_array()?.iter().map(|it| words(&it["path"])).collect();
            Event::Step(format!("changes {}", paths.join(", ")))
        }
        _ => return None,
    })
}
