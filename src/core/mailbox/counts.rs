//! Counts that triggers keep, so that nothing has to scan for them. Only a narrowed reader does.

use std::collections::BTreeMap;

use rusqlite::params;
use rusqlite::types::FromSql;
use serde::Serialize;

use super::View;
use crate::model::{MessageState, Party, Standing};
use crate::{Result, Tag, Timestamp};

/// Which messages a count or a list covers.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    All,
    To(&'a Party),
    Tagged(&'a Tag),
}

/// Holds no zeros.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Counts<K>(BTreeMap<K, u64>);

impl<K: Ord + Copy> Counts<K> {
    pub fn of(&self, keys: &[K]) -> u64 {
        keys.iter().filter_map(|key| self.0.get(key)).sum()
    }

    /// Every key with its count, zeros included.
    pub fn filled(&self, keys: &[K]) -> BTreeMap<K, u64> {
        keys.iter().map(|&key| (key, self.of(&[key]))).collect()
    }
}

impl<K> Default for Counts<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

/// How many messages were finished, slot by slot.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Throughput(BTreeMap<i64, u64>);

impl Throughput {
    /// The trigger `task_ended` divides by the same number.
    pub const SLOT_SECONDS: f64 = 10.0;

    /// The last `slots` slots, ending with the one that holds `now`.
    pub fn until(&self, now: Timestamp, slots: u16) -> Vec<u64> {
        let last = (now.0 / Self::SLOT_SECONDS) as i64;
        let count = |back| self.0.get(&(last - i64::from(back))).copied().unwrap_or(0);
        (0..slots).rev().map(count).collect()
    }
}

impl View<'_> {
    pub fn throughput(&self) -> Result<Throughput> {
        let slots = self.all("SELECT slot, count FROM throughput", [], |row| row.try_into())?;
        Ok(Throughput(slots.into_iter().collect()))
    }

    pub fn message_counts(&self, scope: Scope) -> Result<Counts<MessageState>> {
        if self.is_narrowed && !matches!(scope, Scope::To(_)) {
            let sql = format!(
                "SELECT coalesce(ending, receipt), count(*) FROM tasks t CROSS JOIN assignments ON (task, number) = (seq, assignment)
                 WHERE (?1 IS NULL OR tag = ?1) AND {} GROUP BY 1",
                self.if_task_is_here("t.seq")
            );
            let tag = if let Scope::Tagged(tag) = scope { Some(tag) } else { None };
            return Ok(Counts(
                self.all(&sql, params![tag], |row| row.try_into())?.into_iter().collect(),
            ));
        }
        self.counts(&match scope {
            Scope::All => String::new(),
            Scope::To(party) => format!("to:{}", party.stored()),
            Scope::Tagged(tag) => format!("tag:{tag}"),
        })
    }

    pub fn standing_counts(&self) -> Result<Counts<Standing>> {
        if self.is_narrowed {
            let sql = format!(
                "SELECT standing, count(*) FROM deliveries d WHERE standing IS NOT NULL AND {} GROUP BY 1",
                self.if_delivery_is_here()
            );
            return Ok(Counts(self.all(&sql, [], |row| row.try_into())?.into_iter().collect()));
        }
        self.counts("standings")
    }

    fn counts<K: FromSql + Ord>(&self, scope: &str) -> Result<Counts<K>> {
        let rows = self.all(
            "SELECT name, count FROM counts WHERE scope = ? AND count > 0",
            [scope],
            |row| row.try_into(),
        )?;
        Ok(Counts(rows.into_iter().collect()))
    }
}
