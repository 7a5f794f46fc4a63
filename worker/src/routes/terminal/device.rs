//! The two kinds of terminal that Courier can read and type into. An error is a reason, fit to show.

use std::path::Path;
use std::sync::{Arc, Mutex};

use courier_core::agents::{Address, KeeperRequest, Link, Picture};
use courier_core::config::Config;
use courier_core::hosts::WayIn;
use courier_core::locked;
use courier_core::model::{Pane, Process, Route, Session};
use serde::de::DeserializeOwned;

use super::{foreground, tmux};
use crate::runtime::blocking;

pub enum Device {
    Tmux { pane: Pane, host: Process },
    Kept(Keeper),
}

pub struct Keeper {
    address: Address,
    /// `None` for a host that has no session yet.
    host: Option<Process>,
    /// Opened at its first use. While it is open, a hold on the user's keys lasts.
    link: Arc<Mutex<Option<Link>>>,
}

pub struct Shown {
    pub screen: vt100::Screen,
    pub title: String,
    /// What a keeper can compare its screen with.
    pub text: Option<String>,
}

impl Device {
    pub fn of(session: &Session, config: &Config) -> Option<Self> {
        let access = &session.endpoint.access;
        let host = session.endpoint.host.clone()?;
        // A keeper hides tmux from its host, so a pane means a tmux that runs inside the keeper's terminal.
        match (&access.pane, &access.keeper) {
            (Some(pane), _) => {
                // The setting is about typing, and a host with another way in is only read.
                let is_only_read = session.facts().way_in == WayIn::QwenSocket;
                (config.policy.tmux_wake || is_only_read)
                    .then(|| Self::Tmux { pane: pane.clone(), host })
            }
            (None, keeper) => Self::kept(keeper.as_ref()?, Some(host)),
        }
    }

    pub fn kept(keeper: &Path, host: Option<Process>) -> Option<Self> {
        Some(Self::Kept(Keeper { address: Address::at(keeper).ok()?, host, link: Arc::default() }))
    }

    pub fn route(&self) -> Route {
        match self {
            Self::Tmux { .. } => Route::Tmux,
            Self::Kept(_) => Route::Pty,
        }
    }

    pub async fn look(&self) -> Result<Shown, String> {
        match self {
            Self::Tmux { pane, host } => {
                let capture = tmux::capture(pane).await?;
                if !foreground::owns(host, &capture.tty).await {
                    return Err(
                        "the session's host is not the foreground process of its pane".into()
                    );
                }
                Ok(Shown { screen: capture.screen, title: capture.title, text: None })
            }
            Self::Kept(keeper) => keeper.look().await,
        }
    }

    /// Keeps the user's keys back for as long as this device lasts. `false` where that cannot be done.
    pub async fn hold_keys(&self) -> Result<bool, String> {
        match self {
            Self::Tmux { .. } => Ok(false),
            Self::Kept(keeper) => keeper.ask(KeeperRequest::Hold).await.map(|()| true),
        }
    }

    pub async fn paste(&self, text: &str) -> Result<(), String> {
        match self {
            Self::Tmux { pane, .. } => tmux::paste(pane, text).await,
            Self::Kept(keeper) => keeper.ask(KeeperRequest::Paste { text: text.into() }).await,
        }
    }

    /// `false` if a keeper found that its screen is no longer `over`, and pressed nothing.
    pub async fn press_enter(&self, over: Option<String>) -> Result<bool, String> {
        match self {
            Self::Tmux { pane, .. } => tmux::press(pane, "\r").await.map(|()| true),
            Self::Kept(keeper) => {
                keeper.ask(KeeperRequest::Press { keys: "\r".into(), over }).await
            }
        }
    }
}

impl Keeper {
    async fn look(&self) -> Result<Shown, String> {
        let Picture { size, text, drawing, title, host } = self.ask(KeeperRequest::Look).await?;
        // A host that the agent runs as a tool inherits the keeper's address too.
        if host != self.host {
            return Err("the session's host is not the program that the terminal shows".into());
        }
        let mut parser = vt100::Parser::new(size.rows, size.columns, 0);
        parser.process(drawing.as_bytes());
        Ok(Shown { screen: parser.screen().clone(), title, text: Some(text) })
    }

    async fn ask<T: DeserializeOwned + Send + 'static>(
        &self,
        request: KeeperRequest,
    ) -> Result<T, String> {
        let address = self.address.clone();
        let link = self.link.clone();
        let answer = blocking(move || match &mut *locked(&link) {
            Some(link) => link.ask(&request),
            unopened => unopened.insert(address.connect()?).ask(&request),
        });
        answer.await.flatten().map_err(|error| error.message)
    }
}
