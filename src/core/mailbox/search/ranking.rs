//! The order of the hits: by BM25, and with a search model also by meaning.

use std::collections::HashMap;

use rusqlite::params;

use super::{Hit, Manner, Search, words};
use crate::mailbox::View;
use crate::search_model::Meaning;
use crate::{Project, Result};

/// A term in more entries than this says little, and ranking by it would take seconds.
const COMMON: u64 = 10_000;
/// How many of the best matches by words are weighed against the matches by meaning.
const CANDIDATES: usize = 200;
/// An entry that shares no word with the query is a hit only from this likeness on.
const LEAST_LIKENESS: f64 = 0.25;
/// What holding all of the query's words adds to an entry's likeness, which is at most 1.
const WEIGHT_OF_WORDS: f64 = 0.5;
/// How many entries that are only alike follow the exact matches of a text that is being typed.
const ALIKE_WHILE_TYPING: usize = 10;

/// A query as FTS5 takes it.
struct Expression {
    text: String,
    /// The score of an entry of average length that holds each term once.
    full_score: f64,
}

impl View<'_> {
    /// The best first.
    pub fn hits(&self, search: &Search) -> Result<Vec<Hit>> {
        let Some(expression) = self.expression(search)? else { return Ok(Vec::new()) };
        let by_words = |most| self.matches(search, &expression, most);
        let mut hits = match (search.meaning, search.manner) {
            (None, _) => in_order(by_words(search.limit)?),
            (Some(meaning), Manner::Narrowing(_)) => {
                self.followed_by_alike(in_order(by_words(search.limit)?), search, meaning)?
            }
            (Some(meaning), _) => {
                let matches = by_words(search.limit.max(CANDIDATES))?;
                in_order(fuse(matches, self.likenesses(search, meaning)?))
            }
        };
        hits.truncate(search.limit);
        Ok(hits)
    }

    /// The best matches by words, each with its share of the full score.
    fn matches(
        &self,
        search: &Search,
        expression: &Expression,
        most: usize,
    ) -> Result<Vec<(Hit, f64)>> {
        let sql = format!(
            "SELECT rowid, bm25(search, 1, 1, 0.5) AS score FROM search
             WHERE search MATCH ?1 AND {} AND (?2 IS NULL OR instr(projects, ?2)) ORDER BY score, abs(rowid) DESC LIMIT ?3",
            search.manner.condition("search")
        );
        self.all(&sql, params![expression.text, search.project.map(Project::mark), most], |row| {
            // FTS5 gives the best match the lowest number.
            Ok((Hit(row.get(0)?), -row.get::<_, f64>(1)? / expression.full_score))
        })
    }

    fn followed_by_alike(
        &self,
        mut hits: Vec<Hit>,
        search: &Search,
        meaning: &Meaning,
    ) -> Result<Vec<Hit>> {
        let alike = in_order(fuse(Vec::new(), self.likenesses(search, meaning)?));
        let others = alike.into_iter().filter(|hit| !hits.contains(hit)).take(ALIKE_WHILE_TYPING);
        hits.extend(others.collect::<Vec<_>>());
        Ok(hits)
    }

    fn expression(&self, search: &Search) -> Result<Option<Expression>> {
        let phrases = |terms: Vec<String>| terms.iter().map(|term| words::phrase(term)).collect();
        let phrases: Vec<String> = match search.manner {
            Manner::Narrowing(_) => phrases(words::terms(search.text)),
            _ => phrases(words::telling_terms(search.text)),
        };
        if phrases.is_empty() {
            return Ok(None);
        }
        if let Manner::Narrowing(_) = search.manner {
            return Ok(Some(Expression { text: phrases.join(" AND ") + "*", full_score: 1.0 }));
        }
        let entries = self.count_entries()?;
        let mut rare = Vec::new();
        let mut full_score = 0.0;
        for phrase in &phrases {
            let holders = self.count_holders(phrase)?;
            full_score += rarity(holders, entries);
            let is_rare = search.manner == Manner::PatternsOnly || (1..COMMON).contains(&holders);
            rare.extend(is_rare.then_some(phrase.as_str()));
        }
        let any = if rare.is_empty() { phrases.join(" OR ") } else { rare.join(" OR ") };
        Ok(Some(Expression { text: format!("{{task result}} : ({any})"), full_score }))
    }

    pub(super) fn count_entries(&self) -> Result<u64> {
        // FTS5's own table of lengths is the smallest with a row for each entry.
        self.number("SELECT count(*) FROM search_docsize", [])
    }

    /// It counts no further than `COMMON`.
    fn count_holders(&self, phrase: &str) -> Result<u64> {
        let sql = format!(
            "SELECT count(*) FROM (SELECT 1 FROM search WHERE search MATCH ? LIMIT {COMMON})"
        );
        self.number(&sql, [format!("{{task result}} : {phrase}")])
    }
}

/// A term's weight, as FTS5's BM25 computes it. A term that no entry holds counts as one that one does.
fn rarity(holders: u64, entries: u64) -> f64 {
    let holders = holders.max(1) as f64;
    ((entries as f64 - holders + 0.5) / (holders + 0.5)).ln().max(1e-6)
}

/// Adds the two scores. Ranks alone would lift the best match by words even if that shares a single word.
fn fuse(matches: Vec<(Hit, f64)>, likenesses: Vec<(Hit, f64)>) -> Vec<(Hit, f64)> {
    let mut shares: HashMap<Hit, f64> = matches.into_iter().collect();
    let mut fused: Vec<_> = likenesses
        .into_iter()
        .filter_map(|(hit, likeness)| match shares.remove(&hit) {
            Some(share) => Some((hit, likeness + WEIGHT_OF_WORDS * share)),
            None => (likeness >= LEAST_LIKENESS).then_some((hit, likeness)),
        })
        .collect();
    // The model has not read these yet.
    fused.extend(shares.into_iter().map(|(hit, share)| (hit, LEAST_LIKENESS + share)));
    fused
}

/// The highest score first, and among equals the newest.
fn in_order(mut scored: Vec<(Hit, f64)>) -> Vec<Hit> {
    scored.sort_unstable_by(|(one, its_score), (other, others_score)| {
        others_score.total_cmp(its_score).then(other.0.abs().cmp(&one.0.abs()))
    });
    scored.into_iter().map(|(hit, _)| hit).collect()
}
