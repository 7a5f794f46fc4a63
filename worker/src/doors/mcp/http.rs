//! MCP over Streamable HTTP, on a loopback address and behind a token.
//!
//! It keeps no sessions, so a client outlasts a worker's restart, and an idle one costs nothing.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header, request::Parts};
use axum::response::{IntoResponse, Response};
use courier_core::model::Access;
use courier_core::protocol::{McpClient, Offer, Origin, Role};
use courier_core::workspace::{self, Entrance, Grant};
use courier_core::{Error, Harness, RequestKey, Result, digest, limits, locked};
use futures_util::{StreamExt, stream};
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{info, warn};

use super::Server;
use crate::doors::Doors;
use crate::ops::confirm::confirm;
use crate::runtime::Worker;

const PATH: &str = "/mcp";
const HOW_TO_GET_A_TOKEN: &str = "Courier has no sign-in. Send the header `Authorization: Bearer TOKEN`, with the token that `courier workspace --token` prints.";

#[derive(Default)]
pub struct Listening(Mutex<Current>);

#[derive(Default)]
struct Current {
    listener: Option<Listener>,
    problem: Option<Error>,
}

struct Listener {
    configured: SocketAddr,
    bound: SocketAddr,
    _closes: DropGuard,
}

/// Where a call leaves the mail that it has fetched, to be confirmed once the response has gone out.
#[derive(Clone, Default)]
struct Offered(Arc<Mutex<Option<Offer>>>);

impl Listening {
    pub fn url(&self) -> Result<Option<String>> {
        let current = locked(&self.0);
        let url =
            current.listener.as_ref().map(|listener| format!("http://{}{PATH}", listener.bound));
        current.problem.clone().map_or(Ok(url), Err)
    }
}

/// Opens, moves or closes the listener. A failure is reported, and leaves the mailbox working.
pub fn follow_config(doors: &Arc<Doors>) {
    let before = doors.http.url();
    let mut current = locked(&doors.http.0);
    current.problem = adjust(doors, &mut current.listener).err();
    drop(current);
    match doors.http.url() {
        unchanged if unchanged == before => return,
        Ok(url) => info!(url, "HTTP has changed"),
        Err(problem) => warn!("{problem}"),
    }
    doors.workspaces.board.touch();
}

fn adjust(doors: &Arc<Doors>, listener: &mut Option<Listener>) -> Result<()> {
    let config = doors.worker().settings.own()?;
    let address = config.workspace.address;
    let offer = doors.workspaces.over_http(&config.workspace);
    let is_on = offer.as_ref().map_or(true, |offer| offer.is_on);
    listener.take_if(|listener| !is_on || listener.configured != address);
    let grant = offer.map(|offer| offer.grant);
    let grant = match listener {
        None if is_on => listen(doors, address).and_then(|opened| {
            *listener = Some(opened);
            grant
        }),
        _ => grant,
    };
    doors.workspaces.set_open(&Entrance::Http, grant.clone().unwrap_or_default());
    grant.map(drop)
}

fn listen(doors: &Arc<Doors>, configured: SocketAddr) -> Result<Listener> {
    workspace::token(&doors.worker().paths)?;
    let (socket, bound) = bind(configured).map_err(|cause| {
        Error::other(format!(
            "cannot serve HTTP on {configured}: {cause}. Choose another [workspace] address."
        ))
    })?;
    let closed = CancellationToken::new();
    let routes = axum::Router::new()
        .route(PATH, axum::routing::any(answer))
        .route(
            "/register",
            axum::routing::post(async || {
                refuse(StatusCode::BAD_REQUEST, "invalid_client_metadata")
            }),
        )
        .with_state((doors.clone(), bound));
    tokio::spawn(
        axum::serve(socket, routes)
            .with_graceful_shutdown(closed.clone().cancelled_owned())
            .into_future(),
    );
    Ok(Listener { configured, bound, _closes: closed.drop_guard() })
}

fn bind(address: SocketAddr) -> io::Result<(tokio::net::TcpListener, SocketAddr)> {
    let socket = std::net::TcpListener::bind(address)?;
    socket.set_nonblocking(true)?;
    let bound = socket.local_addr()?;
    Ok((socket.try_into()?, bound))
}

async fn answer(
    State((doors, bound)): State<(Arc<Doors>, SocketAddr)>,
    mut request: Request,
) -> Response {
    let worker = doors.worker().clone();
    if !has_token(&worker, &request) {
        let refusal = refuse(StatusCode::UNAUTHORIZED, "invalid_token");
        return ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response();
    }
    let grant = match current_grant(&doors) {
        Ok(grant) => grant,
        Err(cause) => return (StatusCode::SERVICE_UNAVAILABLE, cause.message).into_response(),
    };
    let offered = Offered::default();
    request.extensions_mut().insert(offered.clone());
    let response = service(doors, grant, bound).handle(request).await;
    response.map(|body| confirm_after(Body::new(body), offered, worker))
}

/// The file is read each time, so that deleting it revokes the token.
fn has_token(worker: &Worker, request: &Request) -> bool {
    let written =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let given = written
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // Comparing digests tells a caller with a clock nothing of the token.
    given.is_some_and(|(_, given)| {
        workspace::token(&worker.paths).is_ok_and(|token| digest(token) == digest(given.trim()))
    })
}

/// A client that is refused tries OAuth, whose first step is to register. Of all that, its user is shown
/// only an error in OAuth's form.
fn refuse(status: StatusCode, oauth_error: &str) -> Response {
    let body = json!({"error": oauth_error, "error_description": HOW_TO_GET_A_TOKEN}).to_string();
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

fn current_grant(doors: &Doors) -> Result<Option<Grant>> {
    let offer = doors.workspaces.over_http(&doors.worker().settings.own()?.workspace)?;
    if !offer.is_on {
        return Err(Error::refused("HTTP has been switched off. [workspace] http switches it on."));
    }
    Ok(offer.grant)
}

fn service(
    doors: Arc<Doors>,
    grant: Option<Grant>,
    bound: SocketAddr,
) -> StreamableHttpService<Server, NeverSessionManager> {
    let names = [bound.to_string(), format!("localhost:{}", bound.port())];
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(limits::REQUEST_BYTES)
        .with_allowed_origins(names.iter().map(|name| format!("http://{name}")))
        .with_allowed_hosts(names);
    let config_file = doors.worker().settings.own_file();
    let server = move || {
        Ok(Server::new(
            doors.clone(),
            client(grant.clone()),
            Some(config_file.clone()),
            Some(Entrance::Http),
        ))
    };
    StreamableHttpService::new(server, Arc::default(), config)
}

/// An HTTP client counts as a script, since no host vouches for it.
fn client(workspace: Option<Grant>) -> McpClient {
    McpClient {
        seat: None,
        harness: Harness::Shell,
        role: Role::Both,
        legacy_names: false,
        contract: Default::default(),
        tool_seconds: None,
        relay: RequestKey::generate(),
        cwd: String::new(),
        origin: Origin { pid: std::process::id(), home: None, access: Access::default() },
        workspace,
    }
}

/// Over HTTP there is no relay to confirm an offer, so it is taken out of the answer.
pub fn take_offer(context: &RequestContext<RoleServer>, offer: &mut Option<Offer>) {
    if let Some(offered) =
        context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get::<Offered>())
    {
        *locked(&offered.0) = offer.take();
    }
}

/// Confirms the offer at the end of the body, for which the connection asks only once it has taken
/// all the rest.
fn confirm_after(body: Body, offered: Offered, worker: Arc<Worker>) -> Body {
    let confirming = async move {
        let offer = locked(&offered.0).take();
        if let Some(offer) = offer {
            // Unconfirmed, the mail stays queued and offered, and its ACK will stand in for this.
            let _ = confirm(&worker, offer).await;
        }
        Ok(Bytes::new())
    };
    Body::from_stream(body.into_data_stream().chain(stream::once(confirming)))
}
