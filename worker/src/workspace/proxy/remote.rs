//! Streamable HTTP to a proxied server: rmcp's transport, on a client that keeps the user's token at one address.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse as Posted,
};
use serde_json::{Value, json};

use super::callable;
use crate::runtime::web;

const MOST_REDIRECTS: usize = 5;

type Headers = HashMap<HeaderName, HeaderValue>;
type Failure = StreamableHttpError<reqwest::Error>;

/// rmcp's client, with two things added: it leaves out the tools that cannot be called, and it notices a
/// lost session that is not announced by 404.
#[derive(Clone)]
pub struct Remote(Client);

pub fn transport(
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<StreamableHttpClientTransport<Remote>, String> {
    let headers: HashMap<_, _> = headers.clone().into_iter().collect();
    let headers =
        HeaderMap::try_from(&headers).map_err(|_| "one of its headers is not valid in HTTP")?;
    web::choose_cryptography();
    let client = Client::builder()
        .no_proxy()
        .redirect(Policy::custom(within_its_origin))
        .user_agent(web::USER_AGENT)
        .default_headers(headers)
        // A connection whose last stream was not read to its end would stall the next request.
        .pool_max_idle_per_host(0);
    // A machine with no certificates can still reach a local server.
    let client = if url.starts_with("http:") { client.tls_certs_only([]) } else { client };
    let client = client.build().map_err(|cause| root_of(&cause))?;
    let config = StreamableHttpClientTransportConfig::with_uri(url).reinit_on_expired_session(true);
    Ok(StreamableHttpClientTransport::with_client(Remote(client), config))
}

/// Another origin must not get the headers. Only 307 and 308 keep a request's body.
fn within_its_origin(attempt: Attempt) -> Action {
    let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
    let is_same_origin =
        attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_body && is_same_origin && attempt.previous().len() <= MOST_REDIRECTS {
        attempt.follow()
    } else {
        let status = attempt.status();
        attempt.error(format!(
            "it answered HTTP {status}, and Courier follows only a 307 or 308 within one origin"
        ))
    }
}

/// A transport's failure in words, without its address, which may hold a key.
pub fn explain(cause: &(dyn Error + 'static)) -> String {
    match cause.downcast_ref::<Failure>() {
        Some(Failure::AuthRequired(_)) => "it answered HTTP 401 Unauthorized".into(),
        Some(Failure::InsufficientScope(_)) => "it answered HTTP 403 Forbidden".into(),
        Some(Failure::Client(cause)) => root_of(cause),
        // After the status comes the body, and an error page often repeats the address.
        Some(Failure::UnexpectedServerResponse(words)) => match words.split_once(':') {
            Some((status, _)) if status.starts_with("HTTP ") => format!("it answered {status}"),
            _ => "its answer was not MCP".into(),
        },
        _ => cause.to_string(),
    }
}

fn root_of(cause: &reqwest::Error) -> String {
    let root = std::iter::successors(cause.source(), |cause| (*cause).source()).last();
    let status = cause.status().map(|status| format!("it answered HTTP {status}"));
    root.map(ToString::to_string).or(status).unwrap_or_else(|| "the request failed".into())
}

/// Where and as whom a message was posted, for a second question.
struct Line<'a> {
    client: &'a Client,
    uri: Arc<str>,
    session: Option<Arc<str>>,
    headers: Headers,
}

impl Line<'_> {
    async fn ask(&self, message: &Value) -> Result<reqwest::Response, Failure> {
        let mut request =
            self.client.post(&*self.uri).headers(self.headers.clone().into_iter().collect());
        if let Some(session) = &self.session {
            request = request.header("mcp-session-id", &**session);
        }
        let request = request.header(ACCEPT, "application/json, text/event-stream").json(message);
        request.send().await.map_err(Failure::Client)
    }

    /// Many servers answer 400 for a session that they do not know, where the specification asks for 404.
    async fn has_lost_session(&self) -> bool {
        let ping = json!({"jsonrpc": "2.0", "id": "courier-ping", "method": "ping"});
        self.session.is_some()
            && self.ask(&ping).await.is_ok_and(|answer| answer.status() == StatusCode::BAD_REQUEST)
    }

    async fn only_callable(&self, listing: &Value, posted: Posted) -> Result<Posted, Failure> {
        Ok(match posted {
            Posted::Sse(events, session) => {
                let events = events.map_ok(|mut event| {
                    event.data = event.data.map(callable::in_text);
                    event
                });
                Posted::Sse(events.boxed(), session)
            }
            // rmcp has parsed this one, and dropped the field that tells.
            Posted::Json(JsonRpcMessage::Response(_), session) => {
                let whole = self.ask(listing).await?.text().await.map_err(Failure::Client)?;
                Posted::Json(serde_json::from_str(&callable::in_text(whole))?, session)
            }
            other => other,
        })
    }
}

impl StreamableHttpClient for Remote {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Posted, Failure> {
        let line = Line {
            client: &self.0,
            uri: uri.clone(),
            session: session.clone(),
            headers: headers.clone(),
        };
        let is_listing = matches!(&message, JsonRpcMessage::Request(it) if matches!(it.request, ClientRequest::ListToolsRequest(_)));
        let listing = is_listing.then(|| json!(message));
        let posted = self.0.post_message(uri, message, session, token, headers).await;
        let is_refused = matches!(
            posted,
            Ok(Posted::Json(JsonRpcMessage::Error(_), _))
                | Err(Failure::UnexpectedServerResponse(_))
        );
        if is_refused && line.has_lost_session().await {
            // The server has not run the request, so rmcp opens a new session and repeats it.
            return Err(Failure::SessionExpired);
        }
        match listing {
            Some(listing) => line.only_callable(&listing, posted?).await,
            None => posted,
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Failure> {
        self.0.get_stream(uri, session, last_event, token, headers).await
    }
}
