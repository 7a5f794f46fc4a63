//! The three lines that answer "is all well?": the worker, the counts, and what needs a person.

use courier_core::mailbox::Throughput;
use courier_core::model::{MessageState, Standing};
use courier_core::short_duration;
use courier_core::text::{self, brief};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use crate::pane::Pane;
use crate::state::{App, Worker};
use crate::theme;
use crate::words;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// How many slots the sparkline may show: ten minutes down to one.
const SPARKLINE_SLOTS: [u16; 5] = [60, 30, 18, 12, 6];

pub fn draw(app: &App, frame: &mut Frame, area: Rect) {
    let area = area.inner(Margin::new(1, 0));
    let [first, second, third] = Layout::vertical([Constraint::Length(1); 3]).areas(area);
    let width = usize::from(area.width);
    let health = widest_fitting([health(app, true), health(app, false)], width.saturating_sub(34));
    let room = width.saturating_sub(health.width() + 2);
    let sparkline = widest_fitting(SPARKLINE_SLOTS.map(|slots| sparkline(app, slots)), room);
    if sparkline.width() <= room {
        frame.render_widget(sparkline.right_aligned(), first);
    }
    frame.render_widget(health, first);
    let counts = [Brevity::Full, Brevity::NoZeros, Brevity::Short].map(|form| counts(app, form));
    frame.render_widget(widest_fitting(counts, width), second);
    frame.render_widget(attention(app, width), third);
}

/// The first that fits, or else the last.
fn widest_fitting<const N: usize>(forms: [Line<'static>; N], width: usize) -> Line<'static> {
    let fitting = forms.iter().find(|form| form.width() <= width);
    fitting.or(forms.last()).cloned().unwrap_or_default()
}

fn health(app: &App, in_full: bool) -> Line<'static> {
    let (state, style, more) = match &app.worker {
        _ if app.worker_is_silent() => ("✗ worker not answering", theme::ALERT, String::new()),
        Worker::Unknown => ("· worker", theme::QUIET, String::new()),
        Worker::Down => ("✗ worker down", theme::ALERT, " · starts when needed".into()),
        Worker::Running(worker) => {
            let more =
                format!(" · pid {} · up {}", worker.pid, words::age(app.now, worker.started_at));
            ("● worker running", theme::GOOD, more)
        }
    };
    let mut line = Line::from(Span::styled("Courier ", theme::STRONG));
    let notes = app.options.banner.into_iter().chain((!app.can_act()).then_some("read-only"));
    line.extend(notes.map(|note| Span::styled(format!("[{note}] "), theme::WAITING)));
    line.push_span(Span::styled(format!(" {state}"), style));
    line.extend(in_full.then(|| Span::styled(more, theme::QUIET)));
    line
}

fn sparkline(app: &App, slots: u16) -> Line<'static> {
    let counts = app.summary.throughput.until(app.now, slots);
    let tallest = counts.iter().copied().max().unwrap_or(0);
    let bar = |&count: &u64| match count {
        0 => Span::styled(BARS[0].to_string(), theme::QUIET),
        _ => Span::styled(BARS[(count * 7).div_ceil(tallest) as usize].to_string(), theme::ACCENT),
    };
    let span = short_duration(f64::from(slots) * Throughput::SLOT_SECONDS);
    let caption = format!(" {} done in {span}", words::number(counts.iter().sum()));
    counts.iter().map(bar).chain([Span::styled(caption, theme::QUIET)]).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Brevity {
    Full,
    NoZeros,
    Short,
}

fn counts(app: &App, brevity: Brevity) -> Line<'static> {
    let mut spans = Vec::new();
    for (state, count) in app.summary.messages.filled(MessageState::ALL) {
        let is_rare = matches!(state, MessageState::Cancelled | MessageState::Expired);
        if count == 0 && (is_rare || brevity != Brevity::Full) {
            continue;
        }
        let name = match state {
            MessageState::Acknowledged if brevity == Brevity::Short => "acked",
            MessageState::Completed if brevity == Brevity::Short => "done",
            _ => state.as_str(),
        };
        let style = if count == 0 { theme::QUIET } else { words::state_style(state) };
        spans.push(Span::styled(format!("{} {name}", words::number(count)), style));
        spans.push("  ".into());
    }
    if spans.pop().is_none() { Line::styled("no messages", theme::QUIET) } else { spans.into() }
}

fn attention(app: &App, width: usize) -> Line<'static> {
    if let Some(error) = &app.read_error {
        return Line::styled(brief(&format!("✗ Out of date: {error}"), width), theme::ALERT);
    }
    let jobs = &app.summary.jobs;
    let mut parts = vec![verdict(app)];
    if let Some(item) = app.summary.attention.items.first() {
        let age = words::age(app.now, item.since);
        parts.push(
            text::one_line(&format!(": {}, {} for {age}", words::who(item), item.kind)).into(),
        );
        parts.extend((app.focus != Pane::Agents).then(|| Span::styled(" (press 1)", theme::KEY)));
    }
    if let waiting @ 1.. = jobs.of(&[Standing::Waiting]) {
        parts.push(Span::styled(format!("  ~ {} on hold", words::number(waiting)), theme::WAITING));
    }
    while parts.len() > 1 && parts.iter().map(Span::width).sum::<usize>() > width {
        parts.pop();
    }
    parts.into()
}

fn verdict(app: &App) -> Span<'static> {
    let unsent = app.summary.jobs.of(Standing::QUEUE);
    let alert = match app.summary.attention.total {
        0 if unsent > 0 && matches!(app.worker, Worker::Down) => {
            format!("! {} unsent: `courier worker` starts a worker", words::number(unsent))
        }
        0 => return Span::styled("✓ Nothing needs you", theme::GOOD),
        1 => "! 1 needs you".into(),
        count => format!("! {} need you", words::number(count)),
    };
    Span::styled(alert, theme::ALERT)
}
