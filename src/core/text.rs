//! Text from outside: reading it as people save it, and showing it as text.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

/// How a file was saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf8WithBom,
    /// What Windows PowerShell's `>` writes.
    Utf16,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is larger than {0} bytes")]
    TooLarge(usize),
    #[error("it is not valid UTF-8 text; save it as UTF-8")]
    NotText,
}

/// Reads at most `most` bytes, so that endless input is refused quickly.
pub fn read_bounded(source: impl Read, most: usize) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    source.take(most as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > most { Err(ReadError::TooLarge(most)) } else { Ok(bytes) }
}

pub fn read_file(path: &Path, most: usize) -> Result<String, ReadError> {
    Ok(decode(&read_bounded(crate::lock::open_unless_locked(path)?, most)?)?.0)
}

pub fn decode(bytes: &[u8]) -> Result<(String, Encoding), ReadError> {
    let utf8 = |bytes| str::from_utf8(bytes).ok().map(str::to_owned);
    let (text, encoding) = match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => (utf8(rest), Encoding::Utf8WithBom),
        [0xFF, 0xFE, rest @ ..] => (utf16(rest, u16::from_le_bytes), Encoding::Utf16),
        [0xFE, 0xFF, rest @ ..] => (utf16(rest, u16::from_be_bytes), Encoding::Utf16),
        _ => (utf8(bytes), Encoding::Utf8),
    };
    // UTF-16 with no mark, as PowerShell's `>>` adds to a UTF-8 file, would pass for UTF-8 with NULs.
    Ok((text.filter(|text| !text.contains('\0')).ok_or(ReadError::NotText)?, encoding))
}

/// The text in the encoding that `saved` has.
pub fn encode_like(saved: &[u8], text: &str) -> Vec<u8> {
    let marked = || format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
    match saved {
        [0xEF, 0xBB, 0xBF, ..] => marked().into_bytes(),
        [0xFF, 0xFE, ..] => marked().encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xFE, 0xFF, ..] => marked().encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into(),
    }
}

/// The one that most of its lines end with.
pub fn usual_line_break(text: &str) -> &'static str {
    if text.matches("\r\n").count() * 2 > text.matches('\n').count() { "\r\n" } else { "\n" }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks::<2>() else { return None };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}

/// A TOML parser's complaint, with its line, and with the cause where the parser's words hide it.
pub fn toml_error(source: &str, span: Option<Range<usize>>, complaint: &str) -> String {
    let before = span.and_then(|span| source.get(..span.start)).unwrap_or_default();
    let number = before.matches('\n').count();
    let line = source.lines().nth(number).unwrap_or_default();
    let hint = if line.contains('"') && line.contains('\\') {
        r" (write a Windows path in single quotes, as in 'C:\Apps\x.exe')"
    } else if line.contains(['\u{a0}', '\u{3000}', '\u{feff}', '“', '”', '‘', '’']) {
        " (the line has a curly quote or an unusual space; type a plain one)"
    } else {
        ""
    };
    format!("line {}: {}{hint}", number + 1, complaint.trim())
}

/// The first `most` characters.
pub fn cut(text: &str, most: usize) -> &str {
    text.char_indices().nth(most).map_or(text, |(end, _)| &text[..end])
}

/// The same JSON, with whatever would steer a terminal written as an escape.
pub fn json_for_terminal(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{ffff}' if steers_display(character) => {
                safe += &format!("\\u{:04x}", u32::from(character))
            }
            _ => safe.push(character),
        }
    }
    safe
}

/// Spells out whatever would steer a terminal or reorder the text. Line breaks stay.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' => shown.push('\n'),
            '\t' => shown.push_str("    "),
            _ if steers_display(character) => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

/// Like [`visible`], for a table cell.
pub fn one_line(text: &str) -> String {
    visible(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The start of [`one_line`], in at most `width` cells.
pub fn brief(text: &str, width: usize) -> String {
    // Enough for a line that is mostly spaces or joined emoji, without reading a whole body.
    const CHARS_PER_CELL: usize = 8;
    fit(&one_line(cut(text, CHARS_PER_CELL * width)), width)
}

/// Cuts a line that is already safe to show to at most `width` cells.
pub fn fit(line: &str, width: usize) -> String {
    if line.width() <= width {
        return line.to_owned();
    }
    format!("{}…", line.unicode_truncate(width.saturating_sub(1)).0)
}

fn steers_display(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The candidate that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, candidate)| candidate)
}

/// ` Did you mean `x`?`, or nothing.
pub fn suggestion<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, candidates).map(|name| format!(" Did you mean `{name}`?")).unwrap_or_default()
}

/// JSON on one line, in which no text can close a host's own tags or begin a line of its own.
pub fn quoted_json(value: impl Into<serde_json::Value>) -> String {
    let escape = |text: String, unsafe_char: char| {
        text.replace(unsafe_char, &format!("\\u{:04x}", u32::from(unsafe_char)))
    };
    ['<', '\u{85}', '\u{2028}', '\u{2029}'].into_iter().fold(value.into().to_string(), escape)
}

/// At most `most` characters of the text, and a mark if there were more.
pub fn brief_chars(text: &str, most: usize) -> String {
    let start = cut(text, most);
    if start.len() < text.len() { format!("{start}…") } else { start.to_owned() }
}

/// The first few paths, and a count of the rest. An agent has chosen them, so each is quoted and kept short.
pub fn listed(paths: &[String]) -> String {
    const NAMED: usize = 5;
    const PATH_CHARS: usize = 160;
    let named: Vec<_> =
        paths.iter().take(NAMED).map(|path| quoted_json(brief_chars(path, PATH_CHARS))).collect();
    match paths.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
