//! Every session's two-word name.
//!
//! A name is a row of `bindings` that is inactive and at revision 0, which no alias ever is. So one
//! key keeps names and aliases apart, and a name stays taken for as long as the mailbox lasts.

use rusqlite::params;
use sha2::{Digest, Sha256};

use super::bindings::binding;
use super::{Tx, View};
use crate::model::Binding;
use crate::{Alias, Error, Result, SessionKey};

const FIRST_WORDS: &str = include_str!("names/first_words.txt");
const SECOND_WORDS: &str = include_str!("names/second_words.txt");
/// After this many taken names, the lists are nearly used up, and a number is added.
const PLAIN_ATTEMPTS: u32 = 32;
const NAMES: &str = "SELECT alias, harness, session_id, title, revision, bound_at FROM bindings
                     WHERE NOT active AND revision = 0";

impl View<'_> {
    pub(super) fn find_name(&self, name: &Alias) -> Result<Option<Binding>> {
        self.one(&format!("{NAMES} AND alias = ?"), [name], binding)
    }

    pub(super) fn refuse_name(&self, alias: &Alias) -> Result<()> {
        alias.check_is_local()?;
        self.refuse_pool(alias)?;
        self.find_name(alias)?.map_or(Ok(()), |name| {
            Err(Error::refused(format!(
                "`{alias}` is the name of {}, and a name never moves. Choose another alias.",
                name.session()
            )))
        })
    }
}

impl Tx<'_> {
    pub(super) fn give_name(&self, session: &SessionKey) -> Result<()> {
        let SessionKey { harness, session_id } = session;
        let named = format!("{NAMES} AND harness = ? AND session_id = ?");
        if self.one(&named, params![harness, session_id], |_| Ok(()))?.is_some() {
            return Ok(());
        }
        let sql = "INSERT OR IGNORE INTO bindings SELECT ?1, ?2, ?3, ?1, 0, ?4, 0 WHERE ?1 NOT IN (SELECT pool FROM pool_members)";
        for attempt in 0.. {
            if self.run(sql, params![candidate(session, attempt), harness, session_id, self.now])?
                > 0
            {
                break;
            }
        }
        Ok(())
    }
}

fn candidate(session: &SessionKey, attempt: u32) -> String {
    let hash = Sha256::digest(format!("{session} {attempt}"));
    let pick = |list: &'static str, at: usize| {
        let words: Vec<_> = list.split_whitespace().collect();
        words[usize::from(u16::from_le_bytes([hash[at], hash[at + 1]])) % words.len()]
    };
    let name = format!("{}-{}", pick(FIRST_WORDS, 0), pick(SECOND_WORDS, 2));
    if attempt < PLAIN_ATTEMPTS { name } else { format!("{name}-{attempt}") }
}
