//! The permission dialogs that are open. What they ask for is kept here and nowhere else.

use std::collections::HashMap;
use std::sync::Mutex;

use courier_core::model::{Session, Verdict};
use courier_core::{SessionKey, Timestamp, locked};
use tokio::sync::mpsc::{self, Receiver, Sender};

/// A host's request for a permission.
#[derive(Clone, PartialEq)]
pub struct Asked {
    /// The host's id for it, which tells it from a later one that asks the same.
    pub id: String,
    pub text: String,
}

#[derive(Default)]
pub struct Dialogs(Mutex<HashMap<SessionKey, Dialog>>);

#[derive(Default)]
struct Dialog {
    opened: Timestamp,
    /// The request that the operator was first shown. No other may be granted under this dialog's id.
    shown: Option<Asked>,
    /// What a client that can answer the dialog has said that it asks, and the way to that client.
    held: Option<(String, Sender<Verdict>)>,
}

impl Dialogs {
    /// For a client that can answer the dialog. The verdict comes to the receiver.
    pub fn hold(&self, session: &SessionKey, opened: Timestamp, asks: String) -> Receiver<Verdict> {
        let (sender, receiver) = mpsc::channel(1);
        self.with(session, opened, |dialog| dialog.held = Some((asks, sender)));
        receiver
    }

    pub fn held(
        &self,
        session: &SessionKey,
        opened: Timestamp,
    ) -> Option<(String, Sender<Verdict>)> {
        self.with(session, opened, |dialog| dialog.held.clone())?
            .filter(|(_, client)| !client.is_closed())
    }

    pub fn shown(&self, session: &SessionKey, opened: Timestamp) -> Option<Asked> {
        self.with(session, opened, |dialog| dialog.shown.clone())?
    }

    /// Records the request that the dialog is seen with, unless it was seen before.
    pub fn show(&self, session: &SessionKey, opened: Timestamp, asked: &Asked) {
        self.with(session, opened, |dialog| _ = dialog.shown.get_or_insert_with(|| asked.clone()));
    }

    /// Forgets the dialogs that these sessions have left.
    pub fn forget_closed(&self, sessions: &[Session]) {
        let mut dialogs = locked(&self.0);
        for session in sessions {
            let key = session.key();
            if dialogs.get(&key).is_some_and(|dialog| !session.state.is_at_approval(dialog.opened))
            {
                dialogs.remove(&key);
            }
        }
    }

    /// `None` if a later dialog has taken this one's place.
    fn with<T>(
        &self,
        session: &SessionKey,
        opened: Timestamp,
        work: impl FnOnce(&mut Dialog) -> T,
    ) -> Option<T> {
        let mut dialogs = locked(&self.0);
        let dialog = dialogs.entry(session.clone()).or_default();
        if dialog.opened < opened {
            *dialog = Dialog { opened, ..Dialog::default() };
        }
        (dialog.opened == opened).then(|| work(dialog))
    }
}
