//! Text for the detail pane and the dialogs. Everything in it is made safe for a terminal as it is
//! laid out, so that no caller has to remember to.

use courier_core::text;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::theme;

const LABEL_WIDTH: usize = 9;

#[derive(Clone, Debug, Default)]
pub struct Prose(Vec<Paragraph>);

#[derive(Clone, Debug)]
struct Paragraph {
    lead: Span<'static>,
    flow: Flow,
    text: String,
    style: Style,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flow {
    /// Only the first line starts with the lead.
    Hanging,
    Quoted,
    /// Quoted, and cut at the edge, since wrapping would break up a screen's columns.
    Clipped,
}

impl Prose {
    pub fn say(&mut self, text: impl AsRef<str>, style: Style) {
        self.item(Span::default(), text, style);
    }

    pub fn append(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub fn gap(&mut self) {
        self.say("", theme::PLAIN);
    }

    pub fn heading(&mut self, text: impl AsRef<str>) {
        self.gap();
        self.say(text, theme::STRONG);
    }

    pub fn field(&mut self, label: &str, text: impl AsRef<str>, style: Style) {
        self.item(Span::styled(format!("{label:LABEL_WIDTH$}"), theme::QUIET), text, style);
    }

    /// `lead` must be the console's own words.
    pub fn item(&mut self, lead: Span<'static>, text: impl AsRef<str>, style: Style) {
        let text = text::one_line(text.as_ref());
        self.0.push(Paragraph { lead, flow: Flow::Hanging, text, style });
    }

    /// Sets a body apart, so that it cannot pose as the console's own words.
    pub fn quote(&mut self, text: &str) {
        self.set_apart(text, Flow::Quoted);
    }

    /// An agent's screen, without its empty rows.
    pub fn screen(&mut self, text: &str) {
        let rows = text.lines().filter(|row| !row.trim().is_empty());
        rows.for_each(|row| self.set_apart(row, Flow::Clipped));
    }

    /// One line of a patch, in the colour of its sign.
    pub fn diff_line(&mut self, line: &str) {
        const LONGEST_CHARS: usize = 500;
        self.set_apart(&text::brief_chars(line, LONGEST_CHARS), Flow::Quoted);
        let style = match line.chars().next() {
            Some('+') => theme::GOOD,
            Some('-') => theme::ALERT.not_bold(),
            Some('@') => theme::ACCENT,
            _ => theme::PLAIN,
        };
        self.0.last_mut().into_iter().for_each(|paragraph| paragraph.style = style);
    }

    fn set_apart(&mut self, text: &str, flow: Flow) {
        let (lead, text) = (Span::styled("▎ ", theme::ACCENT), text::visible(text.trim_end()));
        self.0.push(Paragraph { lead, flow, text, style: theme::PLAIN });
    }

    pub fn lines(&self, width: u16) -> Vec<Line<'static>> {
        self.0.iter().flat_map(|paragraph| paragraph.lines(width.into())).collect()
    }
}

impl Paragraph {
    fn lines(&self, width: usize) -> Vec<Line<'static>> {
        let indent = self.lead.content.width();
        let options = textwrap::Options::new(width.saturating_sub(indent).max(2))
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let line = |(number, text): (usize, std::borrow::Cow<str>)| {
            let has_lead = number == 0 || self.flow != Flow::Hanging;
            let lead = if has_lead { self.lead.clone() } else { Span::raw(" ".repeat(indent)) };
            Line::from(vec![lead, Span::styled(text.into_owned(), self.style)])
        };
        if self.flow == Flow::Clipped {
            return vec![line((0, self.text.unicode_truncate(options.width).0.into()))];
        }
        textwrap::wrap(&self.text, options).into_iter().enumerate().map(line).collect()
    }
}
