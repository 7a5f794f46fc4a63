//! A visible place for an agent. It only runs `courier attach`, so the agent keeps the environment
//! of the command that started it, and goes on if the pane is closed.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use courier_core::agents::{Placement, Record};
use courier_core::{Error, Result, Setup};

pub enum Multiplexer {
    Tmux(PathBuf),
    WindowsTerminal(PathBuf),
}

impl Multiplexer {
    /// The one that this process runs in.
    pub fn find() -> Result<Self> {
        let inside =
            |variable, program| env::var_os(variable).and_then(|_| which::which(program).ok());
        let tmux = inside("TMUX", "tmux").map(Self::Tmux);
        tmux.or_else(|| inside("WT_SESSION", "wt").map(Self::WindowsTerminal)).ok_or_else(|| {
            Error::refused(
                "there is no pane to open: this is neither tmux nor Windows Terminal. Run it in one, or add --headless (to a restore, --in headless).",
            )
        })
    }

    pub fn open(&self, setup: &Setup, record: &Record) -> Result<()> {
        let (Self::Tmux(program) | Self::WindowsTerminal(program)) = self;
        let words = [&setup.program, &"--db".into(), &setup.mailbox.database().into()]
            .map(|word: &PathBuf| self.escape(&word.to_string_lossy()));
        let mut command = Command::new(program);
        command.args(self.opening(record)).args(words).args(["attach", record.id.as_str()]);
        if matches!((self, record.placement), (Self::Tmux(_), Placement::Pane)) {
            // Otherwise each pane halves the last, and the fourth finds no room.
            command.args([";", "select-layout", "tiled"]);
        }
        let output = command.stdin(Stdio::null()).output();
        let output = output.map_err(|cause| Error::file("run", program, cause))?;
        if output.status.success() {
            return Ok(());
        }
        Err(Error::other(format!(
            "cannot open a {}: {}. Make room, or add --headless (to a restore, --in headless).",
            record.placement,
            String::from_utf8_lossy(&output.stderr).trim()
        )))
    }

    fn opening<'a>(&self, record: &'a Record) -> Vec<&'a str> {
        let title = record.label();
        match (self, record.placement) {
            (Self::Tmux(_), Placement::Window) => vec!["new-session", "-d", "-s", title, "--"],
            (Self::Tmux(_), Placement::Tab) => vec!["new-window", "-d", "-n", title, "--"],
            (Self::Tmux(_), _) => vec!["split-window", "-d", "--"],
            (_, Placement::Window) => vec!["-w", "new", "new-tab", "--title", title],
            (_, Placement::Tab) => vec!["-w", "0", "new-tab", "--title", title],
            _ => vec!["-w", "0", "split-pane", "--title", title],
        }
    }

    /// Both take a semicolon for the end of a command: tmux only at the end of a word.
    fn escape(&self, word: &str) -> String {
        match (self, word.strip_suffix(';')) {
            (Self::Tmux(_), Some(start)) => format!("{start}\\;"),
            (Self::Tmux(_), None) => word.to_owned(),
            (Self::WindowsTerminal(_), _) => word.replace(';', "\\;"),
        }
    }
}
