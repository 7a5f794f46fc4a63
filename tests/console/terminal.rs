//! The real binary in a pseudo-terminal, and the screen that it draws.

use std::io::{Read, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::support::{DEADLINE, Sandbox, eventually};

/// Windows' pseudo-console asks where the cursor is, and waits for the answer.
const CURSOR_QUERY: &[u8] = b"\x1b[6n";

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Arc<Mutex<Box<dyn Write + Send>>>,
    output: Arc<(Mutex<Output>, Condvar)>,
}

pub struct Output {
    pub parser: vt100::Parser,
    pub bytes: Vec<u8>,
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

impl Terminal {
    pub fn open(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self::start(Self::command(sandbox, args), 80, 24)
    }

    pub fn command(sandbox: &Sandbox, args: &[&str]) -> CommandBuilder {
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_courier"));
        command.args(args);
        command.cwd(&sandbox.home);
        command.env_clear();
        command.env("TERM", "xterm-256color");
        sandbox.environment().into_iter().for_each(|(name, value)| command.env(name, value));
        command
    }

    pub fn start(command: CommandBuilder, columns: u16, rows: u16) -> Self {
        let pty = native_pty_system().openpty(size(columns, rows)).unwrap();
        let output = Output { parser: vt100::Parser::new(rows, columns, 0), bytes: Vec::new() };
        let terminal = Self {
            child: pty.slave.spawn_command(command).unwrap(),
            keyboard: Arc::new(Mutex::new(pty.master.take_writer().unwrap())),
            master: pty.master,
            output: Arc::new((Mutex::new(output), Condvar::new())),
        };
        terminal.watch();
        terminal
    }

    fn watch(&self) {
        let mut reader = self.master.try_clone_reader().unwrap();
        let (shared, keyboard) = (self.output.clone(), self.keyboard.clone());
        thread::spawn(move || {
            let mut buffer = [0; 16_384];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                let bytes = &buffer[..count];
                if bytes.windows(CURSOR_QUERY.len()).any(|part| part == CURSOR_QUERY) {
                    keyboard.lock().unwrap().write_all(b"\x1b[1;1R").unwrap();
                }
                let mut output = shared.0.lock().unwrap();
                output.parser.process(bytes);
                output.bytes.extend(bytes);
                shared.1.notify_all();
            }
        });
    }

    pub fn output(&self) -> MutexGuard<'_, Output> {
        self.output.0.lock().unwrap()
    }

    pub fn press(&self, keys: &str) -> &Self {
        self.keyboard.lock().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    /// `button` is 0 for the left one, and 64 and 65 for the wheel. Positions count from 1.
    pub fn mouse(&self, button: u8, column: u16, row: u16) -> &Self {
        self.press(&format!("\x1b[<{button};{column};{row}M"))
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.output().parser.screen_mut().set_size(rows, columns);
        self.master.resize(size(columns, rows)).unwrap();
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Output) -> bool) -> &Self {
        let waited =
            self.output.1.wait_timeout_while(self.output(), DEADLINE, |output| !holds(output));
        let (output, wait) = waited.unwrap();
        let screen = output.parser.screen().contents();
        drop(output);
        assert!(!wait.timed_out(), "gave up waiting for {what}:\n{screen}");
        self
    }

    /// Waits until all the parts are on screen together.
    #[track_caller]
    pub fn shows(&self, parts: &[&str]) -> &Self {
        self.until(&format!("{parts:?}"), |output| {
            let screen = output.parser.screen().contents();
            parts.iter().all(|part| screen.contains(part))
        })
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    /// Waits for a clean exit that leaves the terminal as it was.
    #[track_caller]
    pub fn ends_restored(&mut self) {
        assert!(eventually("the console has ended", || self.child.try_wait().unwrap()).success());
        self.until("the terminal to be restored", |output| {
            let screen = output.parser.screen();
            let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
            !(screen.alternate_screen()
                || screen.hide_cursor()
                || screen.bracketed_paste()
                || has_mouse)
        });
    }
}

impl Drop for Terminal {
    /// Asks first, so that a demo stops its worker.
    fn drop(&mut self) {
        let _ = self.keyboard.lock().map(|mut keyboard| keyboard.write_all(b"\x03"));
        let began = std::time::Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) {
            if began.elapsed() > DEADLINE {
                let _ = self.child.kill();
            }
            thread::sleep(std::time::Duration::from_millis(10));
        }
    }
}
