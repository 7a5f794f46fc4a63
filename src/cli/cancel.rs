use std::process::ExitCode;

use courier_core::model::MessageState;
use courier_core::protocol::Request;
use courier_core::wire::{CancelOutcome, Cancelled, Page, Status};
use courier_core::{MessageId, Result, Tag};

use super::{Context, failure_if};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id, or a unique start of it
    #[arg(required_unless_present = "tag")]
    id: Option<MessageId>,
    /// Instead: every open message with this tag. If that is a plan's name, the plan is cancelled
    #[arg(long, value_name = "T", conflicts_with = "id")]
    tag: Option<Tag>,
    /// Passed on to a receiver that has seen the task
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let message = match (self.id, self.tag) {
            (Some(id), _) => id,
            (None, tag) => {
                return tag
                    .map_or(Ok(ExitCode::FAILURE), |tag| cancel_tagged(context, tag, self.reason));
            }
        };
        let cancelled: Cancelled =
            context.client().request(&Request::Cancel { message, reason: self.reason })?;
        let message = &cancelled.status.message;
        let had_finished = cancelled.outcome == CancelOutcome::AlreadyFinished;
        context.show(&cancelled, || match had_finished && cancelled.notices_cleared == 0 {
            true => format!("{}: It had already finished, and is {}.", message.id, message.state),
            false => format!("{}: {}", message.id, cancelled.explanation()),
        })?;
        Ok(failure_if(had_finished && message.state != MessageState::Cancelled))
    }
}

fn cancel_tagged(context: &Context, tag: Tag, reason: Option<String>) -> Result<ExitCode> {
    let ids: Vec<MessageId> =
        context.client().request(&Request::CancelTagged { tag: tag.clone(), reason })?;
    let cancelled: Page<Status> = Page::whole(context.read(|view| view.statuses_of(&ids))?);
    context.show(&cancelled, || {
        format!("Cancelled {} message(s) with the tag {tag}.", cancelled.total)
    })
}
