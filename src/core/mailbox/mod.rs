//! The mailbox: all of Courier's SQL.
//!
//! [`View`] has the queries. [`Tx`] has the changes, and only the worker's [`Mailbox`] gives one out.

mod attachments;
mod backup;
mod bindings;
mod browse;
mod calls;
mod counts;
mod dependencies;
mod endings;
mod events;
mod failure;
mod import;
mod inbox;
mod jobs;
mod listing;
mod memories;
mod messages;
mod names;
mod notices;
mod open;
mod patterns;
mod prune;
mod receipts;
mod requests;
mod resending;
mod roster;
mod rows;
mod search;
mod sending;
mod sessions;
mod stalls;
mod succession;
mod view;
mod wakes;
mod writer;

#[cfg(test)]
mod model_test;

pub use attachments::Staged;
pub use backup::{Backup, back_up};
pub use browse::{Direction, Listing, Place, Sort, Source};
pub use calls::{Evidence, ToolCall};
pub use counts::{Counts, Scope, Throughput};
pub use endings::Cancelled;
pub use import::{Imported, LegacyFiles, LegacySnapshot};
pub use inbox::Announce;
pub use listing::{MessageFilter, Order, Party, Window};
pub use memories::OUTBOX;
pub use open::FORMAT_VERSION;
pub use prune::{Pruned, Pruning};
pub use receipts::Outcome;
pub use roster::{SessionFilter, SessionSort};
pub use search::{Finding, Found, Hit, Manner, Search};
pub use sending::NewMessage;
pub use sessions::Sighting;
pub use view::{Reader, View};
pub use wakes::{Lane, Unsent, WakeOutcome};
pub use writer::{Batch, Durability, Mailbox, Touched, Tx};
