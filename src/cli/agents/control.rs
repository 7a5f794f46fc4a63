//! Reading, driving and ending one agent.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use courier_core::agents::{
    Console, Interface, KeeperRequest, Picture, Record, Roster, own_worktree_of,
};
use courier_core::wire::Page;
use courier_core::{Alias, Error, Project, Result, client};
use courier_launcher::agents::attach::{Attachment, Leave};
use courier_launcher::agents::clearing;
use courier_launcher::agents::typing::{KEYS, type_into};
use serde_json::json;

use super::terminal::{Terminal, address_of};
use crate::cli::{Context, input, output, views};

/// What a terminal passes on whole to a program that reads lines, on every system.
const LINE_BYTES: usize = 1_000;

#[derive(clap::Args)]
struct Target {
    /// The agent
    alias: Alias,
}

fn find(context: &Context, alias: &Alias) -> Result<Record> {
    context.read(|view| view.agents().find(view, alias))
}

#[derive(clap::Args)]
pub struct ScreenArgs {
    #[command(flatten)]
    target: Target,
}

impl ScreenArgs {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let alias = &self.target.alias;
        let Picture { size, text, title, .. } = match Terminal::of(context, alias)? {
            Terminal::Kept(record) => {
                address_of(context, alias, &record)?.ask(KeeperRequest::Look)?
            }
            Terminal::Own(own) => own.console()?.look()?,
        };
        let data =
            json!({"text": text, "title": title, "rows": size.rows, "columns": size.columns});
        context.show(&data, || text)
    }
}

#[derive(clap::Args)]
pub struct AttachArgs {
    #[command(flatten)]
    target: Target,
}

impl AttachArgs {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let alias = &self.target.alias;
        let address = address_of(context, alias, &find(context, alias)?)?;
        Attachment::open(&address, Leave::ByKey)?.wait();
        output::note("Detached. `courier agents` shows whether the agent still runs.");
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub struct TypeArgs {
    #[command(flatten)]
    target: Target,
    /// Typed first, and followed by Enter unless it is one character, or --key or --no-enter is given
    #[arg(required_unless_present = "key")]
    text: Option<String>,
    /// Press this key (may be repeated)
    #[arg(long, value_parser = PossibleValuesParser::new(KEYS.iter().map(|(name, _)| *name)))]
    key: Vec<String>,
    /// Leave the text unsent
    #[arg(long, conflicts_with = "key")]
    no_enter: bool,
}

impl TypeArgs {
    pub fn run(mut self, context: &Context) -> Result<ExitCode> {
        let text = self.text.unwrap_or_default();
        // One character may answer a menu, and Enter would then answer the next.
        if self.key.is_empty() && !self.no_enter && text.chars().count() != 1 {
            self.key.push("enter".into());
        }
        let alias = self.target.alias;
        let mut console: Box<dyn Console> = match Terminal::of(context, &alias)? {
            Terminal::Own(own) => own.console()?,
            Terminal::Kept(record) => {
                if record.recipe.interface != Interface::Terminal
                    && (text.contains('\n') || text.len() > LINE_BYTES)
                {
                    return Err(Error::invalid(format!(
                        "an agent with no terminal takes one line of at most {LINE_BYTES} bytes. Use `courier send` for more."
                    )));
                }
                let mut link = address_of(context, &alias, &record)?.connect()?;
                link.ask::<()>(&KeeperRequest::Hold)?;
                Box::new(link)
            }
        };
        type_into(console.as_mut(), &text, &self.key)?;
        drop(console);
        context.show(&json!({"alias": alias, "typed": true}), || format!("Typed into {alias}."))
    }
}

#[derive(clap::Args)]
pub struct FocusArgs {
    #[command(flatten)]
    target: Target,
}

impl FocusArgs {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let alias = self.target.alias;
        let pane = Terminal::of(context, &alias)?.pane()?;
        let (id, is_shown) = (pane.id(), pane.focus()?);
        context.show(&json!({"alias": alias, "pane": id, "shown": is_shown}), || match is_shown {
            true => format!("{alias} is in front, in tmux pane {id}."),
            false => {
                format!("No terminal is attached to its tmux. `tmux attach -t {id}` shows {alias}.")
            }
        })
    }
}

#[derive(clap::Args)]
pub struct StopArgs {
    /// The agents, as `courier agents` lists them
    #[arg(value_name = "ALIAS", required_unless_present = "all")]
    aliases: Vec<Alias>,
    /// Every agent that `courier agents` lists
    #[arg(long, conflicts_with = "aliases")]
    all: bool,
    /// With --all: only those in this folder's project
    #[arg(long, requires = "all", conflicts_with = "aliases")]
    here: bool,
    /// Also remove each one's worktree and branch, if all its work has landed
    #[arg(long)]
    remove_worktree: bool,
}

impl StopArgs {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let roster = Roster::of(&context.setup.mailbox);
        let mut records = match self.all {
            true => roster.all()?,
            false => {
                self.aliases.iter().map(|alias| find(context, alias)).collect::<Result<_>>()?
            }
        };
        let folder = PathBuf::from(input::current_folder());
        records.retain(|record| !self.here || Project::is_here(&record.recipe.cwd, &folder));
        records.iter().try_for_each(|record| roster.stop(record))?;
        client::refresh_sessions(&context.setup);
        let stopped: Vec<_> = records.iter().map(Record::label).collect();
        let text = match stopped.as_slice() {
            [] => "No agent was running.".into(),
            _ => format!("Stopped {}.", stopped.join(", ")),
        };
        if !self.remove_worktree {
            return context.show(&json!({"stopped": stopped}), || text);
        }
        let in_use = context.read(clearing::in_use)?;
        let worktrees = records.iter().filter_map(|record| own_worktree_of(&record.recipe.cwd));
        let cleared: Vec<_> = worktrees.map(|path| clearing::clear(path, &in_use, false)).collect();
        let text = format!("{text}\n{}", views::worktrees(&cleared, "Removed"));
        let total = cleared.len() as u64;
        context.show(&json!({"stopped": stopped, "worktrees": Page::new(cleared, total)}), || text)
    }
}
