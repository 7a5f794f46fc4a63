//! Text as the index takes it, and any text as a query.
//!
//! Chinese, Japanese and Thai put no spaces between words, and Korean joins endings to them. Each of their
//! characters is indexed as a word of its own, and looked for beside its neighbour.

/// More than a sentence has. The rest of a longer query is left out.
const MOST_TERMS: usize = 64;

fn stands_alone(character: char) -> bool {
    matches!(character, '\u{e01}'..='\u{e5b}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// Full-width letters and digits, as Chinese keyboards type them, count as the plain ones.
fn narrowed(character: char) -> char {
    match character {
        '！'..='～' => char::from((u32::from(character) - 0xfee0) as u8),
        _ => character,
    }
}

pub fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for character in text.chars().map(narrowed) {
        if stands_alone(character) {
            spaced.extend([' ', character, ' '])
        } else {
            spaced.push(character)
        }
    }
    spaced
}

/// The query's words, or pairs of characters, each once and as they were typed.
pub fn terms(query: &str) -> Vec<String> {
    let mut terms = Vec::new();
    for word in
        query.split(|character: char| !character.is_alphanumeric() && !stands_alone(character))
    {
        let characters: Vec<char> = word.chars().collect();
        for run in characters.chunk_by(|left, right| stands_alone(*left) == stands_alone(*right)) {
            let width = if stands_alone(run[0]) { run.len().min(2) } else { run.len() };
            for term in run.windows(width).map(String::from_iter) {
                if terms.len() < MOST_TERMS
                    && term.contains(char::is_alphanumeric)
                    && !terms.contains(&term)
                {
                    terms.push(term);
                }
            }
        }
    }
    terms
}

/// A term holds no quote, and inside quotes FTS5 takes nothing for an operator.
pub fn phrase(term: &str) -> String {
    format!("\"{}\"", spaced(term))
}

/// A line's worth of the text, from a little before the first term that it holds as typed.
pub fn excerpt(text: &str, terms: &[String]) -> Option<String> {
    const BEFORE_CHARS: usize = 30;
    const CHARS: usize = 160;
    let folded = text.to_ascii_lowercase();
    let found = terms.iter().filter_map(|term| folded.find(&term.to_ascii_lowercase())).min()?;
    let start = text[..found].char_indices().rev().nth(BEFORE_CHARS).map_or(0, |(index, _)| index);
    Some(format!("{}{}", if start > 0 { "…" } else { "" }, crate::text::cut(&text[start..], CHARS)))
}
