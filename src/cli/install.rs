use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use courier_core::protocol::Role;
use courier_core::{Error, Harness, Result, launch};
use courier_hooks::clients::{CLAUDE_DESKTOP, CLIENTS, Client};
use courier_hooks::install::{self, Registration};
use courier_hooks::{HOSTS, Host};

use super::Context;
use super::context::Project;
use super::edits::Edits;
use super::input::one_of;

#[derive(clap::Args)]
pub struct InstallArgs {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    manner: Manner,
    /// Which tools the agents get
    #[arg(long, value_name = "R", default_value = "both", value_parser = one_of(Role::ALL))]
    role: Role,
    /// Pre-approve the mailbox tools, where the host allows that
    #[arg(long)]
    allow_tools: bool,
    /// Let `courier approve` answer Claude Code's permission dialogs
    #[arg(long)]
    approvals: bool,
    /// Also give Codex this Cua Driver, limited to background actions
    #[arg(long, value_name = "PATH")]
    cua: Option<PathBuf>,
    #[command(flatten)]
    project: Project,
}

#[derive(clap::Args)]
pub struct UninstallArgs {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    manner: Manner,
}

#[derive(clap::Args)]
pub struct Selection {
    /// Only this host (may be repeated) [default: every host found]
    #[arg(long, value_name = "H", value_parser = harness_names())]
    harness: Vec<String>,
}

#[derive(clap::Args)]
struct Manner {
    /// Write the changes, after backing up each file
    #[arg(long)]
    apply: bool,
    /// In the preview, show the lines that would be written
    #[arg(long, conflicts_with = "apply")]
    diff: bool,
}

impl InstallArgs {
    /// What `courier setup` installs.
    pub fn usual(selection: Selection, allow_tools: bool, approvals: bool) -> Self {
        let manner = Manner { apply: false, diff: false };
        Self {
            selection,
            manner,
            role: Role::Both,
            allow_tools,
            approvals,
            cua: None,
            project: Project::default(),
        }
    }

    pub fn run(self, context: &Context) -> Result<ExitCode> {
        self.manner.finish(context, self.plan(context)?).inspect(|_| {
            if self.manner.apply {
                launch::allow_start(&context.setup.mailbox);
            }
        })
    }

    /// Writes nothing.
    pub fn plan(&self, context: &Context) -> Result<Edits> {
        context.setup.config()?;
        let hosts = self.selection.hosts();
        let clients = self.selection.clients(Client::is_present);
        let has_desktop = self.selection.names(CLAUDE_DESKTOP.name);
        if self.project.is_named() && !has_desktop {
            return Err(Error::invalid(
                "--workspace and --mode are for a chat client. Add `--harness claude-desktop`.",
            ));
        }
        if hosts.is_empty() && clients.is_empty() {
            return Err(Error::not_found(
                "found no agent on PATH and no agent's settings folder. Start your agent once, or name it: `courier install --harness codex`.",
            ));
        }
        if self.cua.is_some() && hosts.iter().all(|host| host.harness() != Harness::Codex) {
            return Err(Error::invalid(
                "--cua registers the driver with Codex. Add `--harness codex`.",
            ));
        }
        let mut edits = Edits::default();
        for &host in &hosts {
            let registration =
                Registration::new(&context.setup, host, self.role, self.allow_tools)?
                    .with_approvals(self.approvals)
                    .with_cua(self.cua.as_deref())?;
            edits.add(host.name(), install::plan(host, Some(&registration))?);
            edits.steps.extend(host.steps_left(&registration));
        }
        if edits.changes.iter().any(|change| change.replaces_harness_courier) {
            edits.steps.push(
                "Bring harness-courier's mail and aliases along: `courier import ITS_FOLDER`."
                    .into(),
            );
        }
        if !hosts.is_empty() {
            edits.steps.push("Send each agent a first prompt, which registers its session. `courier sessions` then lists it, and `courier doctor NAME` sends it a test task.".into());
        }
        let grant = has_desktop.then(|| self.project.lasting_grant(context)).transpose()?;
        for client in clients {
            match client.plan_install(&context.setup, grant.as_ref()) {
                Ok(planned) => {
                    edits.add(client.product, planned);
                    edits.steps.push(client.step_left(grant.as_ref()));
                }
                Err(cause) => edits.steps.push(self.selection.pass_over(client, cause)?),
            }
        }
        Ok(edits)
    }
}

impl UninstallArgs {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let mut edits = Edits::default();
        for host in self.selection.hosts() {
            edits.add(host.name(), install::plan(host, None)?);
        }
        for client in self.selection.clients(Client::has_settings) {
            match client.plan_uninstall() {
                Ok(planned) => edits.add(client.product, planned),
                Err(cause) => edits.steps.push(self.selection.pass_over(client, cause)?),
            }
        }
        let mailbox = context.setup.mailbox.database().display();
        if edits.change_anything() {
            edits.steps.push("Restart your agents.".to_owned());
        }
        edits.steps.push(format!(
            "`courier worker --stop` ends the worker. Your mail stays in {mailbox}."
        ));
        self.manner.finish(context, edits)
    }
}

impl Manner {
    fn finish(&self, context: &Context, mut edits: Edits) -> Result<ExitCode> {
        if self.apply {
            edits.apply()?;
        }
        context.show(&edits.record(), || match self.apply {
            true => format!("{}\n{}", edits.outcome(), edits.steps_left()),
            false if !edits.change_anything() => format!("{}\nThere is nothing to change.\n{}", edits.summary(), edits.steps_left()),
            false => format!(
                "{}{}\nThis was a preview; nothing was written. Add --apply to back up and write{}.",
                if self.diff { edits.differences() } else { String::new() },
                edits.summary(),
                if self.diff { "" } else { ", or --diff to see the lines" }
            ),
        })
    }
}

fn harness_names() -> PossibleValuesParser {
    PossibleValuesParser::new(
        HOSTS
            .iter()
            .map(|host| host.harness().as_str())
            .chain(CLIENTS.iter().map(|client| client.name)),
    )
}

impl Selection {
    fn names(&self, harness: &str) -> bool {
        self.harness.iter().any(|named| named == harness)
    }

    /// A client that was only found must not keep Courier out of the hosts, or in them.
    fn pass_over(&self, client: &Client, cause: Error) -> Result<String> {
        match self.names(client.name) || client.name == CLAUDE_DESKTOP.name {
            true => Err(cause),
            false => Ok(format!("`{}` was passed over: {}", client.name, cause.message)),
        }
    }

    /// Those that are named or, if nothing is, those that `is_found`.
    fn clients(&self, is_found: fn(&Client) -> bool) -> Vec<&'static Client> {
        let chosen = |client: &&Client| {
            if self.harness.is_empty() { is_found(client) } else { self.names(client.name) }
        };
        CLIENTS.iter().filter(chosen).collect()
    }

    fn hosts(&self) -> Vec<&'static dyn Host> {
        let chosen = |host: &&dyn Host| {
            if self.harness.is_empty() {
                host.is_present()
            } else {
                self.names(host.harness().as_str())
            }
        };
        HOSTS.iter().copied().filter(chosen).collect()
    }
}
