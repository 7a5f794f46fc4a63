//! The console's few styles. They use the terminal's own foreground, background and palette, and
//! avoid yellow and blue, one of which is unreadable on most themes. A colour only ever repeats
//! what a word or a mark says.

use ratatui::style::{Color, Style};

pub const PLAIN: Style = Style::new();
pub const QUIET: Style = Style::new().dim();
pub const STRONG: Style = Style::new().bold();
pub const ACCENT: Style = Style::new().fg(Color::Cyan);
pub const KEY: Style = ACCENT.bold();
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const WAITING: Style = Style::new().fg(Color::Magenta);
pub const ALERT: Style = Style::new().fg(Color::Red).bold();
pub const SELECTED: Style = Style::new().fg(Color::Reset).not_dim().reversed();
