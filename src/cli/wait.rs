use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use courier_core::client::{self, Client, Watcher};
use courier_core::launch::Start;
use courier_core::model::{MessageState, Milestone};
use courier_core::protocol::{Goal, Request, WorkerInfo};
use courier_core::wire::{Message, Page, Status};
use courier_core::{Alias, Error, ErrorCode, MessageId, Result, Setup, Tag, limits};

use super::input::{self, one_of};
use super::ticker::{self, Ticker};
use super::{Context, failure_if, output, views};

#[derive(clap::Args)]
pub struct Args {
    /// Message ids, or unique starts of them
    #[arg(required_unless_present = "tag", value_name = "ID")]
    ids: Vec<MessageId>,
    /// Instead: every task with this tag, also those that a plan has yet to send
    #[arg(long, value_name = "T", conflicts_with_all = ["ids", "any", "until"])]
    tag: Option<Tag>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Options {
    /// Return when the first is done, not the last
    #[arg(long)]
    pub any: bool,
    /// The state to wait for
    #[arg(long, value_name = "S", default_value = "completed", value_parser = one_of(Milestone::ALL))]
    pub until: Milestone,
    /// Give up, with exit code 3; the task stays open
    #[arg(long, value_name = "TIME", value_parser = input::seconds)]
    pub timeout: Option<f64>,
    /// If a task is resent, wait for the message that takes its place
    #[arg(long)]
    pub follow: bool,
    /// Read as this joined script, whose inbox then leaves these results out
    #[arg(long = "as", value_name = "ALIAS")]
    pub reader: Option<Alias>,
}

impl Options {
    /// Until the task has ended, however long that takes.
    pub fn for_result() -> Self {
        Self { any: false, until: Milestone::Completed, timeout: None, follow: false, reader: None }
    }
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        super::time_out_after(self.options.timeout);
        match self.tag {
            Some(tag) => report_tagged(context, &tag, self.options),
            None => report(context, &mut context.client(), self.ids, self.options),
        }
    }
}

/// Looks again after each change, until `is_over` or the time is up. It brings back a worker that has been killed.
pub fn until(
    context: &Context,
    seconds: Option<f64>,
    mut is_over: impl FnMut() -> Result<bool>,
) -> Result<()> {
    const REST: Duration = Duration::from_millis(100);
    const LOOK_ANYWAY: Duration = Duration::from_secs(2);
    let (changed, changes) = mpsc::sync_channel(1);
    let mut watcher = Watcher::new(&context.setup);
    thread::spawn(move || while changed.send(watcher.next_change()).is_ok() {});
    let (began, mut start) = (Instant::now(), Start::Typed);
    let left = || {
        seconds
            .map_or(LOOK_ANYWAY, |all| Duration::from_secs_f64(all).saturating_sub(began.elapsed()))
    };
    loop {
        let looked = Instant::now();
        if is_over()? || left().is_zero() {
            return Ok(());
        }
        // A large plan is looked at less often, so that watching it never slows it.
        thread::sleep(REST.max(looked.elapsed() * 10).min(left()));
        if changes.recv_timeout(left().min(LOOK_ANYWAY)) == Ok(false) {
            // After the first time, `worker --stop` is respected.
            let _ = Client::new(&context.setup, start).request::<WorkerInfo>(&Request::Ping);
        }
        start = Start::Unattended;
    }
}

/// A task that was resent, retried or edited counts only in its last form.
fn report_tagged(context: &Context, tag: &Tag, options: Options) -> Result<ExitCode> {
    let mut reader = client::reader(&context.setup)?;
    let _ticker = Ticker::start("Waiting");
    until(context, options.timeout, || {
        let open = reader.read(|view| view.open_tagged(tag))?;
        ticker::relabel(format!("Waiting: {open} task(s) are open"));
        Ok(open == 0)
    })?;
    let statuses = reader.read(|view| view.tagged_tasks(tag))?;
    if statuses.is_empty() {
        return Err(Error::not_found(format!(
            "no task has the tag `{tag}`. `courier list` shows the tasks."
        )));
    }
    let (open, ended): (Vec<_>, Vec<_>) =
        statuses.iter().map(|status| &status.message).partition(|it| it.state.is_open());
    context.show(&Page::whole(statuses.clone()), || {
        ended.iter().map(|message| views::outcome(message)).collect()
    })?;
    if let Some(alias) = options.reader {
        for some in statuses.chunks(limits::LIST_ITEMS) {
            context.client().request::<()>(&Request::MarkRead {
                alias: alias.clone(),
                statuses: some.to_vec(),
            })?;
        }
    }
    if !open.is_empty() {
        return Err(Error::new(
            ErrorCode::TimedOut,
            format!(
                "timed out: {} task(s) are still open. Run this again to wait longer.",
                open.len()
            ),
        ));
    }
    Ok(failure_if(ended.iter().any(|message| message.state != MessageState::Completed)))
}

/// Waits for the messages, and prints their results.
pub fn report(
    context: &Context,
    client: &mut Client,
    messages: Vec<MessageId>,
    options: Options,
) -> Result<ExitCode> {
    let Options { until, any, timeout, follow, reader } = options;
    let mut goal = Goal { messages, until, any };
    let began = Instant::now();
    let statuses = loop {
        let statuses = await_goal(
            context,
            client,
            &goal,
            timeout.map(|all| all - began.elapsed().as_secs_f64()),
        )?;
        let successors = goal.messages.iter_mut().zip(&statuses).filter(|_| follow);
        let mut has_moved = false;
        for (id, Status { message, .. }) in successors {
            if let Some(successor) = &message.superseded_by {
                output::note(&format!(
                    "{} was resent as {}",
                    message.id.short(),
                    successor.short()
                ));
                (*id, has_moved) = (successor.clone(), true);
            }
        }
        if !has_moved {
            break statuses;
        }
    };
    let (done, left): (Vec<_>, Vec<_>) = statuses
        .iter()
        .map(|status| &status.message)
        .partition(|message| message.state.has_reached(goal.until));
    match done.as_slice() {
        _ if context.json => drop(context.show_one_or_all(&statuses, String::new)?),
        [only] if statuses.len() == 1 => print_result(only)?,
        several => several
            .iter()
            .try_for_each(|message| output::print(&output::shown(&views::outcome(message))))?,
    }
    if let Some(alias) = reader {
        client.request::<()>(&Request::MarkRead { alias, statuses: statuses.clone() })?;
    }
    if let Some(Message { id, state, .. }) = goal.unasked_ack(&statuses) {
        return Err(Error::refused(format!(
            "no ACK was asked for, so none will come: {id} is {state}, and its receiver runs with --compact. \
             Wait --until delivered or completed, or send with --ack."
        )));
    }
    if !goal.is_met_by(&statuses) {
        let open: Vec<_> = left
            .iter()
            .map(|message| format!("{} is still {}", message.id, message.state))
            .collect();
        return Err(Error::new(
            ErrorCode::TimedOut,
            format!("timed out: {}. Run `courier wait ID` to wait longer.", open.join(", ")),
        ));
    }
    Ok(failure_if(
        done.iter()
            .any(|message| !message.state.is_open() && message.state != MessageState::Completed),
    ))
}

fn await_goal(
    context: &Context,
    client: &mut Client,
    goal: &Goal,
    seconds: Option<f64>,
) -> Result<Vec<Status>> {
    let _ticker = Ticker::start("Waiting").inspect(|_| keep_ticker_informed(&context.setup, goal));
    client.wait(goal, seconds, |status| {
        status.obstacle().iter().for_each(|obstacle| {
            output::note(&format!("{} {obstacle}", status.message.id.short()))
        });
        ControlFlow::Continue(())
    })
}

fn keep_ticker_informed(setup: &Setup, goal: &Goal) {
    const REST: Duration = Duration::from_millis(250);
    let (setup, goal) = (setup.clone(), goal.clone());
    thread::spawn(move || -> Result<()> {
        let (mut reader, mut watcher) = (client::reader(&setup)?, Watcher::new(&setup));
        loop {
            watcher.next_change();
            let statuses: Vec<_> = reader.read(|view| {
                goal.messages.iter().map(|id| view.status(&view.resolve_message(id)?)).collect()
            })?;
            if !ticker::relabel(progress(&statuses, goal.until)) {
                return Ok(());
            }
            thread::sleep(REST);
        }
    });
}

fn progress(statuses: &[Status], until: Milestone) -> String {
    let [Status { message, .. }] = statuses else {
        let done = statuses.iter().filter(|status| status.message.state.has_reached(until));
        return format!("Waiting: {} of {} are done", done.count(), statuses.len());
    };
    let report = message.progress.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
    format!("Waiting for {}, {}{report}", message.alias, message.state_or_stage())
}

fn print_result(message: &Message) -> Result<()> {
    if let Some(result) = &message.result {
        // A pipe gets the result exactly; a terminal must not obey it.
        output::print(&if io::stdout().is_terminal() {
            output::shown(result)
        } else {
            result.clone()
        })?;
        views::attachments(&message.result_attachments)
            .lines()
            .for_each(|line| output::note(line.trim()));
    }
    if message.state != MessageState::Completed || message.gating.landed.is_some() {
        output::note(&views::headline(message));
    }
    Ok(())
}
