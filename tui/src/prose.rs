//! Text for the detail pane and the dialogs. Everything in it is made safe for a terminal as it is
//! laid out, so that no caller has to remember to.

use courier_core::text;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::theme;

const LABEL_WIDTH: usize = 9;

#[derive(Clone, Debug, Default)]
pub struct Prose(Vec<Paragraph>);

#[derive(Clone, Debug)]
struct Paragraph {
    lead: Span<'static>,
    /// Whether every line starts with the lead, and not only the first.
    repeats_lead: bool,
    text: String,
    style: Style,
}

impl Prose {
    pub fn say(&mut self, text: impl AsRef<str>, style: Style) {
        self.item(Span::default(), text, style);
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
        self.0.push(Paragraph { lead, repeats_lead: false, text, style });
    }

    /// Sets a body apart, so that it cannot pose as the console's own words.
    pub fn quote(&mut self, text: &str) {
        let (lead, text) = (Span::styled("▎ ", theme::ACCENT), text::visible(text.trim_end()));
        self.0.push(Paragraph { lead, repeats_lead: true, text, style: theme::PLAIN });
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
            let has_lead = number == 0 || self.repeats_lead;
            let lead = if has_lead { self.lead.clone() } else { Span::raw(" ".repeat(indent)) };
            Line::from(vec![lead, Span::styled(text.into_owned(), self.style)])
        };
        textwrap::wrap(&self.text, options).into_iter().enumerate().map(line).collect()
    }
}
