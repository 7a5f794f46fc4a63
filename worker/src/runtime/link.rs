//! How the link to other machines stands, for the verbs that show it or change its files.

use courier_core::Error;
use tokio::sync::watch;

#[derive(Clone, Default)]
pub enum LinkState {
    /// There is no hub, or the first try is under way.
    #[default]
    Unconnected,
    Connected,
    Failed(Error),
}

#[derive(Default)]
pub struct Link {
    pub state: watch::Sender<LinkState>,
    /// Changes whenever the hub's files have.
    pub files: watch::Sender<()>,
}
