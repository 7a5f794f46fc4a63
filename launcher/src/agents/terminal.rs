//! A keeper's terminal: the screen as the host has drawn it, and the one way to its keyboard.

use std::io::Write;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TrySendError};
use std::thread;
use std::time::{Duration, Instant};

use courier_core::agents::{Picture, Size};
use courier_core::platform;
use portable_pty::{MasterPty, PtySize};

/// A worker that hangs must not take the keyboard with it.
const LONGEST_HOLD: Duration = Duration::from_secs(20);
/// Ctrl-Z, plain and in the encodings that a host may have switched on, also with Caps Lock and Num Lock.
const SUSPEND: [&[u8]; 7] = [
    b"\x1a",
    b"\x1b[122;5u",
    b"\x1b[122;5:1u",
    b"\x1b[122;69u",
    b"\x1b[122;133u",
    b"\x1b[122;197u",
    b"\x1b[27;5;122~",
];
const WIN32_INPUT_MODE: u16 = 9_001;
const CHUNKS_IN_FLIGHT: usize = 1_024;

pub struct Terminal {
    parser: vt100::Parser<Extras>,
    pty: Box<dyn MasterPty + Send>,
    keyboard: Sender<Vec<u8>>,
    hold: Option<Hold>,
    viewer: Option<Viewer>,
}

struct Hold {
    since: Instant,
    keys: Vec<u8>,
}

struct Viewer {
    output: SyncSender<Vec<u8>>,
    /// It has missed some output, and needs the whole screen.
    is_behind: bool,
}

/// What a screen model leaves to its owner.
#[derive(Default)]
struct Extras {
    title: String,
    answers: String,
    /// The latest output has asked for something that a viewer's terminal must not do.
    is_unfit_to_show: bool,
}

impl vt100::Callbacks for Extras {
    fn set_window_title(&mut self, _: &mut vt100::Screen, title: &[u8]) {
        self.title = String::from_utf8_lossy(title).into_owned();
    }

    /// Hosts, and ConPTY itself, wait for the answers to these questions before they draw.
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        parameters: &[&[u16]],
        action: char,
    ) {
        let (row, column) = screen.cursor_position();
        // ConPTY's win32-input-mode would change how the viewer encodes every key, Ctrl-] too.
        self.is_unfit_to_show |=
            (prefix, action) == (Some(b'?'), 'h') && parameters.contains(&&[WIN32_INPUT_MODE][..]);
        match (prefix, action, parameters.first().and_then(|first| first.first())) {
            (None, 'n', Some(6)) => self.answers += &format!("\x1b[{};{}R", row + 1, column + 1),
            (None, 'n', Some(5)) => self.answers += "\x1b[0n",
            (None, 'c', None | Some(0)) => self.answers += "\x1b[?62;22c",
            _ => {}
        }
    }
}

/// Within what the screen model can take.
pub fn pty_size(Size { rows, columns }: Size) -> PtySize {
    PtySize { rows: rows.clamp(2, 500), cols: columns.clamp(2, 1_000), ..PtySize::default() }
}

impl Terminal {
    pub fn new(
        pty: Box<dyn MasterPty + Send>,
        mut input: Box<dyn Write + Send>,
        size: Size,
    ) -> Self {
        let (keyboard, keys) = mpsc::channel::<Vec<u8>>();
        // A host that has stopped reading blocks only this thread.
        thread::spawn(move || {
            keys.iter().try_for_each(|keys| input.write_all(&keys).and_then(|()| input.flush()))
        });
        let PtySize { rows, cols, .. } = pty_size(size);
        let parser = vt100::Parser::new_with_callbacks(rows, cols, 0, Extras::default());
        Self { parser, pty, keyboard, hold: None, viewer: None }
    }

    pub fn draw(&mut self, output: &[u8]) {
        self.parser.process(output);
        let answers = std::mem::take(&mut self.parser.callbacks_mut().answers);
        let is_unfit_to_show = std::mem::take(&mut self.parser.callbacks_mut().is_unfit_to_show);
        if let Some(viewer) = &mut self.viewer {
            viewer.is_behind |= is_unfit_to_show;
        }
        // A real terminal that sees the question gives its own answer.
        if !self.pass_on(output) && !answers.is_empty() {
            self.press(answers);
        }
    }

    /// Whether a viewer got exactly this output.
    fn pass_on(&mut self, output: &[u8]) -> bool {
        let Some(viewer) = self.viewer.take() else { return false };
        let chunk = if viewer.is_behind { self.whole_screen() } else { output.to_vec() };
        let sent = viewer.output.try_send(chunk);
        let was_whole = sent.is_ok() && !viewer.is_behind;
        if !matches!(sent, Err(TrySendError::Disconnected(_))) {
            self.viewer = Some(Viewer { is_behind: sent.is_err(), ..viewer });
        }
        was_whole
    }

    fn whole_screen(&self) -> Vec<u8> {
        let screen = self.parser.screen();
        let buffer: &[u8] = if screen.alternate_screen() { b"\x1b[?1049h" } else { b"" };
        [buffer, &screen.state_formatted()].concat()
    }

    /// Takes the place of the last viewer.
    pub fn watch(&mut self, size: Size) -> Receiver<Vec<u8>> {
        self.resize(size);
        let (output, chunks) = mpsc::sync_channel(CHUNKS_IN_FLIGHT);
        self.viewer = Some(Viewer { output, is_behind: true });
        self.pass_on(&[]);
        chunks
    }

    pub fn is_watched(&self) -> bool {
        self.viewer.is_some()
    }

    pub fn dismiss_viewer(&mut self) {
        self.viewer = None;
    }

    pub fn resize(&mut self, size: Size) {
        let size = pty_size(size);
        if self.pty.resize(size).is_ok() {
            self.parser.screen_mut().set_size(size.rows, size.cols);
        }
    }

    pub fn text(&self) -> String {
        let screen = self.parser.screen();
        let rows: Vec<_> = screen.rows(0, screen.size().1).collect();
        rows.iter().map(|row| row.trim_end()).collect::<Vec<_>>().join("\n").trim_end().to_owned()
    }

    pub fn picture(&self) -> Picture {
        let screen = self.parser.screen();
        let (rows, columns) = screen.size();
        Picture {
            size: Size { rows, columns },
            text: self.text(),
            drawing: String::from_utf8_lossy(&screen.contents_formatted()).into_owned(),
            title: self.parser.callbacks().title.clone(),
            host: None,
        }
    }

    pub fn press(&self, keys: impl Into<Vec<u8>>) {
        // The channel closes only once the host has gone.
        let _ = self.keyboard.send(keys.into());
    }

    pub fn paste(&self, text: &str) {
        match self.parser.screen().bracketed_paste() {
            true => self.press(format!("\x1b[200~{text}\x1b[201~")),
            false => self.press(text),
        }
    }

    pub fn take_user_keys(&mut self, keys: Vec<u8>) {
        let keys = without_suspend(&keys);
        match &mut self.hold {
            Some(hold) if hold.since.elapsed() < LONGEST_HOLD => hold.keys.extend(keys),
            _ => {
                self.release();
                self.press(keys);
            }
        }
    }

    /// `false` if someone else is typing.
    pub fn hold(&mut self) -> bool {
        let was_free = self.hold.is_none();
        self.hold.get_or_insert_with(|| Hold { since: Instant::now(), keys: Vec::new() });
        was_free
    }

    pub fn release(&mut self) {
        if let Some(hold) = self.hold.take() {
            self.press(hold.keys);
        }
    }
}

/// No shell stands between a keeper and its host, so nothing would ever resume a host that suspended itself.
fn without_suspend(mut keys: &[u8]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(keys.len());
    while let [first, rest @ ..] = keys {
        match SUSPEND
            .iter()
            .find_map(|key| keys.strip_prefix(*key))
            .filter(|_| platform::HAS_JOB_CONTROL)
        {
            Some(after) => keys = after,
            None => {
                kept.push(*first);
                keys = rest;
            }
        }
    }
    kept
}
