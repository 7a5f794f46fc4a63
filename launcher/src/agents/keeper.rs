//! The keeper: it holds one host's pseudo-terminal, and serves it on a socket until the host ends.

use std::io::{self, BufReader, Read, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use courier_core::agents::{
    Address, KEEPER_VARIABLE, KeeperRequest, Picture, Placement, Record, Roster, Size, State,
};
use courier_core::claim::Claim;
use courier_core::client::Client;
use courier_core::frame::{self, Frame};
use courier_core::launch::Start;
use courier_core::lock::{LOOK_INTERVAL, SETTLING_TIME};
use courier_core::mailbox::Reader;
use courier_core::protocol::{Reply, Request};
use courier_core::{Error, Result, Setup, limits, locked, platform};
use interprocess::local_socket::{Listener, ListenerOptions, Stream, prelude::*};
use portable_pty::{ExitStatus, native_pty_system};
use serde_json::{Value, json};

use super::layout::latest_session;
use super::terminal::{Terminal, pty_size};
use super::worktree::Occupancy;
use super::{command, enrol, restart};

pub const HEADLESS_SIZE: Size = Size { rows: 40, columns: 120 };
/// The output stays open for as long as an orphan holds it, and on Windows for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub(super) enum Ending {
    Exited(io::Result<ExitStatus>),
    Stopped,
    /// The keeper itself was told to end, as at a shutdown.
    Signalled,
    /// The host runs, but not as the agent that was asked for.
    Unfit(String),
}

/// What a keeper's threads share.
pub(super) struct Kept {
    pub setup: Setup,
    pub address: Address,
    pub endings: Sender<Ending>,
    terminal: Mutex<Terminal>,
    /// `None` once the agent has ended. Only `Keeper::run` writes its record after that.
    record: Mutex<Option<Record>>,
}

pub struct Keeper {
    kept: Arc<Kept>,
    endings: Receiver<Ending>,
    output_closed: Receiver<()>,
    /// Before `claim`, so that the worktree is vacant by the time the agent counts as ended.
    _worktree: Option<Occupancy>,
    claim: Claim,
}

impl Keeper {
    /// Starts the host. A failure is also left in the record, for whoever waits on that.
    pub fn start(setup: &Setup, mut record: Record, size: Size) -> Result<Self> {
        Self::open(setup, record.clone(), size).inspect_err(|error| {
            record.state = State::Failed { cause: error.message.clone(), screen: String::new() };
            let _ = Roster::of(&setup.mailbox).store(&record);
        })
    }

    fn open(setup: &Setup, mut record: Record, size: Size) -> Result<Self> {
        let roster = Roster::of(&setup.mailbox);
        let address = roster.address(&record.id)?;
        let mut claim = address
            .claim()?
            .ok_or_else(|| Error::refused("this agent already runs. `courier agents` lists it."))?;
        let listener = claim.listen(ListenerOptions::create_sync)?;
        let worktree = Occupancy::of_folder(&record.recipe.cwd);
        let harness = record.recipe.harness;
        record.recipe.state_variables.get_or_insert_with(|| restart::state_variables(harness));
        let command = command::build(setup, &record, address.path())?;
        let pty = native_pty_system().openpty(pty_size(size)).map_err(no_terminal)?;
        let output = pty.master.try_clone_reader().map_err(no_terminal)?;
        let input = pty.master.take_writer().map_err(no_terminal)?;
        let mut child = pty.slave.spawn_command(command).map_err(|cause| {
            Error::other(format!("cannot start {harness}: {cause}. Check that it runs by itself."))
        })?;
        record.process = child.process_id().and_then(platform::process_of);
        roster.store(&record)?;
        let (ending, endings) = mpsc::channel();
        let kept = Arc::new(Kept {
            setup: setup.clone(),
            address,
            endings: ending,
            terminal: Mutex::new(Terminal::new(pty.master, input, size)),
            record: Mutex::new(Some(record)),
        });
        let (closed, output_closed) = mpsc::channel();
        kept.in_background(move |kept| _ = kept.endings.send(Ending::Exited(child.wait())));
        kept.in_background(move |kept| {
            kept.follow(output);
            let _ = closed.send(());
        });
        kept.in_background(move |kept| kept.listen(&listener));
        kept.in_background(|kept| enrol::run(kept));
        let keeper = Self { kept, endings, output_closed, _worktree: worktree, claim };
        // Without a handler, a signal still closes the terminal, which hangs up on the host.
        let endings = keeper.kept.endings.clone();
        let _ = ctrlc::set_handler(move || _ = endings.send(Ending::Signalled));
        Ok(keeper)
    }

    pub fn address(&self) -> Address {
        self.kept.address.clone()
    }

    /// Ends the host, unless it has ended already.
    pub fn stopper(&self) -> impl Fn() + Send + use<> {
        let endings = self.kept.endings.clone();
        move || _ = endings.send(Ending::Stopped)
    }

    /// Returns the host's exit code, once it and all that it started have ended.
    pub fn run(mut self) -> Result<u32> {
        let ending = self.await_ending();
        let Some(mut record) = locked(&self.kept.record).take() else { return Ok(0) };
        let has_quit = matches!(&ending, Ending::Exited(Ok(status)) if status.success());
        let is_wrapped = record.placement == Placement::Wrapped;
        // What a host leaves behind when its own user quits it is that user's affair.
        if !(has_quit && is_wrapped) {
            let address = self.kept.address.path();
            platform::end_family(record.process.as_ref(), KEEPER_VARIABLE, address);
        }
        let _ = self.output_closed.recv_timeout(LAST_OUTPUT);
        let mut terminal = locked(&self.kept.terminal);
        terminal.dismiss_viewer();
        let has_died = matches!(ending, Ending::Exited(_)) && record.state == State::Ready;
        let (code, cause) = match ending {
            Ending::Stopped => (0, None),
            // Its record stays, for `courier resume --all` after a reboot.
            Ending::Signalled => {
                (0, Some("the process that kept its terminal was told to end".into()))
            }
            Ending::Exited(_) if has_quit && record.state == State::Ready => (0, None),
            Ending::Exited(Ok(status)) => (status.exit_code(), Some(describe(&status))),
            Ending::Exited(Err(cause)) => (1, Some(format!("it was lost: {cause}"))),
            Ending::Unfit(cause) => (1, Some(cause)),
        };
        let roster = Roster::of(&self.kept.setup.mailbox);
        match cause.filter(|_| !is_wrapped) {
            None => roster.forget(&record.id)?,
            Some(cause) => {
                record.was_ready = record.state == State::Ready;
                record.state = State::Failed { cause, screen: terminal.text() };
                roster.store(&record)?;
                if has_died {
                    drop(terminal);
                    // If this fails, the worker gives the agent's task to another member.
                    let _ = revive_if_needed(&self.kept.setup, &record);
                }
            }
        }
        Ok(code)
    }

    fn await_ending(&mut self) -> Ending {
        loop {
            match self.endings.recv_timeout(LOOK_INTERVAL) {
                Ok(ending) => return ending,
                Err(RecvTimeoutError::Disconnected) => return Ending::Stopped,
                // After a failure the agent runs on, and the next look tries again.
                Err(RecvTimeoutError::Timeout) => _ = self.restore_files(),
            }
        }
    }

    /// Puts back the lock, the socket and the record if one has gone. Without them nobody could
    /// find the agent, wake it or stop it.
    fn restore_files(&mut self) -> Result<()> {
        let roster = Roster::of(&self.kept.setup.mailbox);
        let has_record = self.kept.record().is_none_or(|record| roster.has_record(&record.id));
        if has_record && self.claim.is_in_place() {
            return Ok(());
        }
        thread::sleep(SETTLING_TIME);
        if let Some(listener) = self.claim.restore(ListenerOptions::create_sync)? {
            // The thread of the old socket sleeps on: nothing can connect to that any more.
            self.kept.in_background(move |kept| kept.listen(&listener));
        }
        self.kept.update(|_| {})
    }
}

/// Has an agent that has died started again, if a pool needs it. Only its keeper has the environment for that.
fn revive_if_needed(setup: &Setup, dead: &Record) -> Result<()> {
    let (session, is_needed) = Reader::open(&setup.mailbox)?
        .read(|view| Ok((latest_session(view, dead)?, view.has_pooled_tasks()?)))?;
    let Some(session) = session.filter(|_| is_needed) else { return Ok(()) };
    if !Client::new(setup, Start::Unattended)
        .request(&Request::MayResume { session: session.key() })?
    {
        return Ok(());
    }
    let mut resume = setup.command();
    resume
        .args(["resume", dead.id.as_str()])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    platform::spawn_detached(&mut resume)
        .map(drop)
        .map_err(|cause| Error::file("start", &setup.program, cause))
}

fn no_terminal(cause: impl std::fmt::Display) -> Error {
    Error::other(format!(
        "cannot open a pseudo-terminal: {cause}. On Windows that needs version 1809."
    ))
}

fn describe(status: &ExitStatus) -> String {
    match status.signal() {
        Some(signal) => format!("it was ended by a signal ({signal})"),
        None => format!("it exited with code {}", status.exit_code()),
    }
}

impl Kept {
    pub fn record(&self) -> Option<Record> {
        locked(&self.record).clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut Record)) -> Result<()> {
        locked(&self.record).as_mut().map_or(Ok(()), |record| {
            change(record);
            Roster::of(&self.setup.mailbox).store(record)
        })
    }

    fn in_background(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let kept = self.clone();
        thread::spawn(move || work(&kept));
    }

    fn follow(&self, mut output: impl Read) {
        let mut chunk = [0; 8_192];
        loop {
            match output.read(&mut chunk) {
                Ok(length @ 1..) => locked(&self.terminal).draw(&chunk[..length]),
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                _ => return,
            }
        }
    }

    fn listen(self: &Arc<Self>, listener: &Listener) {
        for stream in listener.incoming() {
            match stream {
                Ok(stream) if platform::is_own_user(stream.peer_creds()) => {
                    self.in_background(move |kept| kept.serve(stream))
                }
                _ => thread::sleep(POLL_INTERVAL),
            }
        }
    }

    fn serve(&self, stream: Stream) {
        let mut connection =
            Connection { stream: BufReader::new(stream), holds: false, output: None };
        while let Ok(Frame::Line(line)) = frame::read(&mut connection.stream, limits::REQUEST_BYTES)
        {
            let request = serde_json::from_slice(&line).map_err(Error::from);
            let answer = request.and_then(|request| self.obey(request, &mut connection));
            let stream = connection.stream.get_mut();
            if frame::write(stream, &answer.map_or_else(Reply::Error, Reply::Ok)).is_err() {
                break;
            }
            if let Some(output) = connection.output.take() {
                let _ = output.iter().try_for_each(|chunk| stream.write_all(&chunk));
                break;
            }
        }
        if connection.holds {
            locked(&self.terminal).release();
        }
    }

    fn obey(&self, request: KeeperRequest, connection: &mut Connection) -> Result<Value> {
        let record = self.record().ok_or_else(|| Error::refused("the agent is ending."))?;
        let mut terminal = locked(&self.terminal);
        match request {
            KeeperRequest::Look => {
                return Ok(json!(Picture { host: record.host, ..terminal.picture() }));
            }
            KeeperRequest::Press { keys, over } => {
                let is_unchanged = over.is_none_or(|seen| seen == terminal.text());
                return Ok(json!(is_unchanged.then(|| terminal.press(keys)).is_some()));
            }
            KeeperRequest::Paste { text } => terminal.paste(&text),
            KeeperRequest::Hold if terminal.hold() => connection.holds = true,
            KeeperRequest::Hold => {
                return Err(Error::refused("Courier is typing there. Try again."));
            }
            KeeperRequest::Keys { bytes } => terminal.take_user_keys(bytes),
            KeeperRequest::Resize(size) => terminal.resize(size),
            KeeperRequest::Watch(_)
                if record.placement == Placement::Wrapped && terminal.is_watched() =>
            {
                return Err(Error::refused(
                    "the agent is open in the terminal that ran `courier run`. `courier screen` reads it from here.",
                ));
            }
            KeeperRequest::Watch(size) => connection.output = Some(terminal.watch(size)),
            KeeperRequest::Tokens { total } => self.update(|record| record.tokens = Some(total))?,
            KeeperRequest::Stop => _ = self.endings.send(Ending::Stopped),
        }
        Ok(Value::Null)
    }
}

struct Connection {
    stream: BufReader<Stream>,
    holds: bool,
    output: Option<Receiver<Vec<u8>>>,
}
