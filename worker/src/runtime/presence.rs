//! What lasts only as long as a client's connection does.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use courier_core::locked;

/// A set whose members leave it when their guard is dropped.
pub struct Presence<K>(Arc<Mutex<HashMap<K, usize>>>);

pub struct Present<K: Eq + Hash> {
    members: Arc<Mutex<HashMap<K, usize>>>,
    key: K,
}

impl<K: Clone + Eq + Hash> Presence<K> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn enter(&self, key: &K) -> Present<K> {
        *locked(&self.0).entry(key.clone()).or_default() += 1;
        Present { members: self.0.clone(), key: key.clone() }
    }

    pub fn members(&self) -> Vec<K> {
        locked(&self.0).keys().cloned().collect()
    }

    /// How many guards hold this member.
    pub fn count(&self, key: &K) -> usize {
        locked(&self.0).get(key).copied().unwrap_or(0)
    }

    pub fn contains(&self, key: &K) -> bool {
        locked(&self.0).contains_key(key)
    }
}

impl<K: Eq + Hash> Present<K> {
    pub fn key(&self) -> &K {
        &self.key
    }
}

impl<K: Eq + Hash> Drop for Present<K> {
    fn drop(&mut self) {
        let mut members = locked(&self.members);
        match members.get_mut(&self.key) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(members.remove(&self.key)),
        }
    }
}
