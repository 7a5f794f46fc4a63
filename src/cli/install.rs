use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use courier_core::protocol::Role;
use courier_core::{Error, Harness, Result, launch};
use courier_hooks::clients::{CLAUDE_DESKTOP, CLIENTS, Client};
use courier_hooks::install::{self, Change, Registration};
use courier_hooks::{HOSTS, Host};
use serde_json::{Value, json};

use super::Context;
use super::context::Project;
use super::input::one_of;

#[derive(clap::Args)]
pub struct InstallArgs {
    #[command(flatten)]
    selection: Selection,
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
}

#[derive(clap::Args)]
struct Selection {
    /// Only this host (may be repeated) [default: every host found]
    #[arg(long, value_name = "H", value_parser = harness_names())]
    harness: Vec<String>,
    /// Write the changes, after backing up each file
    #[arg(long)]
    apply: bool,
}

impl InstallArgs {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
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
        let (mut changes, mut steps) = (Vec::new(), Vec::new());
        for &host in &hosts {
            let registration =
                Registration::new(&context.setup, host, self.role, self.allow_tools)?
                    .with_approvals(self.approvals)
                    .with_cua(self.cua.as_deref())?;
            changes.extend(install::plan(host, Some(&registration))?);
            steps.extend(host.steps_left(&registration));
        }
        if changes.iter().any(|change| change.replaces_harness_courier) {
            steps.push(
                "Bring harness-courier's mail and aliases along: `courier import ITS_FOLDER`."
                    .into(),
            );
        }
        if !hosts.is_empty() {
            steps.push("Send each agent a first prompt, which registers its session. `courier sessions` then lists it, and `courier doctor NAME` sends it a test task.".into());
        }
        let grant = has_desktop.then(|| self.project.lasting_grant(context)).transpose()?;
        for client in clients {
            match client.plan_install(&context.setup, grant.as_ref()) {
                Ok(planned) => {
                    changes.extend(planned);
                    steps.push(client.step_left(grant.as_ref()));
                }
                Err(cause) => steps.push(self.selection.pass_over(client, cause)?),
            }
        }
        self.selection.finish(context, changes, &steps).inspect(|_| {
            if self.selection.apply {
                launch::allow_start(&context.setup.mailbox);
            }
        })
    }
}

impl UninstallArgs {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let plans: Result<Vec<_>> =
            self.selection.hosts().into_iter().map(|host| install::plan(host, None)).collect();
        let mut changes: Vec<_> = plans?.into_iter().flatten().collect();
        let mut steps = Vec::new();
        for client in self.selection.clients(Client::has_settings) {
            match client.plan_uninstall() {
                Ok(planned) => changes.extend(planned),
                Err(cause) => steps.push(self.selection.pass_over(client, cause)?),
            }
        }
        let mailbox = context.setup.mailbox.database().display();
        if changes.iter().any(Change::changes_anything) {
            steps.push("Restart your agents.".to_owned());
        }
        steps.push(format!(
            "`courier worker --stop` ends the worker. Your mail stays in {mailbox}."
        ));
        self.selection.finish(context, changes, &steps)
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

    fn finish(
        &self,
        context: &Context,
        mut changes: Vec<Change>,
        steps: &[String],
    ) -> Result<ExitCode> {
        if self.apply {
            install::apply(&mut changes)?;
        }
        let report = json!({
            "applied": self.apply,
            "configuration": changes.iter().map(record).collect::<Vec<_>>(),
            "next_steps": steps,
        });
        context.show(&report, || {
            let files: String = changes.iter().map(|change| self.describe(change)).collect();
            let steps: String = steps
                .iter()
                .zip(1..)
                .map(|(step, number)| format!("  {number}. {step}\n"))
                .collect();
            let changed = changes.iter().filter(|change| change.changes_anything());
            let paths: String = changed.map(|change| format!("  {}\n", change.path.display())).collect();
            match self.apply {
                false if !paths.is_empty() => format!(
                    "{files}This was a preview; nothing was written. Add --apply to back up and write:\n{paths}"
                ),
                _ => format!("{files}\nLeft for you to do:\n{steps}"),
            }
        })
    }

    fn describe(&self, change: &Change) -> String {
        let path = change.path.display();
        let reencoded = if change.reencoded {
            ", as UTF-8 with no byte-order mark, which its host needs"
        } else {
            ""
        };
        let backup = change.backup.as_ref().and_then(|backup| backup.file_name());
        let backup = backup.map(|name| format!(" (backup: {})", name.display()));
        match backup {
            _ if !change.changes_anything() => format!("Unchanged  {path}\n"),
            _ if !self.apply => format!("Would write  {path}{reencoded}\n{}\n", change.difference),
            _ if change.removes_file() => {
                format!("Removed    {path}{}\n", backup.unwrap_or_default())
            }
            Some(backup) => format!("Wrote      {path}{reencoded}{backup}\n"),
            None => format!("Created    {path}\n"),
        }
    }
}

fn record(change: &Change) -> Value {
    json!({
        "part": change.part,
        "path": change.path,
        "changed": change.changes_anything(),
        "backup_path": change.backup,
        "diff": change.difference,
    })
}
