use std::process::ExitCode;

use courier_core::model::{Milestone, Status};
use courier_core::protocol::{Request, SendRequest};
use courier_core::{Alias, Result, Tag, limits};

use super::input::{self, Content};
use super::{Context, output, wait};

#[derive(clap::Args)]
pub struct Args {
    alias: Alias,
    #[command(flatten)]
    content: Content,
    /// Sending again with this key and the same content gives the same id
    #[arg(long, value_name = "K")]
    key: Option<String>,
    /// A label for a group of messages
    #[arg(long, value_name = "T")]
    tag: Option<Tag>,
    /// Send as this joined script, not as the operator
    #[arg(long = "as", value_name = "ALIAS")]
    from: Option<Alias>,
    /// Let a busy session finish its turn first
    #[arg(long)]
    no_priority: bool,
    /// Do not wake the session; it gets the task at its next turn
    #[arg(long)]
    no_dispatch: bool,
    /// Wait for the result and print it; the id goes to stderr
    #[arg(long)]
    wait: bool,
    /// Give up waiting, with exit code 3; the task stays open
    #[arg(long, value_name = "SECONDS", requires = "wait", value_parser = input::seconds)]
    timeout: Option<f64>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let body = self.content.text("body", limits::BODY_CHARS)?;
        limits::check_body(&body)?;
        let request = SendRequest {
            from: self.from,
            attachments: self.content.attachments()?,
            idempotency_key: self.key,
            tag: self.tag,
            dispatch: !self.no_dispatch,
            priority: self.no_priority.then_some(false),
            ..SendRequest::new(self.alias, body)
        };
        let mut client = context.client()?;
        let status: Status = client.request(&Request::Send(request))?;
        if !self.wait {
            return context.show(&status, || status.message.id.to_string());
        }
        output::note(status.message.id.as_str());
        wait::report(context, &mut client, &status.message.id, Milestone::Completed, self.timeout)
    }
}
