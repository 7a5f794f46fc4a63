//! What the worker and the page scripts say to each other. `page/types.js` is the other half.

use courier_core::config::{App, WakeBy};
use courier_core::mailbox::WakeOutcome;
use courier_core::model::{HoldReason, Route, Session};
use courier_core::wake::WakePrompt;
use courier_core::{Harness, Result, SessionId};
use serde::{Deserialize, Serialize};

use crate::routes::{Target, uncertain};

const SHARED: &str = concat!(include_str!("page/common.js"), include_str!("page/composer.js"));
const KIMI: &str = include_str!("page/kimi.js");
const ZCODE: &str = include_str!("page/zcode.js");

/// Those that the scripts report.
const PRIORITY_ACTIONS: &[&str] = &[
    "kimi_steer",
    "kimi_steer_current_draft",
    "kimi_priority_shortcut",
    "kimi_normal_send_after_priority_shortcut_noop",
    "zcode_guide",
    "zcode_queued",
    "zcode_start_now",
    "zcode_send_queued_now",
    "zcode_no_matching_queue_observed",
];

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Observe,
    Prepare,
    Wake,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    Client,
    Composer,
}

impl From<Way> for Route {
    fn from(way: Way) -> Self {
        match way {
            Way::Client => Self::CdpClient,
            Way::Composer => Self::CdpComposer,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PageRequest {
    #[serde(skip)]
    harness: Harness,
    action: Action,
    session_id: SessionId,
    cwd: String,
    wake_by: &'static str,
    priority: bool,
    allow_busy_navigation: bool,
    allow_interrupt: bool,
    insisted: bool,
    way: Option<Way>,
    text: String,
}

impl PageRequest {
    pub fn observe(session: &Session, app: &App) -> Self {
        Self {
            harness: app.harness,
            action: Action::Observe,
            session_id: session.session_id.clone(),
            cwd: session.cwd.clone(),
            wake_by: match app.wake_by {
                WakeBy::Auto => "auto",
                WakeBy::Client => "client",
                WakeBy::Composer => "composer",
            },
            priority: false,
            allow_busy_navigation: false,
            allow_interrupt: false,
            insisted: false,
            way: None,
            text: String::new(),
        }
    }

    pub fn prepare(target: &Target, app: &App) -> Self {
        Self {
            action: Action::Prepare,
            allow_busy_navigation: target.unsent.allow_busy_navigation,
            allow_interrupt: target.config.policy.allow_interrupt,
            insisted: target.unsent.insisted,
            ..Self::observe(&target.session, app)
        }
    }

    pub fn wake(self, way: Way, wake: &WakePrompt) -> Self {
        Self {
            action: Action::Wake,
            way: Some(way),
            priority: wake.priority,
            text: wake.text(),
            ..self
        }
    }

    /// The request goes in as a JSON literal, so none of its text can become code.
    pub fn script(&self) -> Result<String> {
        let app = if self.harness == Harness::Zcode { ZCODE } else { KIMI };
        let request = serde_json::to_string(self)?;
        Ok(format!("(() => {{\n\"use strict\";\n{SHARED}{app}return serve(app, {request});\n}})()"))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    #[serde(flatten)]
    pub answer: Answer,
    pub on_screen: bool,
}

#[derive(Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Answer {
    Ready { way: Way },
    Submitted { priority_action: Option<String> },
    Held { reason: HoldReason, detail: String },
    Failed { detail: String },
    Uncertain { detail: String },
}

impl From<Answer> for WakeOutcome {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Submitted { priority_action: named } => Self::Submitted {
                priority_action: PRIORITY_ACTIONS
                    .iter()
                    .copied()
                    .find(|known| named.as_deref() == Some(known)),
            },
            Answer::Held { reason, detail } => Self::Held(reason, detail),
            Answer::Failed { detail } => Self::Failed(detail),
            Answer::Uncertain { detail } => uncertain(detail),
            Answer::Ready { .. } => uncertain("the app's page gave no outcome"),
        }
    }
}
