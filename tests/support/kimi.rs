use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Method, Request, Response, Server};

use super::{Sandbox, eventually, text};

const TOKEN: &str = "secret-kimi-token";

/// What the server does with a submitted prompt, after it has recorded it.
#[derive(Clone, Copy, Default)]
pub enum Submit {
    #[default]
    Run,
    /// As for a busy session.
    Queue,
    Block,
    /// Answers with something that is not Kimi's, which leaves the wake uncertain.
    Garble,
    /// Answers only at `release`.
    Hang,
}

#[derive(Default)]
pub struct State {
    pub submit: Submit,
    /// The session and the request's body, for each prompt.
    pub prompts: Vec<(String, Value)>,
    pub steered: Vec<Value>,
    /// Fields to add to a session's record. `{"code": N}` fails the look-up, and `{"hang": true}` never answers it.
    pub sessions: HashMap<String, Value>,
    pub look_ups: usize,
    /// The permission requests that are pending, and the id and the decision of each that was answered.
    pub approvals: Vec<Value>,
    pub decisions: Vec<(String, String)>,
    hanging: Vec<Request>,
}

/// A fixture of `kimi web`'s REST server. Its instance file names this process, which runs the hooks.
pub struct FakeKimi {
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

impl FakeKimi {
    pub fn start(sandbox: &Sandbox) -> Self {
        Self::start_as(sandbox, std::process::id())
    }

    pub fn start_as(sandbox: &Sandbox, pid: u32) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let instance = json!({"pid": pid, "host": "127.0.0.1", "port": server.server_addr().to_ip().unwrap().port()});
        sandbox.write(".kimi-code/server/instances/one.json", instance.to_string());
        sandbox.write(".kimi-code/server.token", format!("{TOKEN}\n"));
        let state = Arc::<Mutex<State>>::default();
        let (serving, shared) = (server.clone(), state.clone());
        thread::spawn(move || {
            serving.incoming_requests().for_each(|request| shared.lock().unwrap().serve(request))
        });
        Self { server, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn set_session(&self, session: &str, fields: Value) {
        self.state().sessions.insert(session.into(), fields);
    }

    /// The session and the text of each wake so far.
    pub fn wakes(&self) -> Vec<(String, String)> {
        self.state()
            .prompts
            .iter()
            .map(|(session, body)| (session.clone(), text(&body["content"][0]["text"])))
            .collect()
    }

    #[track_caller]
    pub fn await_wakes(&self, count: usize) -> Vec<(String, String)> {
        eventually(&format!("Kimi has had {count} wakes"), || {
            Some(self.wakes()).filter(|wakes| wakes.len() >= count)
        })
    }

    pub fn release(&self) {
        self.state()
            .hanging
            .drain(..)
            .for_each(|request| answer(request, 0, json!({"status": "running"})));
    }
}

impl Drop for FakeKimi {
    fn drop(&mut self) {
        self.server.unblock();
        self.state.lock().iter_mut().for_each(|state| state.hanging.clear());
    }
}

impl State {
    fn serve(&mut self, mut request: Request) {
        if !request.headers().iter().any(|header| {
            header.field.equiv("Authorization")
                && header.value == format!("Bearer {TOKEN}").as_str()
        }) {
            return drop(request.respond(Response::empty(401)));
        }
        let url = request.url().strip_prefix("/api/v1/sessions/").unwrap().to_owned();
        let body = serde_json::from_reader(request.as_reader()).unwrap_or(Value::Null);
        match (request.method(), url.split_once('/')) {
            (Method::Get, None) => self.look_up(request, &url),
            (Method::Post, Some((session, "prompts"))) => self.take_prompt(request, session, body),
            (Method::Post, Some((_, "prompts:steer"))) => {
                self.steered.push(body["prompt_ids"][0].clone());
                answer(request, 0, json!({"steered": true}));
            }
            (Method::Get, Some((_, "approvals?status=pending"))) => {
                answer(request, 0, json!({"items": self.approvals}));
            }
            (Method::Post, Some((_, path))) if path.starts_with("approvals/") => {
                self.decisions.push((path.replace("approvals/", ""), text(&body["decision"])));
                self.approvals.clear();
                answer(request, 0, json!({}));
            }
            _ => panic!("Courier must not call {url}: it would load the session"),
        }
    }

    fn look_up(&mut self, request: Request, session: &str) {
        self.look_ups += 1;
        let mut record = json!({"id": session, "main_turn_active": false, "pending_interaction": "none", "archived": false});
        record.as_object_mut().unwrap().extend(
            self.sessions.get(session).and_then(Value::as_object).cloned().unwrap_or_default(),
        );
        if record["hang"] == true {
            self.hanging.push(request)
        } else {
            answer(request, record["code"].as_i64().unwrap_or(0), record)
        }
    }

    fn take_prompt(&mut self, request: Request, session: &str, body: Value) {
        self.prompts.push((session.into(), body));
        match self.submit {
            Submit::Run => answer(request, 0, json!({"status": "running"})),
            Submit::Queue => answer(request, 0, json!({"status": "queued"})),
            Submit::Block => answer(request, 0, json!({"status": "blocked"})),
            Submit::Garble => {
                drop(request.respond(Response::from_string("oops").with_status_code(502)))
            }
            Submit::Hang => self.hanging.push(request),
        }
    }
}

fn answer(request: Request, code: i64, data: Value) {
    let _ = request
        .respond(Response::from_string(json!({"code": code, "msg": "", "data": data}).to_string()));
}
