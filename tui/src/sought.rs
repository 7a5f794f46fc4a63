//! What the search model makes of the text that Receipts is searched for.

use courier_core::Setup;
use courier_core::client::Client;
use courier_core::launch::Start;
use courier_core::protocol::Request;
use courier_core::search_model::{Meaning, SearchModel};

use crate::pane::Pane;
use crate::snapshot::Query;

/// A shorter text is a word's first letters, and means nothing yet.
const LEAST_CHARS: usize = 4;

/// The latest question and its answer, since each change of the mailbox repeats the search.
#[derive(Default)]
pub struct Sought {
    asked: Option<(SearchModel, String)>,
    meaning: Option<Meaning>,
}

impl Sought {
    /// `None` without a model or a worker.
    pub fn meaning_for(&mut self, query: &Query, setup: &Setup) -> Option<&Meaning> {
        let text = &query.lists.iter().find(|list| list.pane == Pane::Receipts)?.lens.search;
        text.chars().nth(LEAST_CHARS - 1)?;
        let asked = Some((SearchModel::of(&setup.mailbox)?, text.clone()));
        if self.asked != asked {
            let request = Request::Meaning { text: text.clone() };
            self.meaning = Client::new(setup, Start::Never).request(&request).ok().flatten();
            self.asked = asked;
        }
        self.meaning.as_ref()
    }
}
