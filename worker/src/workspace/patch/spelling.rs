//! How a patch's line is compared with a file's. Models retype their context, and get small things wrong.

/// The strictest first. The last two are those that Codex's own `apply_patch` allows.
#[derive(Clone, Copy)]
pub enum Spelling {
    Exact,
    AnyTrailingSpace,
    AnyIndent,
    AnyPunctuation,
}

impl Spelling {
    /// These overlook nothing that changes what a line means.
    pub const STRICT: [Self; 2] = [Self::Exact, Self::AnyTrailingSpace];
    /// These can take one line for another, so they count only if no strict one fits anywhere.
    pub const LOOSE: [Self; 2] = [Self::AnyIndent, Self::AnyPunctuation];

    pub fn equates(self, one: &str, other: &str) -> bool {
        let [one, other] = [one, other].map(|line| self.trimmed(line));
        match self {
            Self::AnyPunctuation => one.chars().map(plain).eq(other.chars().map(plain)),
            _ => one == other,
        }
    }

    fn trimmed(self, line: &str) -> &str {
        let line = line.trim_start_matches('\u{feff}');
        match self {
            Self::Exact => line.trim_end_matches(['\r', '\n']),
            Self::AnyTrailingSpace => line.trim_end(),
            Self::AnyIndent | Self::AnyPunctuation => line.trim(),
        }
    }
}

/// The ASCII sign for a typographic dash, quote or space.
fn plain(sign: char) -> char {
    match sign {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        _ if sign.is_whitespace() => ' ',
        _ => sign,
    }
}
