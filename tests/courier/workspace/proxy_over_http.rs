//! The proxy's HTTP client, against small servers with one habit each.

use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use super::{chat, said, tool_names};
use crate::support::{Running, Sandbox, assert_contains, until};

/// Its path says how it behaves.
struct Fixture {
    server: Arc<Server>,
    /// The path of each request that carried the key.
    keyed: Arc<Mutex<Vec<String>>>,
}

impl Fixture {
    fn start() -> Self {
        let fixture =
            Self { server: Server::http("127.0.0.1:0").unwrap().into(), keyed: Arc::default() };
        let (server, keyed) = (fixture.server.clone(), fixture.keyed.clone());
        thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let path = request.url().to_owned();
                if request.headers().iter().any(|header| header.value == "the-key") {
                    keyed.lock().unwrap().push(path.clone());
                }
                let message = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                let (status, header, body) = answer(&path, &message);
                let header: Header = header.parse().unwrap();
                let _ = request.respond(
                    Response::from_string(body).with_status_code(status).with_header(header),
                );
            }
        });
        fixture
    }

    fn entry(&self, path: &str) -> Value {
        json!({"url": self.url(path), "headers": {"X-Key": "the-key"}})
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.server.server_addr())
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(path: &str, message: &Value) -> (u16, String, String) {
    let json = "Content-Type: application/json".to_owned();
    if let Some(target) = path.strip_prefix("/to?") {
        return (307, format!("Location: {target}"), String::new());
    }
    if path.starts_with("/missing") {
        return (404, "Content-Type: text/html".into(), format!("Cannot POST {path}"));
    }
    let info = json!({
        "protocolVersion": "2025-11-25", "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}},
        "serverInfo": {"name": "s", "version": "1"}, "instructions": "Count first.",
    });
    let tool = |name, support| json!({"name": name, "inputSchema": {}, "execution": {"taskSupport": support}});
    let mut result = match (message["method"].as_str(), path) {
        (Some("initialize"), "/stateless") => {
            let error = json!({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "no"}});
            return (404, json, error.to_string());
        }
        (Some("initialize"), _) => info,
        (Some("server/discover"), "/stateless") => {
            json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "instructions": "Count first."})
        }
        (Some("tools/list"), _) => {
            json!({"tools": [tool("count", "optional"), tool("ponder", "required")]})
        }
        (Some("tools/call"), _) => {
            json!({"content": [{"type": "text", "text": "3"}], "isError": false})
        }
        _ => return (if message.is_null() { 405 } else { 202 }, json, String::new()),
    };
    if path == "/stateless" {
        (result["resultType"], result["ttlMs"], result["cacheScope"]) =
            ("complete".into(), 0.into(), "private".into());
    }
    let response = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
    match path {
        "/events" => {
            (200, "Content-Type: text/event-stream".into(), format!("data: {response}\n\n"))
        }
        _ => (200, json, response.to_string()),
    }
}

#[test]
fn each_kind_of_server_gives_its_instructions_and_the_tools_that_can_be_called() {
    let (sandbox, fixture) = (Sandbox::new(), Fixture::start());
    let servers = json!({
        "plain": fixture.entry("/plain"), "events": fixture.entry("/events"),
        "stateless": fixture.entry("/stateless"), "moved": fixture.entry("/to?/plain"),
    });
    sandbox.write("mcp_servers.json", json!({"mcpServers": servers}).to_string());
    let mut client = chat(&sandbox, "read-only");
    let context = said(&mut client, "get_context", json!({}));
    let tools = tool_names(&mut client);
    for server in servers.as_object().unwrap().keys() {
        assert_eq!(said(&mut client, &format!("{server}__count"), json!({})), "3");
        assert!(
            tools.contains(&format!("{server}__count"))
                && !tools.contains(&format!("{server}__ponder"))
        );
        assert_contains(&context, &[&format!("{server}__TOOL here\n\nCount first.")]);
    }
}

#[test]
fn a_key_follows_no_redirect_to_another_origin_and_goes_through_no_proxy() {
    let (sandbox, fixture, other) = (Sandbox::new(), Fixture::start(), Fixture::start());
    let servers = json!({"away": fixture.entry(&format!("/to?{}", other.url("/plain"))), "plain": fixture.entry("/plain")});
    sandbox.write("mcp_servers.json", json!({"mcpServers": servers}).to_string());
    let mut worker = sandbox.command(&["worker"]);
    let _worker =
        Running::start(worker.env("HTTP_PROXY", other.url("")).env("ALL_PROXY", other.url("")));
    until("the worker runs", || sandbox.worker_pid().is_some());
    let mut client = chat(&sandbox, "read-only");
    assert_eq!(said(&mut client, "plain__count", json!({})), "3");
    let refusal = client.refused("away__count", json!({}));
    assert!(
        refusal.contains("HTTP 307") && !refusal.contains("::") && !refusal.contains("127.0.0.1"),
        "{refusal}"
    );
    assert!(!fixture.keyed.lock().unwrap().is_empty() && other.keyed.lock().unwrap().is_empty());
}

#[test]
fn an_error_page_that_repeats_the_address_is_not_passed_on() {
    let (sandbox, fixture) = (Sandbox::new(), Fixture::start());
    let servers = json!({"lost": fixture.entry("/missing?key=hidden")});
    sandbox.write("mcp_servers.json", json!({"mcpServers": servers}).to_string());
    let refusal = chat(&sandbox, "read-only").refused("lost__count", json!({}));
    assert!(refusal.contains("HTTP 404") && !refusal.contains("hidden"), "{refusal}");
}
