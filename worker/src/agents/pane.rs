//! A tmux pane that the operator reads, types into or goes to. It is found by the process in front of it.

use std::process::Command;
use std::time::Duration;

use courier_core::agents::{Console, Picture, Size};
use courier_core::model::{Pane, Process};
use courier_core::{Error, Result};

use crate::routes::terminal::{foreground, tmux};

const PATIENCE: Duration = Duration::from_secs(5);

pub struct TmuxPane {
    pane: Pane,
    tty: String,
    front: Process,
}

fn ask<T>(tmux: impl Future<Output = Result<T, String>>) -> Result<T> {
    let answer = super::block_on(async { tokio::time::timeout(PATIENCE, tmux).await })?;
    let answer = answer.unwrap_or_else(|_| Err("tmux did not answer".into()));
    answer.map_err(|why| Error::refused(format!("{why}. Go to the session's terminal.")))
}

/// Stands for the server that a plain `tmux` would use here.
fn pane_of_own_server() -> Option<Pane> {
    let program = which::which("tmux").ok()?;
    let output = Command::new(&program)
        .args(["display-message", "-p", "#{socket_path} #{pane_id}"])
        .output()
        .ok()?;
    let (server, id) = str::from_utf8(&output.stdout).ok()?.trim_end().rsplit_once(' ')?;
    Some(Pane { server: server.into(), id: id.into(), program })
}

impl TmuxPane {
    /// The panes that have one of the processes in front, on the server of `near` or else on the caller's.
    pub fn showing(processes: &[Process], near: Option<&Pane>) -> Result<Vec<Self>> {
        let Some(near) = near.cloned().or_else(pane_of_own_server) else { return Ok(Vec::new()) };
        ask(async {
            let mut found = Vec::new();
            for (pane, tty) in tmux::panes_beside(&near).await? {
                for process in processes {
                    if foreground::owns(process, &tty).await {
                        found.push(Self { pane, tty, front: process.clone() });
                        break;
                    }
                }
            }
            Ok(found)
        })
    }

    pub fn id(&self) -> &str {
        &self.pane.id
    }

    /// Returns whether a terminal now shows the pane.
    pub fn focus(&self) -> Result<bool> {
        ask(tmux::select(&self.pane))
    }

    /// Keys for a host that has just quit would go to its shell.
    async fn check_front(&self) -> Result<(), String> {
        let is_there = foreground::owns(&self.front, &self.tty).await;
        is_there.then_some(()).ok_or_else(|| "the session's host has left its pane".into())
    }
}

impl Console for TmuxPane {
    fn look(&mut self) -> Result<Picture> {
        let tmux::Capture { screen, title, .. } = ask(tmux::capture(&self.pane))?;
        let (rows, columns) = screen.size();
        Ok(Picture::of_rows(Size { rows, columns }, screen.rows(0, columns), title))
    }

    fn paste(&mut self, text: &str) -> Result<()> {
        ask(async {
            self.check_front().await?;
            tmux::paste(&self.pane, text).await
        })
    }

    fn press(&mut self, keys: &str) -> Result<()> {
        ask(async {
            self.check_front().await?;
            tmux::press(&self.pane, keys).await
        })
    }
}
