//! Trying the registered driver, to see that its policy holds.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use courier_core::client::within;
use courier_core::command::clean_command;
use courier_core::{frame, platform};
use serde_json::{Value, json};
use toml_edit::Item;

use super::policy_of;

const PATIENCE: Duration = Duration::from_secs(30);

/// The hole in the policy, if there is one.
pub fn probe(server: &Item) -> io::Result<Option<&'static str>> {
    if policy_of(server).is_some_and(|policy| !Path::new(policy).is_file()) {
        return Ok(Some("its policy file is missing, so the driver does not start"));
    }
    let program = server
        .get("command")
        .and_then(Item::as_str)
        .ok_or_else(|| io::Error::other("its entry has no command"))?;
    let arguments = server
        .get("args")
        .and_then(Item::as_array)
        .into_iter()
        .flatten()
        .filter_map(|argument| argument.as_str());
    let variables = server
        .get("env")
        .and_then(Item::as_table_like)
        .into_iter()
        .flat_map(|variables| variables.iter());
    let mut command = clean_command(&platform::canonical(Path::new(program)));
    command
        .args(arguments)
        .envs(variables.filter_map(|(name, value)| Some((name, value.as_str()?))));
    let mut driver = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let pipes = driver.stdin.take().zip(driver.stdout.take());
    let found = pipes.and_then(|(input, output)| {
        within(PATIENCE, move || find_hole(input, BufReader::new(output)))
    });
    let _ = driver.kill().and_then(|()| driver.wait());
    found.unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into()))
}

fn find_hole(mut input: impl Write, output: impl BufRead) -> io::Result<Option<&'static str>> {
    let mut replies = output
        .lines()
        .map_while(io::Result::ok)
        .filter_map(|line| serde_json::from_str::<Value>(&line).ok());
    let mut ask = |method: &str, params: Value| -> io::Result<Value> {
        frame::write(
            &mut input,
            &json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}),
        )?;
        let mut reply =
            replies.find(|reply| reply["id"] == method).ok_or(io::ErrorKind::UnexpectedEof)?;
        if method == "initialize" {
            frame::write(
                &mut input,
                &json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
            )?;
        }
        Ok(reply["result"].take())
    };
    let client = json!({"name": "courier-doctor", "version": env!("CARGO_PKG_VERSION")});
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
    )?;
    let tools = ask("tools/list", json!({}))?;
    let lists = |name| {
        tools["tools"].as_array().is_some_and(|tools| tools.iter().any(|tool| tool["name"] == name))
    };
    if lists("bring_to_front") || lists("launch_app") {
        return Ok(Some(
            "the driver offers tools that raise or start windows, so it has no policy",
        ));
    }
    if !lists("click") || !lists("get_window_state") {
        return Ok(Some("the driver offers no `click` or no `get_window_state`"));
    }
    // It names no window and no point, so nothing is clicked even if the policy lets it through.
    let click =
        ask("tools/call", json!({"name": "click", "arguments": {"delivery_mode": "foreground"}}))?;
    let denied =
        click["isError"] == true && click["structuredContent"]["code"] == "permission_denied";
    Ok((!denied).then_some("the policy does not deny a foreground click"))
}
