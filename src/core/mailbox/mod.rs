//! The mailbox: all of Courier's SQL.
//!
//! [`View`] has the queries. [`Tx`] has the changes, and only the worker's [`Mailbox`] gives one out.

mod addresses;
mod advice;
mod agent_states;
mod announcing;
mod attachments;
mod attention;
mod backup;
mod batches;
mod bindings;
mod browse;
mod calls;
mod cancelling;
mod closing;
mod contracts;
mod counts;
mod deliveries;
mod dependencies;
mod directory;
mod endings;
mod events;
mod failure;
mod gates;
mod import;
mod inbox;
mod items;
mod lanes;
mod listing;
mod memories;
mod messages;
mod names;
mod notices;
mod open;
mod patterns;
mod prune;
mod receipts;
mod records;
mod requests;
mod resending;
mod retrying;
mod rows;
mod search;
mod sending;
mod sessions;
mod stalls;
mod succession;
mod upgrade;
mod usage;
mod view;
mod writer;

#[cfg(test)]
mod tests;

pub use announcing::Announce;
pub use attachments::Staged;
pub use attention::Mark;
pub use backup::{Backup, back_up};
pub use browse::{Direction, Listing, Place, Sort, Source};
pub use calls::{Evidence, ToolCall};
pub use closing::Closing;
pub use counts::{Counts, Scope, Throughput};
pub use directory::{SessionFilter, SessionSort};
pub use gates::{Examined, GatePlace, NewCheckRun, NewWork, StepResult};
pub use import::{Imported, LegacyFiles, LegacySnapshot};
pub use lanes::{Lane, Unsent, WakeOutcome};
pub use listing::{Correspondent, ListOrder, MessageFilter, Window};
pub use prune::{Pruned, Pruning};
pub use receipts::Outcome;
pub use search::{Finding, Found, Hit, Manner, Search};
pub use sending::{NewGates, NewMessage, Starts};
pub use sessions::Sighting;
pub use succession::Succession;
pub use upgrade::{FORMAT_VERSION, upgrade_progress};
pub use view::{Reader, View};
pub use writer::{Batch, Durability, Mailbox, Touched, Tx};
