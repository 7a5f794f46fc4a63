//! Advice: word of a clash or of a landing, which a hook passes on when it next can.
//!
//! Unlike a notice, it is about no task of its session's, is never fetched, and wakes nobody.

use std::collections::BTreeMap;

use rusqlite::params;

use super::rows::{Json, first};
use super::{Tx, View};
use crate::model::{Actor, Clash, ClashKind, EventKind, Party};
use crate::{Alias, Result, text};

/// A session that has been away for long hears only of the latest.
const LANDINGS_KEPT: usize = 3;
/// How many other sessions one hook tells of. The rest wait for the next.
const CLASHES_AT_ONCE: usize = 3;

impl View<'_> {
    pub fn has_advice(&self, party: &Party) -> Result<bool> {
        let sql = "SELECT 1 FROM clashes INDEXED BY clashes_untold WHERE party = ?1 AND is_present AND NOT is_told
                   UNION ALL SELECT 1 FROM landing_news WHERE party = ?1";
        self.exists(sql, [party])
    }

    /// Whether an edit of these files would be a new clash.
    pub fn would_clash(&self, party: &Party, paths: &[String]) -> Result<bool> {
        let sql = "SELECT 1 FROM json_each(?2) CROSS JOIN edits ON edits.path = value
                   GROUP BY edits.path HAVING max(party = ?1) = 0";
        Ok(!paths.is_empty() && self.exists(sql, params![party, Json(paths)])?)
    }

    /// The party's present clashes, one for each other session and kind.
    pub fn clashes_of(&self, party: &Party) -> Result<Vec<Clash>> {
        self.clashes_where(party, "is_present")
    }

    /// The paths at which a merge of the two sessions' work was last found to conflict, in order.
    pub fn conflicts_between(&self, party: &Party, other: &Party) -> Result<Vec<String>> {
        let sql = "SELECT path FROM clashes WHERE party = ? AND other = ? AND kind = ? AND is_present ORDER BY path";
        self.all(sql, params![party, other, ClashKind::Merge], first)
    }

    /// A name that the other session can be written to under.
    fn spoken_name(&self, party: &Party) -> Result<Alias> {
        self.label_of(party)?.map_or_else(|| self.name_of(party), Ok)
    }

    fn clashes_where(&self, party: &Party, condition: &str) -> Result<Vec<Clash>> {
        let sql = format!(
            "SELECT other, kind, path FROM clashes WHERE party = ? AND {condition} ORDER BY path"
        );
        let mut grouped = BTreeMap::<(Party, ClashKind), Vec<String>>::new();
        for (other, kind, path) in self.all(&sql, [party], |row| row.try_into())? {
            grouped.entry((other, kind)).or_default().push(path);
        }
        let clash = |((other, kind), paths)| {
            Ok(Clash { other_name: self.spoken_name(&other)?, other, kind, paths })
        };
        grouped.into_iter().map(clash).collect()
    }
}

impl Tx<'_> {
    /// The party's edit tools have named these files. Each that another live session's have named too is a clash.
    pub fn record_edits(&self, party: &Party, paths: &[String]) -> Result<()> {
        if paths.is_empty() || self.session(&party.key())?.is_none_or(|session| !session.online) {
            return Ok(());
        }
        for path in paths {
            if self.run("INSERT OR IGNORE INTO edits VALUES (?, ?)", params![path, party])? == 0 {
                continue;
            }
            let sql = "SELECT party FROM edits WHERE path = ? AND party <> ?";
            for other in self.all(sql, params![path, party], first)? {
                self.add_clash([party, &other], ClashKind::SameFile, std::slice::from_ref(path))?;
            }
        }
        Ok(())
    }

    /// A merge of the two sessions' work would conflict at these paths, and at no others.
    pub fn record_conflicts(&self, [one, other]: [&Party; 2], paths: &[String]) -> Result<()> {
        if self.has_gone(one)? || self.has_gone(other)? {
            return Ok(());
        }
        let sql = "UPDATE clashes SET is_present = path IN (SELECT value FROM json_each(?4))
                   WHERE party IN (?1, ?2) AND other IN (?1, ?2) AND kind = ?3";
        self.run(sql, params![one, other, ClashKind::Merge, Json(paths)])?;
        self.add_clash([one, other], ClashKind::Merge, paths)
    }

    fn add_clash(
        &self,
        [one, other]: [&Party; 2],
        kind: ClashKind,
        paths: &[String],
    ) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO clashes (party, other, kind, path)
                   SELECT ?1, ?2, ?3, value FROM json_each(?4) UNION ALL SELECT ?2, ?1, ?3, value FROM json_each(?4)";
        if self.run(sql, params![one, other, kind, Json(paths)])? == 0 {
            return Ok(());
        }
        let detail = format!("with {}: {}", self.spoken_name(other)?, text::listed(paths));
        self.record_alias_event(
            EventKind::Clash,
            Actor::Worker,
            Some(&self.spoken_name(one)?),
            &detail,
        )
    }

    pub(super) fn tell_of_landing(&self, party: &Party, news: &str) -> Result<()> {
        // A plan's own agent begins its next task on what has landed by then.
        if self.has_gone(party)?
            || (self.is_a_plans_agent(&party.key())? && !self.has_work_under_way(party)?)
        {
            return Ok(());
        }
        self.run("INSERT INTO landing_news (party, text) VALUES (?, ?)", params![party, news])?;
        let sql = "DELETE FROM landing_news WHERE party = ?1
                   AND seq NOT IN (SELECT seq FROM landing_news WHERE party = ?1 ORDER BY seq DESC LIMIT ?2)";
        self.run(sql, params![party, LANDINGS_KEPT]).map(drop)
    }

    /// What the party has yet to be told, within this many bytes. It counts as told from now on.
    pub fn take_advice(&self, party: &Party, mut bytes: usize) -> Result<Vec<String>> {
        let mut advice = Vec::new();
        let mut add_if_it_fits = |text: String| match bytes.checked_sub(text.len()) {
            Some(left) => {
                bytes = left;
                advice.push(text);
                true
            }
            None => false,
        };
        for clash in
            self.clashes_where(party, "is_present AND NOT is_told")?.iter().take(CLASHES_AT_ONCE)
        {
            if add_if_it_fits(clash.advice()) {
                let sql = "UPDATE clashes SET is_told = 1 WHERE party = ? AND other = ? AND kind = ? AND is_present";
                self.run(sql, params![party, clash.other, clash.kind])?;
            }
        }
        let sql = "SELECT seq, text FROM landing_news WHERE party = ? ORDER BY seq";
        for (seq, news) in self.all(sql, [party], |row| <(i64, String)>::try_from(row))? {
            if add_if_it_fits(news) {
                self.run("DELETE FROM landing_news WHERE seq = ?", [seq])?;
            }
        }
        Ok(advice)
    }

    /// A session that has gone clashes with nobody.
    pub(super) fn drop_advice_of(&self, party: &Party) -> Result<()> {
        self.run("DELETE FROM edits WHERE party = ?", [party])?;
        self.run("DELETE FROM clashes WHERE party = ?1 OR other = ?1", [party])?;
        self.run("DELETE FROM landing_news WHERE party = ?", [party]).map(drop)
    }
}
