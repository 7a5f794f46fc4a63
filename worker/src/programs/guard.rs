//! `courier guard`: the parent of every check, and of every command and proxied server that a workspace starts.
//!
//! When its program exits or its own input closes, it ends everything that the program started.
//! The worker holds that input, so a timeout, a cancelled call and a killed worker all leave nothing behind.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use courier_core::command::clean_command;
use courier_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::platform::{self, Fence};

/// How long a server has to end by itself once its input has closed.
const SERVER_GRACE: Duration = Duration::from_secs(1);
/// The shell's code for a command that could not be run.
const NOT_RUN: u8 = 126;

#[derive(Serialize, Deserialize)]
pub enum Job {
    Shell {
        command: String,
        fence: Option<Fence>,
        /// Its errors go to stdout too, so that a log has all in the order in which it was printed.
        #[serde(default)]
        is_one_stream: bool,
    },
    Server {
        program: PathBuf,
        arguments: Vec<String>,
    },
}

enum Ending {
    Exited(i32),
    InputClosed,
}

impl Job {
    /// The guard for this job, with all three of its streams piped.
    pub fn command(&self, courier: &Path) -> Result<tokio::process::Command> {
        let mut command = clean_command(courier);
        command.arg("guard").arg(serde_json::to_string(self)?);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        platform::prepare_guard(&mut command);
        Ok(command.into())
    }

    fn spawn(self) -> io::Result<Child> {
        let (mut command, input, fence) = match self {
            Self::Shell { command, fence, is_one_stream } => {
                let mut command = courier_core::platform::shell(&command);
                if is_one_stream {
                    command.stderr(io::stdout());
                }
                (command, Stdio::null(), fence)
            }
            Self::Server { program, arguments } => {
                let mut command = Command::new(program);
                command.args(arguments);
                (command, Stdio::piped(), None)
            }
        };
        platform::adopt_descendants(command.stdin(input))?;
        match fence {
            Some(fence) => platform::spawn_confined(&mut command, &fence),
            None => command.spawn(),
        }
    }
}

/// Runs the job, and returns its exit code.
pub fn guard(job: &str) -> i32 {
    run(job).unwrap_or_else(|cause| {
        let _ = writeln!(io::stderr(), "courier: {cause}");
        NOT_RUN.into()
    })
}

fn run(job: &str) -> Result<i32> {
    let mut child = serde_json::from_str::<Job>(job)?
        .spawn()
        .map_err(|cause| Error::other(format!("cannot start the program: {cause}")))?;
    let pid = child.id();
    let input = child.stdin.take();
    let grace = if input.is_some() { SERVER_GRACE } else { Duration::ZERO };
    let (endings, ended) = mpsc::channel();
    let on_exit = endings.clone();
    thread::spawn(move || {
        on_exit.send(Ending::Exited(child.wait().map_or(1, platform::exit_code)))
    });
    thread::spawn(move || pass_input(input, &endings));
    let ending = match ended.recv() {
        Ok(Ending::InputClosed) => ended.recv_timeout(grace).ok(),
        ending => ending.ok(),
    };
    platform::end_descendants(pid);
    Ok(if let Some(Ending::Exited(code)) = ending { code } else { 1 })
}

/// Another thread does the writing, so that a program that has stopped reading cannot hide the end of the input.
fn pass_input(input: Option<ChildStdin>, endings: &Sender<Ending>) {
    let (chunks, queued) = mpsc::channel::<Vec<u8>>();
    if let Some(mut input) = input {
        thread::spawn(move || queued.iter().try_for_each(|chunk| input.write_all(&chunk)));
    }
    let mut buffer = [0; 16 * 1024];
    while let Ok(count @ 1..) = io::stdin().read(&mut buffer) {
        let _ = chunks.send(buffer[..count].to_vec());
    }
    let _ = endings.send(Ending::InputClosed);
}
