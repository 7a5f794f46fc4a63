//! The worker's socket: one request to a line, and one reply to each.
//!
//! A worker serves older clients, so a field that is added here needs a default.

mod hook;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use hook::{
    CallReport, Folder, Handover, HookMail, HookMemory, HookReport, OpenDialog, Pointer, StaleWake,
    call_digest, hook_entry,
};

use crate::hub::HubOrder;
use crate::memory::{MemoryRequest, Seat};
use crate::model::{
    Access, Attestation, Contract, Milestone, NewPattern, Party, ResultKind, ReviewVerdict,
    TaskKind, Terms, Verdict,
};
use crate::plan::PlanName;
use crate::wire::{Message, Status};
use crate::workspace::{Grant, OpenWorkspace, PermissionMode};
use crate::{
    Alias, Error, Harness, MessageId, PatternId, RequestKey, SessionKey, Tag, Timestamp, mailbox,
};

/// The program's version, then its mailbox format. A client with a later one replaces the worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version(pub [u32; 4]);

impl Version {
    pub fn current() -> Self {
        let number = |text: &str| text.parse().unwrap_or(0);
        Self([
            number(env!("CARGO_PKG_VERSION_MAJOR")),
            number(env!("CARGO_PKG_VERSION_MINOR")),
            number(env!("CARGO_PKG_VERSION_PATCH")),
            mailbox::FORMAT_VERSION,
        ])
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope<R> {
    pub version: Version,
    pub key: RequestKey,
    /// The config file that the client was told to use. It decides the policy for this request only.
    #[serde(default)]
    pub config: Option<PathBuf>,
    /// Seconds that earlier attempts have used of a wait's time.
    #[serde(default)]
    pub spent: f64,
    pub request: R,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply<T> {
    Ok(T),
    Error(Error),
}

/// Each variant names the type of its reply. A `message` may be any unique prefix of an id.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Request {
    /// [`WorkerInfo`]
    Ping,
    /// [`WorkerInfo`]
    Stop,
    /// The worker's count of changes, as soon as it differs from `seen`.
    Changes { seen: Option<u64> },
    /// `WorkspaceStatus`, as soon as its count of changes differs from `seen`.
    Workspaces { seen: Option<u64> },
    /// `OpenWorkspace`. Refused unless the workspace is still as it was seen.
    SetMode { workspace: OpenWorkspace, mode: PermissionMode },
    /// Nothing. Opens the project to HTTP clients, read-only. With none, closes the one that is open.
    SetHttpProject { project: Option<PathBuf> },
    /// Nothing; the connection then carries MCP.
    Mcp(McpClient),
    /// [`HookMail`]
    Hook(Box<HookReport>),
    /// Nothing.
    Confirm(Offer),
    /// Nothing. Marks the sessions whose process has ended as offline.
    RefreshSessions,
    /// The pids of the relays whose host has asked for its tools.
    Relays,
    /// Whether the greeting was typed into this keeper's terminal, which must be idle and empty.
    Greet { harness: Harness, keeper: PathBuf },
    /// `Binding`
    Bind(BindRequest),
    /// `Imported`
    Import(mailbox::LegacyFiles),
    /// Nothing. Whichever worker answers it has brought the mailbox to this program's format.
    Upgrade,
    /// Nothing. Brings the search index up to date.
    Index,
    /// The text's `Meaning`, or null if the mailbox has no search model.
    Meaning { text: String },
    /// `Pattern`
    RecordPattern(NewPattern),
    /// `Pattern`
    Attest { pattern: PatternId, attestation: Attestation },
    /// The reply is the one that the request names.
    Memory {
        seat: Seat,
        #[serde(rename = "order")]
        request: MemoryRequest,
    },
    /// `Pruned`
    Prune { before: Timestamp },
    /// `Binding`, as it was.
    Unbind { alias: Alias },
    /// `Binding`
    Join { alias: Alias, cwd: String },
    /// [`Sent`]
    Send(SendRequest),
    /// A `Status` for each message, once the wait is over, an obstacle has changed, or time is up.
    Wait { goal: Goal, seconds: Option<f64>, known_obstacles: Vec<Option<String>> },
    /// Nothing. The script has been shown these, so its inbox need not bring their results.
    MarkRead { alias: Alias, statuses: Vec<Status> },
    /// `Cancelled`
    Cancel { message: MessageId, reason: Option<String> },
    /// The ids of those that it has cancelled.
    CancelTagged { tag: Tag, reason: Option<String> },
    /// The new message's `Status`.
    Resend { message: MessageId, to: Option<Alias>, expect_revision: Option<u32> },
    /// `Status`
    Progress { alias: Alias, message: MessageId, text: String },
    /// `Status`
    Retry {
        message: MessageId,
        force: bool,
        #[serde(default)]
        shell: Option<Shell>,
    },
    /// The `Status` of the message that is named: a task, or its review. With no alias, the verdict is the operator's.
    Judge {
        alias: Option<Alias>,
        message: MessageId,
        verdict: ReviewVerdict,
        reason: Option<String>,
        pid: u32,
    },
    /// `Pool`
    AddToPool { pool: Alias, members: Vec<Alias> },
    /// `Pool`. With no members, it removes the pool.
    RemoveFromPool { pool: Alias, members: Vec<Alias> },
    /// `Status`. The task goes back to its pool.
    Release { message: MessageId, pid: u32 },
    /// Whether the keeper that asks is to resume this session, whose host has died.
    MayResume { session: SessionKey },
    /// `HubStatus`, or null if this machine is in no hub.
    Hub { order: HubOrder, pid: u32 },
    /// `Checked`
    CheckPlan(PlanRequest),
    /// Nothing. The caller has started the plan's agents.
    StartPlan(PlanRequest),
    /// Nothing. With `is_trial`, it only refuses what it would refuse, so that no agent is started in vain.
    SteerPlan { plan: PlanName, order: mailbox::PlanOrder, pid: u32, is_trial: bool },
    /// Nothing. For the edits of a subagent, whose other events say nothing of its session.
    Edited { session: SessionKey, paths: Vec<String> },
    /// The ids of the items. With none named, it dismisses every failed task. `pid` is the caller's.
    Dismiss { items: Vec<String>, pid: u32 },
    /// The question's `Status`.
    Answer { item: String, text: String, pid: u32 },
    /// What each approval that can be answered from outside asks for, by its item's id.
    Approvals,
    /// What was asked for.
    Approve { item: String, verdict: Verdict, pid: u32 },
    /// From a hook that its host keeps waiting. The operator's `Verdict`, or null once the dialog has closed.
    AwaitVerdict(OpenDialog),
    /// Nothing. The session's permission dialog has been answered in its own terminal.
    CloseDialog { session: SessionKey },
    /// [`Inbox`]
    Inbox { alias: Alias, wait: bool, seconds: Option<f64> },
    /// `Status`
    Acknowledge { alias: Alias, message: MessageId },
    /// `Status`
    Finish {
        alias: Alias,
        message: MessageId,
        result: String,
        kind: ResultKind,
        attachments: Vec<PathBuf>,
    },
}

impl Request {
    /// Whether a lost reply leaves the client unsure of something that it asked to store.
    pub fn stores(&self) -> bool {
        use Request::*;
        matches!(
            self,
            Bind(_)
                | Unbind { .. }
                | Join { .. }
                | Send(_)
                | RecordPattern(_)
                | Attest { .. }
                | Memory { .. }
                | Retry { .. }
                | Cancel { .. }
                | CancelTagged { .. }
                | Resend { .. }
                | Progress { .. }
                | Acknowledge { .. }
                | Finish { .. }
                | Dismiss { .. }
                | Answer { .. }
                | Approve { .. }
                | Judge { .. }
                | AddToPool { .. }
                | RemoveFromPool { .. }
                | Release { .. }
                | StartPlan(_)
                | SteerPlan { is_trial: false, .. }
        )
    }

    /// Whether it comes from a command that starts no worker, and so must not end one either.
    pub fn only_looks(&self) -> bool {
        matches!(
            self,
            Self::Ping
                | Self::Changes { .. }
                | Self::RefreshSessions
                | Self::Workspaces { .. }
                | Self::Approvals
                | Self::Meaning { .. }
        )
    }

    /// Whether the reply may take as long as the client cares to wait.
    pub fn waits(&self) -> bool {
        matches!(
            self,
            Self::Changes { .. }
                | Self::Workspaces { .. }
                | Self::Wait { .. }
                | Self::AwaitVerdict(_)
                | Self::Inbox { wait: true, .. }
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerInfo {
    pub pid: u32,
    pub version: Version,
    pub started_at: Timestamp,
    pub config: PathBuf,
    pub supervised: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BindRequest {
    pub alias: Alias,
    pub session: SessionKey,
    pub title: Option<String>,
    pub replace: bool,
    /// Refuse unless the alias is at this revision; 0 means that it must be unbound.
    pub expect_revision: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SendRequest {
    /// One message goes to each. With none, one goes to the other party of `reply_to`.
    pub aliases: Vec<Alias>,
    pub reply_to: Option<MessageId>,
    pub kind: TaskKind,
    /// Seconds from now, or a Unix time.
    pub deadline: Option<f64>,
    pub after: Vec<MessageId>,
    pub body: String,
    /// With any, one task is sent for each: the body, and then that text. They go to the one alias, or each to its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub each: Vec<String>,
    /// Asks for an ACK even under the compact contract.
    #[serde(default)]
    pub ack: bool,
    /// The `shell` session that sends; the operator if absent.
    pub from: Option<Alias>,
    pub attachments: Vec<PathBuf>,
    pub idempotency_key: Option<String>,
    pub tag: Option<Tag>,
    pub dispatch: bool,
    pub priority: Option<bool>,
    pub allow_busy_navigation: bool,
    /// Refuse unless each alias is at this revision.
    pub expect_revision: Option<u32>,
    #[serde(default, skip_serializing_if = "Terms::is_empty")]
    pub gates: Terms,
    /// Given by a command that names gates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<Shell>,
    /// Where the command was typed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanRequest {
    /// Both are absolute. The worktrees of the plan's agents are made from `folder`.
    pub file: PathBuf,
    pub folder: PathBuf,
    pub shell: Option<Shell>,
}

/// Where a command was typed. The worker finds out from it whether that was by the person or by an agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shell {
    pub pid: u32,
    pub search_path: Option<String>,
}

impl Shell {
    pub fn own() -> Self {
        Self { pid: std::process::id(), search_path: crate::variable("PATH") }
    }
}

impl SendRequest {
    /// From a list with commas between its items.
    pub fn aliases_in(list: &str) -> crate::Result<Vec<Alias>> {
        list.split_terminator(',').map(str::parse).collect()
    }

    pub fn new(aliases: Vec<Alias>, body: String) -> Self {
        Self {
            aliases,
            reply_to: None,
            kind: TaskKind::Task,
            deadline: None,
            after: Vec::new(),
            body,
            each: Vec::new(),
            ack: false,
            from: None,
            attachments: Vec::new(),
            idempotency_key: None,
            tag: None,
            dispatch: true,
            priority: None,
            allow_busy_navigation: true,
            expect_revision: None,
            gates: Terms::default(),
            shell: None,
            folder: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sent {
    pub messages: Vec<Status>,
    /// Whether the sender will be woken by the result, and so need not wait for it.
    pub sender_can_be_woken: bool,
    /// Says so if a receiver works in another repository than the sender, or on a machine that is out of reach.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl Sent {
    pub fn id_lines(&self) -> String {
        self.messages.iter().map(|status| status.message.id.as_str()).collect::<Vec<_>>().join("\n")
    }

    /// What a person who does not wait for the results should know.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let stuck = self.messages.iter().filter(|status| status.needs_attention());
        self.warning
            .iter()
            .map(|warning| format!("warning: {warning}"))
            .chain(stuck.filter_map(Status::obstacle))
    }
}

/// What a wait waits for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Goal {
    pub messages: Vec<MessageId>,
    pub until: Milestone,
    /// One message is enough.
    pub any: bool,
}

impl Goal {
    pub fn is_met_by(&self, statuses: &[Status]) -> bool {
        let mut reached =
            statuses.iter().map(|status| status.message.state.has_reached(self.until));
        if self.any { reached.any(|reached| reached) } else { reached.all(|reached| reached) }
    }

    /// The first message whose ACK the wait depends on, although none was asked for.
    pub fn unasked_ack<'a>(&self, statuses: &'a [Status]) -> Option<&'a Message> {
        let is_unasked = |message: &&Message| {
            self.until == Milestone::Acknowledged
                && !message.ack_asked
                && !message.state.has_reached(self.until)
        };
        let mut messages = statuses.iter().map(|status| &status.message);
        let has_another_way = self.any && !messages.clone().all(|message| is_unasked(&message));
        messages.find(is_unasked).filter(|_| !has_another_way)
    }
}

/// Messages that were handed to a client. They count as delivered once it has flushed them and
/// sent this back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    #[serde(rename = "session")]
    pub party: Party,
    pub messages: Vec<MessageId>,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inbox {
    pub messages: Vec<Message>,
    pub offer: Option<Offer>,
    /// Open messages that this fetch left out.
    pub left: u64,
}

text_enum! {
    /// Which MCP tools a client gets.
    Role { Controller, Receiver, Both }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct McpClient {
    pub harness: Harness,
    pub role: Role,
    pub legacy_names: bool,
    #[serde(default)]
    pub contract: Contract,
    /// How many seconds the host lets a tool call take, if its settings have changed that.
    #[serde(default)]
    pub tool_seconds: Option<u32>,
    /// Tells a call that Kimi repeats through a new relay from a new call through the same one.
    pub relay: RequestKey,
    pub cwd: String,
    pub origin: Origin,
    #[serde(default)]
    pub workspace: Option<Grant>,
    /// Present if the memory outbox is on for this client.
    #[serde(default)]
    pub seat: Option<Box<Seat>>,
}

/// Where a hook or a relay runs; the worker finds the host from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub pid: u32,
    pub home: Option<PathBuf>,
    #[serde(default)]
    pub access: Access,
}
