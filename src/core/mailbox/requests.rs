//! Keyed changes: a request that is repeated gets its first outcome and has no second effect.

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::rows::Json;
use super::{Tx, View};
use crate::{Error, RequestKey, Result};

impl View<'_> {
    pub fn outcome_of<T: DeserializeOwned>(&self, key: &RequestKey) -> Result<Option<T>> {
        self.one("SELECT outcome FROM requests WHERE key = ?", [key], |row| {
            row.get(0).map(|Json(outcome)| outcome)
        })
    }
}

impl Tx<'_> {
    /// `fingerprint` stands for the request's content: one key may not be used for two contents.
    pub(super) fn once<T: Serialize + DeserializeOwned>(
        &self,
        key: &RequestKey,
        fingerprint: &str,
        change: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let same = self.one(
            "SELECT fingerprint = ? FROM requests WHERE key = ?",
            params![fingerprint, key],
            |row| row.get(0),
        )?;
        if same == Some(false) {
            return Err(Error::refused(
                "this idempotency key was already used for other content. Use a new key for a new message.",
            ));
        }
        if let Some(outcome) = self.outcome_of(key)? {
            return Ok(outcome);
        }
        let outcome = change()?;
        self.run(
            "INSERT INTO requests VALUES (?, ?, ?, ?)",
            params![key, fingerprint, Json(&outcome), self.now],
        )?;
        Ok(outcome)
    }
}
