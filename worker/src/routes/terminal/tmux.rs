//! Reading a tmux pane and writing to it. An error is a reason, fit to show.

use std::process::Stdio;

use courier_core::command::clean_command;
use courier_core::model::Pane;
use tokio::process::Command;

/// The title comes last, since it may hold spaces.
const FACTS: &str = "#{pane_width} #{pane_height} #{||:#{pane_in_mode},#{pane_input_off}} #{pane_tty} #{pane_title}";

pub struct Capture {
    pub screen: vt100::Screen,
    pub title: String,
    pub tty: String,
}

pub async fn capture(pane: &Pane) -> Result<Capture, String> {
    let id = pane.id.as_str();
    let commands =
        ["display-message", "-p", "-t", id, FACTS, ";", "capture-pane", "-p", "-e", "-t", id];
    let output = run(pane, &commands).await?;
    let unexpected = || "tmux did not describe the session's pane".to_owned();
    let (facts, rows) = output.split_once('\n').ok_or_else(unexpected)?;
    let facts: Vec<_> = facts.splitn(5, ' ').collect();
    let [width, height, is_diverted, tty, title] = facts[..] else { return Err(unexpected()) };
    if is_diverted != "0" {
        return Err("the pane is in copy mode, or its input is off".into());
    }
    let size =
        |text: &str| text.parse::<u16>().ok().filter(|size| *size > 1).ok_or_else(unexpected);
    let mut parser = vt100::Parser::new(size(height)?, size(width)?, 0);
    for (row, line) in rows.lines().enumerate() {
        // Each row is placed, so that a glyph which tmux measures differently shifts no other.
        parser.process(format!("\x1b[{};1H\x1b[K{line}", row + 1).as_bytes());
    }
    Ok(Capture { screen: parser.screen().clone(), title: title.to_owned(), tty: tty.to_owned() })
}

pub async fn paste(pane: &Pane, text: &str) -> Result<(), String> {
    write(pane, text, "-dp").await
}

/// Not with `send-keys`, which `synchronize-panes` would repeat in the window's other panes.
pub async fn press(pane: &Pane, keys: &str) -> Result<(), String> {
    write(pane, keys, "-d").await
}

/// Every pane of the same server, each with its terminal device.
pub async fn panes_beside(pane: &Pane) -> Result<Vec<(Pane, String)>, String> {
    let listing = run(pane, &["list-panes", "-a", "-F", "#{pane_id} #{pane_tty}"]).await?;
    // A window that several sessions share is listed for each.
    let rows: std::collections::BTreeSet<_> =
        listing.lines().filter_map(|row| row.split_once(' ')).collect();
    Ok(rows
        .into_iter()
        .map(|(id, tty)| (Pane { id: id.into(), ..pane.clone() }, tty.into()))
        .collect())
}

/// Makes it the current pane of its session. Returns whether a terminal now shows that session.
pub async fn select(pane: &Pane) -> Result<bool, String> {
    let id = pane.id.as_str();
    run(pane, &["select-window", "-t", id, ";", "select-pane", "-t", id]).await?;
    Ok(run(pane, &["switch-client", "-t", id]).await.is_ok())
}

/// Through a buffer of its own, so that the user's stay as they are.
async fn write(pane: &Pane, text: &str, flags: &str) -> Result<(), String> {
    let buffer = format!("courier-{}-{}", std::process::id(), pane.id);
    // tmux takes a semicolon at the end of a word for the end of a command.
    let text = text.strip_suffix(';').map_or(text.to_owned(), |start| format!("{start}\\;"));
    let set = ["set-buffer", "-b", &buffer, "--", &text, ";"];
    run(pane, &[&set[..], &["paste-buffer", flags, "-b", &buffer, "-t", &pane.id]].concat())
        .await
        .map(drop)
}

async fn run(pane: &Pane, commands: &[&str]) -> Result<String, String> {
    let mut tmux = Command::from(clean_command(&pane.program));
    tmux.arg("-u")
        .arg("-S")
        .arg(&pane.server)
        .args(commands)
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    let output = tmux.output().await.map_err(|cause| format!("cannot run tmux: {cause}"))?;
    if !output.status.success() {
        return Err(format!("tmux cannot reach pane {}", pane.id));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
