//! `accept` and `reject`.

use std::process::{self, ExitCode};

use courier_core::model::ReviewVerdict;
use courier_core::protocol::Request;
use courier_core::wire::Status;
use courier_core::{Alias, MessageId, Result, limits};

use super::Context;
use super::input::Text;

#[derive(clap::Args)]
struct Subject {
    /// The id of the task or of its review, or a unique start of it
    id: MessageId,
    /// Judge as this joined script, not as the operator
    #[arg(long = "as", value_name = "ALIAS")]
    alias: Option<Alias>,
}

#[derive(clap::Args)]
pub struct AcceptArgs {
    #[command(flatten)]
    subject: Subject,
    /// A remark for the record
    remark: Option<String>,
}

#[derive(clap::Args)]
#[command(mut_arg("body", |body| body.value_name("REASON").help("What must change; `-` reads it from stdin")))]
pub struct RejectArgs {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    reason: Text,
}

impl AcceptArgs {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        self.subject.judge(context, ReviewVerdict::Accept, self.remark)
    }
}

impl RejectArgs {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let reason = self.reason.read("reason", limits::RESULT_CHARS)?;
        self.subject.judge(context, ReviewVerdict::Reject, Some(reason))
    }
}

impl Subject {
    fn judge(
        self,
        context: &Context,
        verdict: ReviewVerdict,
        reason: Option<String>,
    ) -> Result<ExitCode> {
        let request = Request::Judge {
            alias: self.alias,
            message: self.id,
            verdict,
            reason,
            pid: process::id(),
        };
        let status: Status = context.client().request(&request)?;
        let task = status.message.gating.review_of.as_ref().unwrap_or(&status.message.id);
        let done = if verdict == ReviewVerdict::Accept { "Accepted" } else { "Rejected" };
        context.show(&status, || format!("{done} {task}."))
    }
}
