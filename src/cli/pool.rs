use std::collections::BTreeSet;
use std::process::ExitCode;

use courier_core::git::Checkout;
use courier_core::protocol::Request;
use courier_core::wire::{Member, Page, Pool, Status};
use courier_core::{Alias, MessageId, Project, Result, client};

use super::{Context, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add members to a pool, and make it if it is new. Its name is then sent to like an alias
    Add {
        /// The pool
        name: Alias,
        /// Aliases of agents or scripts, or sessions' two-word names
        #[arg(value_name = "ALIAS", required = true)]
        members: Vec<Alias>,
    },
    /// Take members out of a pool or, with none named, remove the pool
    Remove {
        /// The pool
        name: Alias,
        /// The members that leave it. Each keeps the task that it has
        #[arg(value_name = "ALIAS")]
        members: Vec<Alias>,
    },
    /// Show each pool's members, and what they have
    List,
    /// Take a task from its member, which is told to stop, and give it back to its pool
    Release {
        /// The task's id, or a unique start of it
        id: MessageId,
    },
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        match self.action {
            Action::Add { name: pool, members } => {
                let pool = context.client().request(&Request::AddToPool { pool, members })?;
                warn_of_several_projects(&pool);
                context.show(&pool, || summary(&pool))
            }
            Action::Remove { name: pool, members } => {
                let pool = context.client().request(&Request::RemoveFromPool { pool, members })?;
                context.show(&pool, || summary(&pool))
            }
            Action::List => {
                client::refresh_sessions(&context.setup);
                let pools = Page::whole(context.read(|view| view.pools())?);
                context.show(&pools, || match pools.items.as_slice() {
                    [] => "No pools. `courier pool add NAME ALIAS...` makes one.".into(),
                    pools => pools.iter().map(table).collect::<Vec<_>>().join("\n"),
                })
            }
            Action::Release { id } => {
                let status: Status = context
                    .client()
                    .request(&Request::Release { message: id, pid: std::process::id() })?;
                context.show(&status, || {
                    format!("{} is back with `{}`.", status.message.id, status.message.alias)
                })
            }
        }
    }
}

fn summary(Pool { name, members, .. }: &Pool) -> String {
    let members: Vec<_> = members.iter().map(|member| member.alias.as_str()).collect();
    if members.is_empty() {
        format!("The pool {name} is removed.")
    } else {
        format!("{name}: {}", members.join(", "))
    }
}

fn table(pool: &Pool) -> String {
    let row = |Member { alias, session, state, message_id, folder }: &Member| {
        let state = state
            .map_or(if session.is_some() { "script" } else { "unbound" }, |state| state.as_str());
        [
            alias.to_string(),
            state.into(),
            message_id.as_ref().map_or("", MessageId::short).into(),
            folder.clone().unwrap_or_default(),
        ]
    };
    let members =
        output::table(["MEMBER", "STATE", "TASK", "FOLDER"], pool.members.iter().map(row));
    format!("{}, with {} task(s) waiting\n{members}", pool.name, pool.waiting)
}

fn warn_of_several_projects(pool: &Pool) {
    let checkouts = pool
        .members
        .iter()
        .filter_map(|member| Checkout::root_of(member.folder.as_ref()?.as_ref()));
    let projects: BTreeSet<_> =
        checkouts.map(|root| Project::of(root).as_str().to_owned()).collect();
    if projects.len() > 1 {
        let projects = Vec::from_iter(projects).join(", ");
        output::note(&format!(
            "warning: any member may get any task, and these work in different projects: {projects}."
        ));
    }
}
