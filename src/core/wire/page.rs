use serde::{Deserialize, Serialize};

/// A bounded part of a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub total: u64,
    pub truncated: bool,
}

impl<T> Page<T> {
    pub fn new(items: Vec<T>, total: u64) -> Self {
        Self { truncated: (items.len() as u64) < total, items, total }
    }

    pub fn whole(items: Vec<T>) -> Self {
        let total = items.len() as u64;
        Self::new(items, total)
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page::new(self.items.into_iter().map(convert).collect(), self.total)
    }
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self::new(Vec::new(), 0)
    }
}
