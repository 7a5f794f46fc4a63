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

/// The text as it goes into the index. A word such as `getShippingQuote` is there whole and in its parts.
pub fn indexed(text: &str) -> String {
    let mut indexed = spaced(text);
    let words = text.split(|character: char| !character.is_alphanumeric());
    for part in words.flat_map(parts) {
        indexed.extend([" ", &spaced(part)]);
    }
    indexed
}

/// The parts of a word in camel case, and nothing for any other word. `HTTPServer` has two, and `URLs` none.
fn parts(word: &str) -> Vec<&str> {
    if !word.chars().skip(1).any(char::is_uppercase) {
        return Vec::new();
    }
    let letters: Vec<_> = word.char_indices().collect();
    let is_lower = |index: usize| letters.get(index).is_some_and(|(_, it)| it.is_lowercase());
    let begins_a_part = |&index: &usize| {
        let follows_a_capital = letters[index - 1].1.is_uppercase();
        letters[index].1.is_uppercase()
            && (!follows_a_capital || is_lower(index + 1) && is_lower(index + 2))
    };
    let starts = (1..letters.len()).filter(begins_a_part).map(|index| letters[index].0);
    let edges: Vec<_> = [0].into_iter().chain(starts).chain([word.len()]).collect();
    let parts = edges.windows(2).map(|edge| &word[edge[0]..edge[1]]);
    parts.filter(|part| *part != word).collect()
}

fn spaced(text: &str) -> String {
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

/// The terms that say what is sought: with the parts of its words, and without words such as "the" and "when",
/// unless it has no others.
pub fn telling_terms(query: &str) -> Vec<String> {
    let typed = terms(query);
    let split: Vec<_> = typed.iter().flat_map(|term| parts(term)).collect();
    let mut telling = terms(&format!("{query} {}", split.join(" ")));
    let small_words = stop_words::get(stop_words::Language::English);
    telling.retain(|term| !small_words.contains(&term.to_lowercase().as_str()));
    if telling.is_empty() { typed } else { telling }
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
