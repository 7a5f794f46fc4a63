//! What a host's screen shows. It is a pure function of the screen, whichever terminal holds that.
//!
//! Only a layout that is known in full counts as idle. Anything else is unknown, and gets no key.

use courier_core::Harness;
use vt100::{Cell, Color, Screen};

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    Gemini,
    Kimi,
    Copilot,
    /// Courier only reads it.
    Qwen,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Sight {
    /// Idle, with nothing in the composer but perhaps a hint.
    Empty,
    /// Idle, with this in the composer.
    Text(String),
    Busy,
    Dialog(Topic),
    Unknown(&'static str),
}

/// What a dialog is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    /// The model asks its user something.
    Question,
    /// The model's service has failed in this way, and the host asks what to do.
    Failure(&'static str),
    /// A permission, or a menu that the user has opened.
    Other,
}

/// The parts of a composer's frame, and what lies around it.
struct Frame {
    /// The characters that its upper and lower edges are made of.
    edges: &'static [(&'static str, &'static str)],
    prompts: &'static [&'static str],
    /// The most rows that the footer takes.
    footer: usize,
    hints: &'static [&'static str],
    busy: &'static [&'static str],
    /// Words that only a dialog shows. The first that is found gives its topic.
    dialogs: &'static [(&'static str, Topic)],
}

const GEMINI: Frame = Frame {
    edges: &[("▄", "▀"), ("─", "─"), ("╭─╮", "╰─╯"), (PAINT, PAINT)],
    // The second is yolo mode's. After `!`, the text would run in a shell.
    prompts: &[">", "*"],
    footer: 2,
    hints: &["Type your message or @path/to/file", "Press 'Esc' for NORMAL mode."],
    busy: &["(esc to cancel", "Executing Hook", "Queued (press"],
    dialogs: &[
        ("Usage limit reached", Topic::Failure("usage_limit")),
        (GEMINI_RETRY, Topic::Failure("api_error")),
        ("Answer Questions", Topic::Question),
        ("Action Required", Topic::Other),
        ("● 1. ", Topic::Other),
    ],
};
const KIMI: Frame = Frame {
    edges: &[("╭─╮", "╰─╯")],
    prompts: &[">"],
    footer: 2,
    hints: &[],
    busy: &["Working…", "ctrl-s to steer"],
    dialogs: &[
        ("↵ choose", Topic::Question),
        ("↵ confirm", Topic::Other),
        ("Enter select", Topic::Other),
    ],
};
const COPILOT: Frame = Frame {
    edges: &[("─", "─")],
    prompts: &["❯"],
    footer: 2,
    hints: &[],
    busy: &[],
    dialogs: &[("ctrl+d decline", Topic::Question), ("enter to select", Topic::Other)],
};
const QWEN: Frame = Frame {
    edges: &[("─", "─")],
    prompts: &[">", "*"],
    footer: 2,
    hints: &["Type your message or @path/to/file"],
    busy: &["esc to cancel"],
    dialogs: &[("Type something", Topic::Question), ("Yes, allow once", Topic::Other)],
};

/// The first choice in the dialog that Gemini CLI shows after a failure. Its title goes on saying that it works.
const GEMINI_RETRY: &str = "1. Keep trying";
/// Stands for an edge that is only a row of colour, as Gemini CLI draws one without true colour.
const PAINT: &str = "\0";
const SIDE: &str = "│";
const SHORTEST_EDGE: usize = 20;
/// How far above the composer a host says that it is busy.
const STATUS_ROWS: usize = 4;

impl Sight {
    /// Whether the composer holds exactly `text`, wherever its lines wrap.
    pub fn shows(&self, text: &str) -> bool {
        matches!(self, Self::Text(shown) if squeezed(shown) == squeezed(text))
    }

    pub fn includes(&self, text: &str) -> bool {
        matches!(self, Self::Text(shown) if squeezed(shown).contains(&squeezed(text)))
    }
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

impl Layout {
    pub fn of(harness: Harness) -> Option<Self> {
        match harness {
            Harness::Gemini => Some(Self::Gemini),
            Harness::Kimi => Some(Self::Kimi),
            Harness::Copilot => Some(Self::Copilot),
            Harness::Qwen => Some(Self::Qwen),
            _ => None,
        }
    }

    pub fn read(self, screen: &Screen, title: &str) -> Sight {
        match (self, title.chars().next()) {
            (Self::Gemini, Some('✋')) => {
                Sight::Dialog(GEMINI.topic(&rows_of(screen)).unwrap_or(Topic::Other))
            }
            (Self::Gemini, Some('✦' | '⏲')) => match GEMINI.read(screen) {
                failure @ Sight::Dialog(Topic::Failure(_)) => failure,
                _ => Sight::Busy,
            },
            (Self::Gemini, _) => GEMINI.read(screen),
            (Self::Qwen, _) => QWEN.read(screen),
            (Self::Kimi, _) => KIMI.read(screen),
            (Self::Copilot, _) => read_copilot(screen),
        }
    }
}

/// Its composer looks the same during a turn. Only the hints below it say that it is idle.
fn read_copilot(screen: &Screen) -> Sight {
    let rows = rows_of(screen);
    let footer = COPILOT.find(&rows).map(|(_, bottom)| squeezed(&rows[bottom + 1..].concat()));
    let says = |hint: &str| footer.as_ref().is_some_and(|footer| footer.contains(&squeezed(hint)));
    match COPILOT.read(screen) {
        Sight::Empty if says("/ commands") => Sight::Empty,
        Sight::Empty if says("@ files") => Sight::Text(String::new()),
        draft @ Sight::Text(_) if says("@ files") => draft,
        Sight::Empty | Sight::Text(_) if says("esc") => Sight::Busy,
        Sight::Empty | Sight::Text(_) => Sight::Unknown("the footer is not one that Courier knows"),
        other => other,
    }
}

impl Frame {
    fn read(&self, screen: &Screen) -> Sight {
        let rows = rows_of(screen);
        let mentions = |rows: &[String], words: &[&str]| {
            rows.iter().any(|row| words.iter().any(|word| row.contains(word)))
        };
        let Some((top, bottom)) = self.find(&rows) else {
            let unknown =
                Sight::Unknown("the screen does not end in a composer that Courier knows");
            return self.topic(&rows).map_or(unknown, Sight::Dialog);
        };
        let status = &rows[top.saturating_sub(STATUS_ROWS)..top];
        if mentions(status, self.busy) || status.iter().any(|row| spins(row)) {
            return Sight::Busy;
        }
        self.composer(screen, top + 1..bottom)
            .or_else(|| self.topic(&rows[top..]).map(Sight::Dialog))
            .unwrap_or(Sight::Unknown("the composer is not in its ordinary mode"))
    }

    fn topic(&self, rows: &[String]) -> Option<Topic> {
        let shown =
            self.dialogs.iter().find(|(words, _)| rows.iter().any(|row| row.contains(words)));
        shown.map(|(_, topic)| *topic)
    }

    /// The rows of the composer's edges. Past prompts are framed alike, so only the footer may follow it.
    fn find(&self, rows: &[String]) -> Option<(usize, usize)> {
        let is_edge = |row: usize, parts: &str| {
            let text = rows[row].trim();
            text.chars().count() >= SHORTEST_EDGE && text.chars().all(|part| parts.contains(part))
        };
        let last = rows.iter().rposition(|row| !row.trim().is_empty())?;
        self.edges.iter().find_map(|(upper, lower)| {
            let bottom =
                (last.saturating_sub(self.footer)..=last).rfind(|&row| is_edge(row, lower))?;
            let top = (0..bottom).rfind(|&row| is_edge(row, upper))?;
            (top + 1 < bottom).then_some((top, bottom))
        })
    }

    /// `None` unless it begins with the ordinary prompt.
    fn composer(&self, screen: &Screen, rows: std::ops::Range<usize>) -> Option<Sight> {
        let mut lines: Vec<_> = rows.map(|row| inside_frame(screen, row)).collect();
        let prompt = lines[0].iter().position(|cell| !is_blank(cell))?;
        if !self.prompts.contains(&lines[0][prompt].contents()) {
            return None;
        }
        // One space follows the prompt.
        lines[0] = lines[0].get(prompt + 2..)?.to_vec();
        let text: Vec<_> = lines.iter().map(|line| text_of(line)).collect();
        let text = text.join("\n");
        let is_empty =
            lines.len() == 1 && (self.hints.contains(&text.trim()) || is_unused(&lines[0]));
        Some(if is_empty { Sight::Empty } else { Sight::Text(text) })
    }
}

/// An empty row within a coloured block is a line of a draft, and only the outermost are its edges.
fn rows_of(screen: &Screen) -> Vec<String> {
    let is_painted = |row: Option<u16>| {
        let cell = row.and_then(|row| screen.cell(row, SHORTEST_EDGE as u16));
        cell.is_some_and(|cell| cell.bgcolor() != Color::Default)
    };
    let is_edge = |row: u16| {
        is_painted(Some(row)) && is_painted(row.checked_sub(1)) != is_painted(Some(row + 1))
    };
    let rows = screen.rows(0, screen.size().1).zip(0..);
    rows.map(|(text, row)| match text.trim().is_empty() && is_edge(row) {
        true => PAINT.repeat(SHORTEST_EDGE),
        false => text,
    })
    .collect()
}

/// Whether a row begins with a spinner, whatever word follows it.
fn spins(row: &str) -> bool {
    row.trim_start().starts_with(|first| matches!(first, '\u{2801}'..='\u{28ff}' | '🌑'..='🌘'))
}

fn inside_frame(screen: &Screen, row: usize) -> Vec<&Cell> {
    let cell = |column| screen.cell(u16::try_from(row).ok()?, column);
    let cells: Vec<_> = (0..screen.size().1).filter_map(cell).collect();
    let is_side = |index: &usize| cells[*index].contents() == SIDE;
    let left = cells.iter().position(|cell| !is_blank(cell)).filter(is_side);
    let right = cells.iter().rposition(|cell| !is_blank(cell)).filter(is_side);
    match (left, right) {
        (Some(left), Some(right)) if left < right => cells[left + 1..right].to_vec(),
        _ => cells,
    }
}

/// Nothing but a dim hint, with the drawn cursor, if there is one, at the start. A cursor further
/// on means that spaces were typed.
fn is_unused(line: &[&Cell]) -> bool {
    let has_hint = line.iter().any(|cell| cell.dim() && !is_blank(cell));
    line.iter().enumerate().all(|(index, cell)| match (index, cell.inverse()) {
        (0, true) => is_blank(cell) || cell.dim() || has_hint,
        (_, true) => false,
        (_, false) => is_blank(cell) || cell.dim(),
    })
}

fn is_blank(cell: &Cell) -> bool {
    cell.contents().trim().is_empty()
}

fn text_of(line: &[&Cell]) -> String {
    let cells = line.iter().filter(|cell| !cell.is_wide_continuation());
    let text: String =
        cells.map(|cell| if cell.has_contents() { cell.contents() } else { " " }).collect();
    text.trim_end().to_owned()
}

#[cfg(test)]
#[path = "screen_guard_test.rs"]
mod tests;
