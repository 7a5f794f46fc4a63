//! Kimi Code's local REST server. It would run any session, so only the one that owns it is asked.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use courier_core::mailbox::WakeOutcome;
use courier_core::model::{HoldReason, Route, Session, TurnState, Verdict, describe_request};
use courier_core::wake::WakePrompt;
use courier_core::{Result, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::activity::Observation;
use super::approval::Dialog;
use super::{Native, Prepared, Ready, Target, held, uncertain};
use crate::runtime::blocking;
use crate::runtime::web;

const PATIENCE: Duration = Duration::from_secs(8);
const SMALL_FILE_BYTES: usize = 64 * 1024;

const OK: i64 = 0;
const NO_SUCH_SESSION: i64 = 40401;
const PROMPT_ID_USED: [i64; 2] = [40927, 40903];

#[derive(Deserialize)]
struct Instance {
    pid: u32,
    host: String,
    port: u16,
}

#[derive(Deserialize)]
struct Envelope {
    code: i64,
    #[serde(default)]
    data: Value,
}

enum Fault {
    /// No connection was made.
    Unreachable(String),
    /// Turned away before the request was handled.
    Unauthorised,
    /// The request may have been handled.
    Broken(String),
}

struct Server {
    port: u16,
    session_url: String,
    token: String,
}

pub async fn prepare(target: &Target) -> Prepared {
    let session = target.session.clone();
    let checked = blocking(move || {
        Server::owning(&session).map(|server| server.check().map(|()| server)).transpose()
    });
    let server = checked.await.map_err(|cause| WakeOutcome::Failed(cause.message))??;
    Ok(server.map(|server| {
        Ready::new(Route::KimiRest, async |wake| {
            blocking(move || server.submit(&wake)).await.unwrap_or_else(uncertain)
        })
    }))
}

pub async fn observe(session: &Session) -> Result<Observation, &'static str> {
    let session = session.clone();
    let reply = match blocking(move || Server::owning(&session).map(|server| server.get())).await {
        Ok(Some(Ok(reply))) => reply,
        Ok(None) => return Err("no_kimi_server_owns_the_session"),
        _ => return Err("kimi_api_query_failed"),
    };
    let mut observation = Observation::try_from(native(&reply))?;
    observation.session_activity.workspace_path =
        reply.data["metadata"]["cwd"].as_str().map(str::to_owned);
    Ok(observation)
}

pub async fn open_dialog(session: &Session) -> Option<Dialog> {
    let session = session.clone();
    let look = move || {
        let server = Server::owning(&session)?;
        let pending =
            server.get_at(&format!("{}/approvals?status=pending", server.session_url)).ok()?;
        Some((pending.data["items"].get(0)?.clone(), server))
    };
    let (request, server) = blocking(look).await.ok()??;
    let id = request["approval_id"].as_str()?.to_owned();
    let subject = format!(
        "Use {}. {}",
        request["tool_name"].as_str()?,
        request["action"].as_str().unwrap_or_default()
    );
    let path = format!("approvals/{id}");
    Some(Dialog::new(
        id,
        describe_request(&subject, &request["tool_input_display"]),
        async |verdict| {
            let decision = json!({"decision": if verdict == Verdict::Approve { "approved" } else { "rejected" }});
            blocking(move || server.post(&path, &decision).is_ok_and(|reply| reply.code == OK))
                .await
                == Ok(true)
        },
    ))
}

/// The port of the server that owns the session. It blocks.
pub fn owning_port(session: &Session) -> Option<u16> {
    Server::owning(session).map(|server| server.port)
}

pub async fn is_served(session: &Session) -> Result<bool> {
    let session = session.clone();
    blocking(move || Server::owning(&session).is_some()).await
}

fn native(Envelope { code, data }: &Envelope) -> Native {
    match (*code, data["pending_interaction"].as_str(), data["main_turn_active"].as_bool()) {
        (NO_SUCH_SESSION, ..) => Native::Missing,
        (OK, ..) if data["archived"] == true => Native::Archived,
        (OK, Some("question"), _) => Native::Turn(TurnState::WaitingForInput),
        (OK, Some("approval"), _) => Native::Turn(TurnState::ApprovalRequested),
        (OK, _, Some(true)) => Native::Turn(TurnState::Running),
        (OK, _, Some(false)) => Native::Turn(TurnState::Idle),
        _ => Native::Unavailable("kimi_api_changed"),
    }
}

impl Server {
    /// The instance whose process ran the session's hooks. A terminal has no instance file.
    fn owning(session: &Session) -> Option<Self> {
        let home = session.endpoint.home.as_ref()?;
        let host = session.endpoint.host.as_ref()?;
        let files = std::fs::read_dir(home.join("server").join("instances")).ok()?.flatten();
        // A killed server leaves its file behind, and a later one may be given the same pid.
        let owned = files.filter_map(|file| {
            Some((file.metadata().ok()?.modified().ok()?, read_instance(&file.path())?))
        });
        let (_, instance) = owned
            .filter(|(_, instance)| instance.pid == host.pid)
            .max_by_key(|(modified, _)| *modified)?;
        let address = SocketAddr::new(loopback(&instance.host)?, instance.port);
        let token =
            text::read_file(&home.join("server.token"), SMALL_FILE_BYTES).unwrap_or_default();
        Some(Self {
            port: instance.port,
            session_url: format!("http://{address}/api/v1/sessions/{}", session.session_id),
            token: token.trim().into(),
        })
    }

    fn check(&self) -> Result<(), WakeOutcome> {
        let reply = self.get().map_err(|fault| match fault {
            Fault::Unauthorised => token_refused(),
            Fault::Unreachable(cause) | Fault::Broken(cause) => no_answer(&cause),
        })?;
        match native(&reply) {
            Native::Missing => Err(missing()),
            // Kimi would run the prompt all the same, out of the user's sight.
            Native::Archived => Err(held(HoldReason::SessionArchived, "the session is archived")),
            _ if reply.code == OK => Ok(()),
            _ => {
                Err(WakeOutcome::Failed(format!("Kimi's server answered with code {}", reply.code)))
            }
        }
    }

    fn submit(&self, wake: &WakePrompt) -> WakeOutcome {
        let id = wake.submission_id();
        let prompt = json!({"content": [{"type": "text", "text": wake.text()}], "prompt_id": id});
        let Envelope { code, data } = match self.post("prompts", &prompt) {
            Ok(reply) => reply,
            Err(Fault::Unreachable(cause)) => return no_answer(&cause),
            Err(Fault::Unauthorised) => return token_refused(),
            Err(Fault::Broken(cause)) => return uncertain(cause),
        };
        match (code, data["status"].as_str()) {
            (OK, Some("blocked")) => held(
                HoldReason::Blocked,
                "a UserPromptSubmit hook in Kimi's config blocked the wake",
            ),
            (OK, Some("queued")) if wake.priority => {
                WakeOutcome::Submitted { priority_action: self.steer(&id) }
            }
            (OK, _) => WakeOutcome::Submitted { priority_action: None },
            (NO_SUCH_SESSION, _) => missing(),
            _ if PROMPT_ID_USED.contains(&code) => WakeOutcome::Submitted { priority_action: None },
            (40000..50000, _) => held(
                HoldReason::HostRefused,
                format!("Kimi's server refused the wake with code {code}"),
            ),
            _ => uncertain(format!("Kimi's server answered with code {code}")),
        }
    }

    /// If this fails, the wake is still in Kimi's queue, or has begun to run.
    fn steer(&self, id: &str) -> Option<&'static str> {
        let reply = self.post("prompts:steer", &json!({"prompt_ids": [id]})).ok()?;
        (reply.code == OK).then_some("kimi_steer")
    }

    /// Unlike `/status` and `/prompts`, this does not load the session.
    fn get(&self) -> Result<Envelope, Fault> {
        self.get_at(&self.session_url)
    }

    fn get_at(&self, url: &str) -> Result<Envelope, Fault> {
        read(web::agent(PATIENCE).get(url).header("Authorization", self.bearer()).call())
    }

    fn post(&self, path: &str, body: &Value) -> Result<Envelope, Fault> {
        let request = web::agent(PATIENCE)
            .post(format!("{}/{path}", self.session_url))
            .header("Authorization", self.bearer());
        read(request.content_type("application/json").send(body.to_string()))
    }

    fn bearer(&self) -> String {
        format!("Bearer {}", self.token)
    }
}

fn read(
    response: Result<ureq::http::Response<ureq::Body>, ureq::Error>,
) -> Result<Envelope, Fault> {
    let mut response = response.map_err(|cause| match &cause {
        ureq::Error::ConnectionFailed => Fault::Unreachable(cause.to_string()),
        ureq::Error::Io(io) if io.kind() == ErrorKind::ConnectionRefused => {
            Fault::Unreachable(io.to_string())
        }
        _ => Fault::Broken(cause.to_string()),
    })?;
    let status = response.status();
    if status == ureq::http::StatusCode::UNAUTHORIZED {
        return Err(Fault::Unauthorised);
    }
    let body =
        response.body_mut().read_to_vec().map_err(|cause| Fault::Broken(cause.to_string()))?;
    serde_json::from_slice(&body)
        .map_err(|_| Fault::Broken(format!("HTTP {status} with a body that is not Kimi's")))
}

fn read_instance(path: &Path) -> Option<Instance> {
    serde_json::from_str(&text::read_file(path, SMALL_FILE_BYTES).ok()?).ok()
}

fn loopback(host: &str) -> Option<IpAddr> {
    match host {
        "localhost" | "0.0.0.0" => Some(Ipv4Addr::LOCALHOST.into()),
        "::" => Some(Ipv6Addr::LOCALHOST.into()),
        _ => host.parse().ok().filter(IpAddr::is_loopback),
    }
}

fn no_answer(cause: &str) -> WakeOutcome {
    WakeOutcome::Failed(format!("Kimi's server did not answer: {cause}"))
}

fn missing() -> WakeOutcome {
    held(HoldReason::SessionMissing, "Kimi says that the session does not exist")
}

fn token_refused() -> WakeOutcome {
    held(HoldReason::HostRefused, "Kimi's server refused the token in its server.token file")
}
