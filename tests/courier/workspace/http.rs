use std::net::TcpListener;
use std::{fs, thread};

use serde_json::{Value, json};

use super::chat;
use crate::support::{Sandbox, assert_contains, text};

pub struct Http {
    pub url: String,
    pub bearer: String,
}

impl Http {
    pub fn serve(sandbox: &Sandbox, settings: &str) -> Self {
        sandbox
            .configure(&format!("[workspace]\nhttp = true\naddress = '127.0.0.1:0'\n{settings}"));
        let url = text(&sandbox.json(&["workspace"])["url"]);
        Self { url, bearer: format!("Bearer {}", sandbox.ok(&["workspace", "--token"])) }
    }

    fn post(
        &self,
        headers: &[(&str, &str)],
        method: &str,
        params: Value,
    ) -> Result<(u16, String), ureq::Error> {
        let agent = ureq::Agent::from(
            ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build(),
        );
        let request = agent.post(&self.url).header("accept", "application/json, text/event-stream");
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut response = request.content_type("application/json").send(body.to_string())?;
        Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
    }

    fn status(&self, headers: &[(&str, &str)]) -> u16 {
        self.post(headers, "tools/list", json!({})).unwrap().0
    }

    pub fn call(&self, tool: &str, arguments: Value) -> String {
        let params = json!({"name": tool, "arguments": arguments});
        let (_, body) =
            self.post(&[("authorization", &self.bearer)], "tools/call", params).unwrap();
        text(&serde_json::from_str::<Value>(&body).expect(&body)["result"]["content"][0]["text"])
    }
}

#[test]
fn a_request_needs_the_token_and_our_own_host_and_origin() {
    let sandbox = Sandbox::new();
    let http = Http::serve(&sandbox, "");
    let token = ("authorization", http.bearer.as_str());
    assert_eq!(http.status(&[token]), 200);
    assert_eq!(http.status(&[token, ("origin", http.url.trim_end_matches("/mcp"))]), 200);
    for wrong in [
        &[][..],
        &[("authorization", "Bearer ")],
        &[("authorization", &format!("{}0", http.bearer))],
    ] {
        assert_eq!(http.status(wrong), 401);
    }
    for foreign in [
        ("host", "rebound.example"),
        ("origin", "http://page.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        assert_eq!(http.status(&[token, foreign]), 403, "{foreign:?}");
    }
    assert!(!sandbox.log().contains(&http.bearer["Bearer ".len()..]));
    fs::remove_file(sandbox.db.with_extension("sqlite3.token")).unwrap();
    assert_eq!(http.status(&[token]), 401);
}

#[test]
fn with_no_project_it_carries_mail_and_nothing_else() {
    let sandbox = Sandbox::new();
    let http = Http::serve(&sandbox, "");
    sandbox.ok(&["join", "chat"]);
    let id = sandbox.send("chat", "登录");
    assert_contains(
        &http.call("courier_receive_messages", json!({"caller_session_id": "chat"})),
        &["登录"],
    );
    assert_eq!(sandbox.status(&id)["state"], "delivered");
    assert_contains(&http.call("read_file", json!({"path": "apps.toml"})), &["no tool"]);
    let attaching = json!({"alias": "chat", "body": "x", "attachments": [sandbox.apps]});
    assert_contains(&http.call("courier_send_message", attaching), &["only a project's files"]);
}

#[test]
fn it_follows_the_config_file_with_no_restart() {
    let sandbox = Sandbox::new();
    sandbox.write("project/a.txt", "old");
    let project = format!("project = '{}'\n", sandbox.home.join("project").display());
    let write = json!({"path": "a.txt", "content": "new"});
    assert_contains(
        &Http::serve(&sandbox, &project).call("write_file", write.clone()),
        &["read-only"],
    );
    let http = Http::serve(&sandbox, &format!("{project}mode = 'workspace-write'"));
    http.call("write_file", write);
    assert_eq!(http.call("read_file", json!({"path": "a.txt"})), "new");
    sandbox.configure("");
    let after = http.post(&[("authorization", &http.bearer)], "tools/list", json!({}));
    assert_eq!(after.unwrap().0, 503);
    assert_eq!(sandbox.json(&["workspace"])["url"], Value::Null);
}

#[test]
fn a_taken_port_or_a_public_address_is_reported_and_mail_goes_on() {
    let sandbox = Sandbox::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    sandbox.configure(&format!("[workspace]\nhttp = true\naddress = '{address}'"));
    assert_contains(
        &sandbox.refused(&["workspace"]),
        &[&address.to_string(), "[workspace] address"],
    );
    assert!(!sandbox.run(&["workspace"]).stdout.contains("http = true"));
    assert_contains(&sandbox.run(&["doctor"]).stdout, &[&address.to_string()]);
    sandbox.ok(&["join", "peer"]);
    sandbox.configure("[workspace]\naddress = '0.0.0.0:9999'");
    assert_contains(&sandbox.refused(&["workspace"]), &["line 2", "loopback"]);
}

#[test]
fn a_search_asks_the_configured_searxng_and_explains_its_refusal() {
    let sandbox = Sandbox::new();
    let mut client = chat(&sandbox, "read-only");
    assert_contains(&client.refused("web_search", json!({"query": "x"})), &["searxng_url"]);
    let engine = tiny_http::Server::http("127.0.0.1:0").unwrap();
    sandbox.configure(&format!("[workspace]\nsearxng_url = 'http://{}/'", engine.server_addr()));
    let asked = thread::spawn(move || {
        let results = json!({"results": [{"title": "T", "url": "u", "content": "c", "score": 1}, {"title": "2"}]});
        [200, 403].map(|status| {
            let request = engine.recv().unwrap();
            let url = request.url().to_owned();
            request
                .respond(
                    tiny_http::Response::from_string(results.to_string()).with_status_code(status),
                )
                .unwrap();
            url
        })
    });
    let found = client.call("web_search", json!({"query": "é&x=1", "limit": 1}));
    assert_eq!(found["results"], json!([{"title": "T", "url": "u", "snippet": "c"}]));
    assert_contains(&client.refused("web_search", json!({"query": "x"})), &["search.formats"]);
    assert_eq!(asked.join().unwrap()[0], "/search?q=%C3%A9%26x%3D1&format=json");
}
