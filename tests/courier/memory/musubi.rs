//! A fixture of the Musubi service, written from its protocol.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

pub const TOKEN: &str = "dummy-musubi-token";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    Lookup,
    Post,
    Get,
    Retrieve,
    Status,
}

#[derive(Clone)]
pub enum Quirk {
    /// Never answers. A POST is lost, or else stored first.
    Hang { stores: bool },
    /// With a body that echoes the token.
    Status(u16),
    /// These fields replace the reply's.
    Alter(Value),
}

#[derive(Default)]
pub struct State {
    pub quirks: HashMap<Call, Quirk>,
    /// Each call, with its idempotency key and its body.
    pub calls: Vec<(Call, String, String)>,
    /// The key and the content of each, whose id is its place here.
    pub objects: Vec<(String, Value)>,
    hanging: Vec<Request>,
}

pub struct Musubi {
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

impl Musubi {
    pub fn start() -> Self {
        let musubi =
            Self { server: Server::http("127.0.0.1:0").unwrap().into(), state: Arc::default() };
        let (server, state) = (musubi.server.clone(), musubi.state.clone());
        thread::spawn(move || {
            server.incoming_requests().for_each(|request| state.lock().unwrap().serve(request))
        });
        musubi
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn set(&self, call: Call, quirk: Quirk) {
        self.state().quirks.insert(call, quirk);
    }

    pub fn recover(&self) {
        self.state().quirks.clear();
    }

    pub fn count(&self, wanted: Call) -> usize {
        self.state().calls.iter().filter(|(call, ..)| *call == wanted).count()
    }
}

impl Drop for Musubi {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn header(request: &Request, name: &'static str) -> String {
    request
        .headers()
        .iter()
        .find(|header| header.field.equiv(name))
        .map(|header| header.value.to_string())
        .unwrap_or_default()
}

impl State {
    fn serve(&mut self, mut request: Request) {
        assert_eq!(header(&request, "Authorization"), format!("Bearer {TOKEN}"));
        let (url, key) = (request.url().to_owned(), header(&request, "Idempotency-Key"));
        let body = std::io::read_to_string(request.as_reader()).unwrap();
        let call = match url.as_str() {
            "/v1/idempotency/receipts/lookup" => Call::Lookup,
            "/v1/episodic" if header(&request, "Idempotency-Receipt") == "durable" => Call::Post,
            "/v1/retrieve" => Call::Retrieve,
            "/v1/ops/status" => Call::Status,
            _ => Call::Get,
        };
        self.calls.push((call, key.clone(), body.clone()));
        let body = serde_json::from_str(&body).unwrap_or_default();
        let (status, reply) = match self.quirks.get(&call).cloned() {
            Some(Quirk::Hang { stores }) => {
                if stores {
                    self.reply(call, &url, key, body);
                }
                return self.hanging.push(request);
            }
            Some(Quirk::Status(status)) => {
                (status, json!({"error": {"code": "CONTENT_TOO_LARGE", "detail": TOKEN}}))
            }
            Some(Quirk::Alter(fields)) => {
                let mut reply = self.reply(call, &url, key, body);
                reply.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
                (200, reply)
            }
            None => (200, self.reply(call, &url, key, body)),
        };
        let elsewhere = Header::from_bytes("Location", "/v1/ops/status").unwrap();
        let _ = request.respond(
            Response::from_string(reply.to_string())
                .with_status_code(status)
                .with_header(elsewhere),
        );
    }

    /// It keeps every POST, even under a key that it knows, so that a second one would show.
    fn reply(&mut self, call: Call, url: &str, key: String, mut body: Value) -> Value {
        match call {
            Call::Lookup => {
                match self.objects.iter().find(|(key, _)| body["idempotency_key"] == *key) {
                    Some((_, object)) => json!({
                        "status": "found", "object_id": object["object_id"], "namespace": object["namespace"],
                        "operation_id": body["operation_id"], "response_status": 202, "response_sha256": "0".repeat(64),
                    }),
                    None => json!({"status": "absent"}),
                }
            }
            Call::Post => {
                body["object_id"] = json!(format!("object/{}", self.objects.len()));
                self.objects.push((key, body.clone()));
                json!({"object_id": body["object_id"]})
            }
            Call::Get => {
                let index = url
                    .strip_prefix("/v1/episodic/object%2F")
                    .and_then(|rest| rest.split_once("?namespace="));
                self.objects[index.unwrap().0.parse::<usize>().unwrap()].1.clone()
            }
            Call::Retrieve => {
                json!({"results": self.objects.iter().rev().map(|(_, object)| object).collect::<Vec<_>>()})
            }
            Call::Status => json!({"status": "ok"}),
        }
    }
}
