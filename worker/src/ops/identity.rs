//! Who a call may act as. The host's word verifies a session; the caller's own only asserts it.

use courier_core::model::{Caller, Contract, Identity, Party, Process, Session};
use courier_core::{Alias, Error, Harness, Result, SessionId, SessionKey, platform};

use super::Call;
use crate::runtime::blocking;

/// What a door knows of its caller.
#[derive(Clone)]
pub enum Who {
    /// A typed command, or the console.
    Operator,
    /// A typed command with `--as ALIAS`.
    Script(Alias),
    Tool(ToolCaller),
}

/// The caller of an MCP tool.
#[derive(Clone)]
pub struct ToolCaller {
    pub harness: Harness,
    pub contract: Contract,
    /// The session that the host says the call comes from.
    pub vouched: Option<SessionId>,
    /// The call's `caller_session_id`.
    pub claimed: Option<SessionId>,
    /// The `sender_session_id` of a send. harness-courier's senders pass any label there.
    pub label: Option<SessionId>,
    /// Whether it is a chat client: one with a workspace, or any over HTTP.
    pub is_chat: bool,
}

/// What a typed command runs under, if that is not the person's own terminal.
pub(super) enum Overseen {
    Agent { session: Box<Session>, pid: u32 },
    Check { pid: u32 },
}

impl ToolCaller {
    pub fn anonymous(harness: Harness, contract: Contract, is_chat: bool) -> Self {
        Self { harness, contract, vouched: None, claimed: None, label: None, is_chat }
    }

    pub fn named_session(&self) -> Option<SessionKey> {
        let id = self.vouched.as_ref().or(self.claimed.as_ref())?;
        Some(SessionKey::new(self.harness, id.clone()))
    }
}

impl Call {
    /// Who is calling, for the record and for what only reads. No policy is asked.
    pub fn actor(&self) -> Result<Party> {
        let party = match &self.who {
            Who::Operator => Party::Operator,
            Who::Script(alias) => self.worker().read(|view| view.script(alias))?,
            Who::Tool(caller) => caller
                .named_session()
                .unwrap_or_else(|| SessionKey::anonymous(caller.harness))
                .into(),
        };
        party.key().check_is_local()?;
        self.refuse_operator_to_chat(&party).map(|()| party)
    }

    /// Who is calling, for a verb that sends or withdraws. A tool's caller may stay anonymous.
    pub fn sender(&self) -> Result<Caller> {
        let actor = self.actor()?;
        let Who::Tool(caller) = &self.who else { return self.admit(actor) };
        let label = caller.label.clone().map(|label| SessionKey::new(caller.harness, label).into());
        match label.filter(|label: &Party| *label != actor) {
            Some(label) if caller.named_session().is_none() => self.admit(label),
            // Only a label that names another real session contradicts the caller's own id.
            Some(label) if self.worker().read(|view| view.session(&label.key()))?.is_some() => {
                Err(Error::session_mismatch(format!(
                    "this call comes from {actor}, not {label}. Leave sender_session_id out."
                )))
            }
            _ => self.admit(actor),
        }
    }

    /// Who is calling, for a verb that acts as one exact session.
    pub fn receiver(&self) -> Result<Caller> {
        let admitted = self.admit(self.actor()?)?;
        if matches!(&self.who, Who::Tool(caller) if caller.named_session().is_none()) {
            let remedy = match self.contract() {
                Contract::Full => "A wake names it; courier_list_sessions lists all.",
                // Two sessions of one host may have made the very same call, which an id tells apart.
                Contract::Compact => {
                    "First try again with the `message_id` in your wake. courier_list_sessions lists all ids."
                }
            };
            return Err(Error::invalid(format!(
                "the argument `caller_session_id` is required, because the host did not show which session this call \
                 comes from. {remedy}"
            )));
        }
        Ok(admitted)
    }

    /// That of the server which the call came through. A typed command has the full one.
    pub fn contract(&self) -> Contract {
        match &self.who {
            Who::Tool(caller) => caller.contract,
            Who::Operator | Who::Script(_) => Contract::Full,
        }
    }

    pub fn is_verified(&self) -> bool {
        matches!(&self.who, Who::Tool(caller) if caller.vouched.is_some())
    }

    pub(super) fn is_from_chat(&self) -> bool {
        matches!(&self.who, Who::Tool(caller) if caller.is_chat)
    }

    /// The operator can lift every hold and withdraw any task, and a chat client is not that person.
    pub(super) fn refuse_operator_to_chat(&self, party: &Party) -> Result<()> {
        if self.is_from_chat() && *party == Party::Operator {
            return Err(Error::refused(
                "`operator` stands for the user, and a chat client cannot act as the user. Choose another id, or give none.",
            ));
        }
        Ok(())
    }

    /// For a verb that is the person's alone. `pid` is the caller's, which must not run under an agent or a check.
    /// That stops a mistake, and no agent that sets out to get around it.
    pub(super) async fn refuse_to_agents(&self, verb: &str, pid: u32) -> Result<()> {
        let ancestor = match self.overseen(pid).await? {
            None => return Ok(()),
            Some(Overseen::Agent { session, pid }) => {
                format!("the agent {} (process {pid})", session.key())
            }
            Some(Overseen::Check { pid }) => format!("a task's check (process {pid})"),
        };
        Err(Error::refused(format!(
            "`courier {verb}` is for the person, and this command runs under {ancestor}. Run it in a terminal of your own."
        )))
    }

    /// The nearest agent or check that the process descends from.
    pub(super) async fn overseen(&self, pid: u32) -> Result<Option<Overseen>> {
        let ancestors = blocking(move || platform::ancestors_of(pid)).await?;
        let sessions = self.worker().read(|view| view.online_sessions())?;
        Ok(ancestors.iter().find_map(|&Process { pid, started, .. }| {
            if self.worker().checks.contains(&pid) {
                return Some(Overseen::Check { pid });
            }
            let runs_there = |host: &Process| (host.pid, host.started) == (pid, started);
            let mut agents = sessions.iter().filter(|session| session.party().is_agent());
            let agent =
                agents.find(|agent| agent.endpoint.host.as_ref().is_some_and(runs_there))?;
            Some(Overseen::Agent { session: agent.clone().into(), pid })
        }))
    }

    fn admit(&self, party: Party) -> Result<Caller> {
        party.key().check_is_local()?;
        self.refuse_operator_to_chat(&party)?;
        if self.is_verified() {
            return Ok(Caller { party, identity: Identity::Verified });
        }
        // A script has no host that could vouch for it.
        let config = || self.worker().settings.last_valid(self.named_config.as_deref());
        if party.is_agent() && config().policy.require_verified_identity {
            return Err(Error::refused(
                "[policy] require_verified_identity is set, and the host did not show which session this call comes \
                 from. If the tool takes caller_session_id, try again with it; otherwise, or if that fails, have the user run `courier doctor`.",
            ));
        }
        Ok(Caller::asserted(party))
    }
}
