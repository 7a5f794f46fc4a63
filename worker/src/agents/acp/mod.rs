//! Any agent that speaks the Agent Client Protocol, with no terminal of its own. A keeper runs this in the
//! host's place: one process for one session, and one prompt at a time.
//!
//! To the worker it is a plugin: it reports the session's events to `courier hook`, and takes wakes on a socket.

mod door;
mod opening;
mod reporter;
mod session;
mod turn;

use std::process::{Command, Stdio};

use agent_client_protocol::v1::schema::{
    PromptResponse, RequestPermissionRequest, RequestPermissionResponse, SessionNotification,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, ByteStreams, Client, Error as AcpError, UntypedMessage, on_receive_notification,
    on_receive_request,
};
use courier_core::agents::DRIVEN_VARIABLE;
use courier_core::{Error, Harness, Result};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr};
use tokio::sync::mpsc;
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use super::Drive;
use super::desk::say;
use crate::platform::termination;

pub struct AcpAgent {
    pub harness: Harness,
    /// Its name, if it is not the host itself.
    pub name: Option<String>,
    pub mode: Option<String>,
    /// Whether its own settings have Courier's MCP server. One that the driver offered would replace that entry.
    pub has_server: bool,
}

/// What the session acts on, in the order in which it came.
enum News {
    Update(Box<SessionNotification>),
    Asked(Box<RequestPermissionRequest>, Responder<RequestPermissionResponse>),
    TurnEnded(Result<PromptResponse, AcpError>),
    Knock(door::Knock),
}

type Inbox = mpsc::UnboundedSender<News>;

impl AcpAgent {
    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.harness.as_str())
    }
}

/// Returns when the input ends or a signal arrives.
pub fn drive_acp(program: Command, agent: &AcpAgent, drive: &Drive) -> Result<()> {
    let driven = super::block_on(async {
        let ending = termination().map_err(|cause| Error::other(cause.to_string()))?;
        let mut program = tokio::process::Command::from(program);
        program.env(DRIVEN_VARIABLE, agent.harness.as_str()).kill_on_drop(true);
        let started =
            program.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child =
            started.map_err(|cause| Error::other(format!("cannot start it: {cause}")))?;
        tokio::spawn(show_complaints(child.stderr.take()));
        let conversation = converse(&mut child, agent, drive)?;
        tokio::select! {
            outcome = conversation => outcome,
            status = child.wait() => Err(Error::other(status.map_or_else(|cause| cause.to_string(), |it| format!("it has ended ({it})")))),
            () = ending => Ok(()),
        }
    });
    let name = agent.name();
    driven?.map_err(|cause| {
        Error::other(format!("{name}: {}. Check that it runs by itself.", cause.message))
    })
}

async fn show_complaints(errors: Option<ChildStderr>) -> Option<()> {
    let mut lines = BufReader::new(errors?).split(b'\n');
    loop {
        say(&format!("  ! {}", String::from_utf8_lossy(&lines.next_segment().await.ok()??)));
    }
}

fn converse<'a>(
    child: &mut Child,
    agent: &'a AcpAgent,
    drive: &'a Drive,
) -> Result<impl Future<Output = Result<()>> + use<'a>> {
    let streams = child.stdin.take().zip(child.stdout.take());
    let (input, output) = streams.ok_or_else(|| Error::other("it has no input or no output"))?;
    let (inbox, news) = mpsc::unbounded_channel();
    let (updates, requests) = (inbox.clone(), inbox.clone());
    let connection = Client
        .v1()
        .on_receive_notification(
            async move |update: SessionNotification, _| {
                updates.send(News::Update(Box::new(update))).map_err(|_| AcpError::internal_error())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: RequestPermissionRequest, responder, _| {
                requests
                    .send(News::Asked(Box::new(request), responder))
                    .map_err(|_| AcpError::internal_error())
            },
            on_receive_request!(),
        )
        // Courier offers no files and no terminal, and some agents make requests of their own kinds.
        .on_receive_request(
            async |_: UntypedMessage, responder: Responder, _| {
                responder.respond_with_error(AcpError::method_not_found())
            },
            on_receive_request!(),
        )
        .connect_with(
            ByteStreams::new(input.compat_write(), output.compat()),
            async move |link: ConnectionTo<Agent>| {
                Ok(session::run(link, agent, drive, inbox, news).await)
            },
        );
    Ok(async { connection.await.map_err(broken)? })
}

fn broken(cause: AcpError) -> Error {
    Error::other(cause.to_string())
}
