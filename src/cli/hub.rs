use std::io::{self, BufRead, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use courier_core::hub::{HubFolder, HubOrder, no_hub};
use courier_core::protocol::Request;
use courier_core::wire::{HubStatus, Machine};
use courier_core::{Alias, Error, MachineName, Result};
use courier_launcher::{hub_server, supervisor};
use courier_worker::hub::{Address, Hub, Invitation, Start, await_server};
use serde_json::json;

use super::{Context, failure_if, input, output, ticker, views};

/// Room for a bundle of CAs.
const INVITATION_BYTES: usize = 1 << 20;
const UPDATE_SERVER: &str =
    "Give your server what `courier hub config` prints now, and reload it twice.";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Make a hub on the machine that stays on, or start it again. It needs nats-server
    Start(StartArgs),
    /// Print the secret line with which another machine joins. An earlier one for that name stops working
    Invite {
        /// What that machine is to be called
        name: MachineName,
        /// Where that machine reaches this one, if not where the others do
        #[arg(long, value_name = "HOST:PORT")]
        address: Option<Address>,
    },
    /// Enter a hub with its invitation
    Join {
        /// `-` to paste it or pipe it in, or a file that holds it
        #[arg(value_name = "-")]
        source: PathBuf,
    },
    /// Let the other machines send to these aliases or pools, as ALIAS@MACHINE
    Offer {
        /// This machine's own
        #[arg(value_name = "ALIAS", required = true)]
        aliases: Vec<Alias>,
        /// Take the offer back. Tasks that have arrived stay
        #[arg(long)]
        withdraw: bool,
    },
    /// Cut a machine off. Its open tasks fail
    Revoke {
        /// The machine
        name: MachineName,
    },
    /// Show the link, the other machines and their offers. It exits with 1 if the link is down
    Status,
    /// Print the server's config or, for a server of your own, the accounts to add to it
    Config,
    /// Take this machine out of its hub. On the hub's own machine, that ends the hub
    Leave {
        /// Even if tasks are under way, which then fail
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args)]
struct StartArgs {
    /// What the other machines call this one
    #[arg(long, value_name = "N")]
    name: Option<MachineName>,
    /// Where the server listens; 0.0.0.0:4222 is every network of this machine
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<Address>,
    /// Where the others reach it, if that is not --listen, or this machine's name for 0.0.0.0
    #[arg(long, value_name = "HOST:PORT")]
    address: Option<Address>,
    /// The nats-server program, if it is not on PATH
    #[arg(long, value_name = "FILE")]
    server: Option<PathBuf>,
    /// Instead: use the NATS server or cluster that you run, at these addresses
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',', conflicts_with_all = ["listen", "address", "server"])]
    external: Vec<Address>,
    /// Its CA as a PEM file, if the system does not trust its certificate
    #[arg(long, value_name = "FILE", requires = "external")]
    ca: Option<PathBuf>,
    /// How many servers of the cluster keep each machine's mail
    #[arg(long, value_name = "N", requires = "external", value_parser = clap::value_parser!(u8).range(1..=3))]
    replicas: Option<u8>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        match self.verb {
            Verb::Start(args) => start(context, args),
            Verb::Invite { name, address } => invite(context, name, address),
            Verb::Join { source } => join(context, &source),
            Verb::Offer { aliases, withdraw } => {
                let order =
                    if withdraw { HubOrder::Withdraw(aliases) } else { HubOrder::Offer(aliases) };
                let status = ask(context, order)?;
                context.show(&status, || offers(&status))
            }
            Verb::Revoke { name } => revoke(context, name),
            Verb::Status => {
                let status = ask(context, HubOrder::Status)?;
                context.show(&status, || describe(&status)).map(|_| failure_if(!status.connected))
            }
            Verb::Config => {
                let config = Hub::open(&context.setup.mailbox)?.config()?;
                context.show(&json!({"config": config}), || config.clone())
            }
            Verb::Leave { force } => leave(context, force),
        }
    }
}

fn start(context: &Context, args: StartArgs) -> Result<ExitCode> {
    let StartArgs { name, listen, address, server: program, external, ca: authority, replicas } =
        args;
    let start = Start {
        name,
        listen,
        address,
        program,
        external,
        authority,
        replicas: replicas.map(usize::from),
    };
    let is_own = permitted(context)?.start(start)?.server.is_some();
    let status = ticker::during("Starting the hub", || {
        supervisor::ensure(&context.setup)?;
        if is_own {
            await_server(&HubFolder::of(&context.setup.mailbox))?;
        }
        ask(context, HubOrder::Reload)
    })?;
    let next = if status.connected {
        "Add a machine with `courier hub invite NAME`."
    } else {
        UPDATE_SERVER
    };
    context.show(&status, || match status.problem.as_ref().filter(|_| is_own) {
        Some(problem) => {
            format!("The hub runs, and this machine is not connected to it: {problem}")
        }
        None => format!(
            "This machine is `{}`, and its hub is at {}. {next}",
            status.machine,
            status.addresses.join(", ")
        ),
    })
}

/// Only the invitation goes to stdout, so that it can be piped.
fn invite(context: &Context, name: MachineName, address: Option<Address>) -> Result<ExitCode> {
    let hub = permitted(context)?;
    let invitation = hub.invite(name.clone(), address)?;
    ask(context, HubOrder::Reload)?;
    if hub.is_external()? {
        output::note(UPDATE_SERVER);
    }
    let at = invitation.membership.addresses.join(", ");
    output::note(&format!(
        "On {name}, run `courier hub join -` and paste this line. It is a secret, and leads to {at}."
    ));
    context.show(&json!({"machine": name, "invitation": invitation.to_string()}), || {
        invitation.to_string()
    })
}

fn join(context: &Context, source: &Path) -> Result<ExitCode> {
    let invitation = read_invitation(source)?;
    let status = ticker::during("Joining the hub", || {
        permitted(context)?.join(&invitation)?;
        supervisor::ensure(&context.setup)?;
        ask(context, HubOrder::Reload).and_then(|_| await_greeting(context))
    })?;
    status.problem.iter().for_each(|problem| output::note(&format!("warning: {problem}")));
    context.show(&status, || {
        format!(
            "This machine is `{}`, in the hub of `{}`.\n{}",
            status.machine,
            status.hub,
            offers(&status)
        )
    })
}

/// Until the hub's machine has said what it offers, a send to it is refused. Its worker may be stopped, so the wait is short.
fn await_greeting(context: &Context) -> Result<HubStatus> {
    const PATIENCE_SECONDS: f64 = 3.0;
    super::wait::until(context, Some(PATIENCE_SECONDS), || {
        let status = ask(context, HubOrder::Status)?;
        Ok(!status.connected || status.machines.items.iter().any(|it| it.name == status.hub))
    })?;
    ask(context, HubOrder::Status)
}

fn read_invitation(source: &Path) -> Result<Invitation> {
    if source.to_string_lossy().starts_with("courier1,") {
        return Err(Error::invalid(
            "an invitation is a secret, and others can read a command line. Get a new one, and paste it into `courier hub join -`.",
        ));
    }
    if source != Path::new("-") || !io::stdin().is_terminal() {
        return input::read(source, INVITATION_BYTES)
            .map_err(|cause| Error::file("read", source, cause))?
            .parse();
    }
    output::note("Paste the invitation, and press Enter:");
    let mut pasted = String::new();
    // A chat may have broken it into lines. An empty one ends it.
    for line in io::stdin().lock().take(INVITATION_BYTES as u64).lines().map_while(io::Result::ok) {
        pasted += &line;
        if line.trim().is_empty() || pasted.parse::<Invitation>().is_ok() {
            break;
        }
    }
    pasted.parse()
}

fn revoke(context: &Context, name: MachineName) -> Result<ExitCode> {
    let hub = permitted(context)?;
    hub.revoke(name.clone())?;
    let status = ask(context, HubOrder::Reload)?;
    let text = match hub.is_external()? {
        true => {
            format!("`{name}` is revoked, and the other machines drop its mail. {UPDATE_SERVER}")
        }
        false => format!("`{name}` is revoked, and cut off."),
    };
    context.show(&status, || text)
}

fn leave(context: &Context, force: bool) -> Result<ExitCode> {
    let _hub = Hub::open(&context.setup.mailbox)?;
    order(context, HubOrder::Leave { force })?;
    let folder = HubFolder::of(&context.setup.mailbox);
    hub_server::end_server(&folder);
    folder.remove()?;
    context.show(&json!({"left": true}), || "This machine is in no hub now.".into())
}

/// The hub's files, unless an agent has run the command.
fn permitted(context: &Context) -> Result<Hub> {
    order(context, HubOrder::Permit)?;
    Hub::open(&context.setup.mailbox)
}

fn ask(context: &Context, wish: HubOrder) -> Result<HubStatus> {
    order(context, wish)?.ok_or_else(no_hub)
}

fn order(context: &Context, order: HubOrder) -> Result<Option<HubStatus>> {
    context.client().request(&Request::Hub { order, pid: std::process::id() })
}

fn offers(HubStatus { machine, offers, .. }: &HubStatus) -> String {
    let offers: Vec<_> = offers.iter().map(|alias| format!("{alias}@{machine}")).collect();
    match offers.as_slice() {
        [] => "It offers nothing, so no other machine can send here. `courier hub offer ALIAS` changes that.".into(),
        offers => format!("It offers {}.", offers.join(", ")),
    }
}

fn describe(status: &HubStatus) -> String {
    let link = status
        .problem
        .as_ref()
        .map_or("connected".into(), |problem| format!("not connected: {problem}"));
    let row = |Machine { name, state, heard_at, offers, unconfirmed, .. }: &Machine| {
        [
            name.to_string(),
            state.as_str().replace('_', " "),
            heard_at.map_or("never".into(), |at| format!("{} ago", views::age(at))),
            unconfirmed.to_string(),
            offers.iter().map(Alias::as_str).collect::<Vec<_>>().join(", "),
        ]
    };
    let machines = match status.machines.items.as_slice() {
        [] => "No other machine has been heard of.".into(),
        machines => output::table(
            ["MACHINE", "STATE", "HEARD", "UNCONFIRMED", "OFFERS"],
            machines.iter().map(row),
        ),
    };
    let (machine, hub, at) = (&status.machine, &status.hub, status.addresses.join(", "));
    format!(
        "This machine is `{machine}`. {}\nThe hub of `{hub}`, at {at}: {link}\n\n{machines}",
        offers(status)
    )
}
