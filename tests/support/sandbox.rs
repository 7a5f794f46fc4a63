use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{DEADLINE, eventually, until};

pub const BINARY: &str = env!("CARGO_BIN_EXE_courier");

/// A throw-away home. Commands run in it with a cleared environment, and its worker ends with it.
pub struct Sandbox {
    pub home: PathBuf,
    pub db: PathBuf,
    pub apps: PathBuf,
    _folder: TempDir,
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = TempDir::with_prefix("courier-").unwrap();
        let home = courier_core::platform::canonical(folder.path());
        // A send is refused while the config file that is named is not there.
        std::fs::write(home.join("apps.toml"), "").unwrap();
        Self {
            db: home.join("mail").join("box.sqlite3"),
            apps: home.join("apps.toml"),
            home,
            _folder: folder,
        }
    }

    /// With a script that receives as `eng`.
    pub fn joined() -> Self {
        let sandbox = Self::new();
        sandbox.ok(&["join", "eng"]);
        sandbox
    }

    pub fn with_session(harness: &str, name: &str) -> Self {
        let sandbox = Self::new();
        sandbox.open_session(harness, name);
        sandbox
    }

    pub fn environment(&self) -> Vec<(&'static str, PathBuf)> {
        let mut variables =
            vec![("COURIER_DB", self.db.clone()), ("HARNESS_COURIER_APPS", self.apps.clone())];
        variables.extend(
            ["HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP", "PATH"]
                .map(|name| (name, self.home.clone())),
        );
        // Windows cannot open a socket without it.
        variables.extend(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root.into())));
        variables
    }

    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(self.environment()).current_dir(&self.home);
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(args);
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(&mut self.command(args))
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.spawn(args).finish()
    }

    pub fn run_with(&self, args: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut running = self.spawn(args);
        running.write(input.as_ref());
        running.finish()
    }

    /// The trimmed output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let run = self.run(args);
        assert_eq!(run.code, Some(0), "{args:?}: {run:?}");
        run.stdout.trim().to_owned()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat())).unwrap()
    }

    /// The error of a command that must be refused.
    #[track_caller]
    pub fn refused(&self, args: &[&str]) -> String {
        let run = self.run(args);
        assert_eq!(run.code, Some(1), "{args:?}: {run:?}");
        run.stderr
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// A copy of the binary, ready to run.
    pub fn copy_program(&self, path: impl AsRef<Path>) -> PathBuf {
        let copy = self.write(path.as_ref().with_extension(std::env::consts::EXE_EXTENSION), "");
        fs::remove_file(&copy).and_then(|()| fs::copy(BINARY, &copy)).unwrap();
        // A parallel test's child can hold the fresh copy open for a moment, which makes it busy.
        eventually("the copy runs", || self.program(&copy).arg("--version").output().ok());
        copy
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.home.join(path)).unwrap()
    }

    pub fn configure(&self, toml: &str) {
        self.write(&self.apps, toml);
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.db.with_extension("sqlite3.log")).unwrap_or_default()
    }

    /// Runs a hook as a child of this process, which Courier then takes for the session's host.
    pub fn hook(&self, harness: &str, session: &str, event: &str, mut payload: Value) -> Run {
        (payload["hook_event_name"], payload["session_id"]) = (json!(event), json!(session));
        self.run_with(&["hook", "--harness", harness], payload.to_string())
    }

    /// Registers a session, and binds the alias of the same name to it.
    pub fn open_session(&self, harness: &str, name: &str) {
        self.start_worker();
        self.hook(harness, name, "SessionStart", json!({"cwd": self.home}));
        self.ok(&["bind", name, "--harness", harness, "--session", name]);
    }

    /// A hook would start it too, but gives up after two seconds on a loaded machine.
    pub fn start_worker(&self) {
        self.ok(&["call", "courier_list_sessions"]);
    }

    /// A bare connection to the running worker.
    #[cfg(unix)]
    pub fn connect(&self) -> std::os::unix::net::UnixStream {
        std::os::unix::net::UnixStream::connect(self.db.with_extension("sqlite3.sock")).unwrap()
    }

    pub fn send(&self, alias: &str, body: &str) -> String {
        self.ok(&["send", alias, body])
    }

    pub fn status(&self, id: &str) -> Value {
        self.json(&["status", id])
    }

    pub fn job(&self, id: &str) -> Value {
        self.status(id)["dispatch_queue"].take()
    }

    /// The job, once its `field` is `value`.
    #[track_caller]
    pub fn await_job(&self, id: &str, field: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        eventually(&format!("the job's {field} is {value}"), || {
            Some(self.job(id)).filter(|job| job[field] == value)
        })
    }

    #[track_caller]
    pub fn await_state(&self, id: &str, state: &str) {
        until(&format!("the message is {state}"), || self.status(id)["state"] == state);
    }

    pub fn message_count(&self) -> u64 {
        self.json(&["list"])["total"].as_u64().unwrap()
    }

    pub fn worker_pid(&self) -> Option<u64> {
        self.json(&["status"])["worker"]["pid"].as_u64()
    }

    pub fn kill_worker(&self) {
        let pid = self.worker_pid().expect("a running worker");
        kill(pid, "KILL");
        until("the worker is gone", || self.worker_pid() != Some(pid));
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = self.command(&["worker", "--stop"]).output();
    }
}

pub fn kill(pid: u64, signal: &str) {
    let status = if cfg!(windows) {
        // Wine at times fails to start a program that is to inherit the test's own streams.
        let ran = Command::new("taskkill").args(["/F", "/PID", &pid.to_string()]).output();
        ran.map(|ran| ran.status)
    } else {
        Command::new("/bin/sh").args(["-c", &format!("kill -{signal} {pid}")]).status()
    };
    assert!(status.unwrap().success());
}

/// A command in progress. It is killed if it is dropped.
pub struct Running {
    pub child: Child,
    pub stdout: Receiver<String>,
    pub stderr: Receiver<String>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            stdout: lines(child.stdout.take().unwrap()),
            stderr: lines(child.stderr.take().unwrap()),
            child,
        }
    }

    /// A command may refuse its input before it has read all of it.
    pub fn write(&mut self, input: &[u8]) {
        let _ = self.child.stdin.as_mut().unwrap().write_all(input);
    }

    #[track_caller]
    pub fn line(&self) -> String {
        self.stdout.recv_timeout(DEADLINE).expect("a line on stdout")
    }

    #[track_caller]
    pub fn error_line(&self) -> String {
        self.stderr.recv_timeout(DEADLINE).expect("a line on stderr")
    }

    /// Closes its input, and waits for it to end and for its pipes to close.
    pub fn finish(mut self) -> Run {
        drop(self.child.stdin.take());
        let drain = |lines: &Receiver<String>| {
            let next = || match lines.recv_timeout(DEADLINE) {
                Err(mpsc::RecvTimeoutError::Timeout) => panic!("the command's output stayed open"),
                line => line.ok(),
            };
            std::iter::from_fn(next).collect()
        };
        let (stdout, stderr) = (drain(&self.stdout), drain(&self.stderr));
        Run { code: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn lines(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), String::new());
        while pipe.read_line(&mut line).is_ok_and(|read| read > 0)
            && sender.send(std::mem::take(&mut line)).is_ok()
        {}
    });
    receiver
}
