//! Recording patterns. None is ever changed or deleted: a later one supersedes it, or an attestation revokes it.

use rusqlite::{Row, params};

use super::rows::{Columns, Json};
use super::{Tx, View};
use crate::model::{Attestation, NewPattern, Pattern};
use crate::{Error, PatternId, Project, RequestKey, Result, limits};

const PATTERNS: &str = "SELECT id, project, author, outcome, description, lesson, created_at, superseded_by, standing, attestations FROM patterns";

fn pattern(row: &Row) -> rusqlite::Result<Pattern> {
    let mut columns = Columns::of(row);
    Ok(Pattern {
        id: columns.next()?,
        project: Project(columns.next()?),
        author: columns.next()?,
        outcome: columns.next()?,
        description: columns.next()?,
        lesson: columns.next()?,
        created_at: columns.next()?,
        superseded_by: columns.next()?,
        standing: columns.next()?,
        attestations: columns.json()?,
    })
}

impl View<'_> {
    pub fn newest_patterns(&self, project: Option<&Project>, limit: usize) -> Result<Vec<Pattern>> {
        let sql = format!(
            "{PATTERNS} WHERE superseded_by IS NULL AND standing <> 'revoked' AND (?1 IS NULL OR project = ?1) ORDER BY seq DESC LIMIT ?2"
        );
        self.all(&sql, params![project.map(Project::as_str), limit], pattern)
    }

    pub(super) fn pattern_at(&self, seq: i64) -> Result<Option<Pattern>> {
        self.one(&format!("{PATTERNS} WHERE seq = ?"), [seq], pattern)
    }

    fn resolve_pattern(&self, prefix: &PatternId) -> Result<i64> {
        let digits = prefix.as_str().strip_prefix(PatternId::PREFIX).unwrap_or(prefix.as_str());
        let sql = "SELECT seq FROM patterns WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2";
        match self.all(sql, [format!("{}{digits}", PatternId::PREFIX)], |row| row.get(0))?[..] {
            [seq] => Ok(seq),
            [] => Err(Error::not_found(format!(
                "there is no pattern {prefix}. `courier patterns query --all` shows the ids."
            ))),
            _ => Err(Error::invalid(format!(
                "`{prefix}` starts several patterns' ids. Give more of it."
            ))),
        }
    }
}

impl Tx<'_> {
    pub fn record_pattern(&self, key: &RequestKey, new: &NewPattern) -> Result<Pattern> {
        limits::check_text(&new.author, "author", limits::NAME_CHARS)?;
        limits::check_text(&new.lesson, "lesson", limits::LESSON_CHARS)?;
        if !new.description.is_empty() {
            limits::check_text(&new.description, "description", limits::LESSON_CHARS)?;
        }
        self.once(key, "pattern", || {
            let id = PatternId::generate();
            for old in &new.supersedes {
                let seq = self.resolve_pattern(old)?;
                self.run(
                    "UPDATE patterns SET superseded_by = coalesce(superseded_by, ?) WHERE seq = ?",
                    params![id, seq],
                )?;
                self.reindexed(seq)?;
            }
            let sql = "INSERT INTO patterns (id, project, author, outcome, description, lesson, created_at) VALUES (?, ?, ?, ?, ?, ?, ?)";
            self.run(
                sql,
                params![
                    id,
                    new.project.as_str(),
                    new.author,
                    new.outcome,
                    new.description,
                    new.lesson,
                    self.now
                ],
            )?;
            self.reindexed(self.connection.last_insert_rowid())
        })
    }

    pub fn attest(
        &self,
        key: &RequestKey,
        id: &PatternId,
        attestation: &Attestation,
    ) -> Result<Pattern> {
        limits::check_text(&attestation.author, "author", limits::NAME_CHARS)?;
        limits::check_text(&attestation.grounds, "evidence or reason", limits::LESSON_CHARS)?;
        self.once(key, "attest", || {
            let seq = self.resolve_pattern(id)?;
            let sql = "UPDATE patterns SET standing = ?, attestations = json_insert(attestations, '$[#]', json(?)) WHERE seq = ?";
            self.run(sql, params![attestation.standing, Json(attestation), seq])?;
            self.reindexed(seq)
        })
    }

    fn reindexed(&self, seq: i64) -> Result<Pattern> {
        let pattern = self.pattern_at(seq)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        self.index_pattern(seq, &pattern).map(|()| pattern)
    }
}
