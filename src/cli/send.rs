use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Instant;

use courier_core::git::Branch;
use courier_core::model::{TaskKind, Terms};
use courier_core::protocol::{Request, SendRequest, Sent, Shell};
use courier_core::{Alias, MessageId, Result, Tag, limits};

use super::input::{self, Content};
use super::{Context, output, usage_error, wait};

#[derive(clap::Args)]
#[command(mut_arg("body", |body| body.required_unless_present("reply_to")))]
pub struct Args {
    /// The recipient, or a pool. Several, with commas between them, get one message each. A reply needs none
    #[arg(required_unless_present = "reply_to")]
    alias: Option<OsString>,
    #[command(flatten)]
    content: Content,
    /// Continue this message's thread; with no alias, to its other party
    #[arg(long, value_name = "ID")]
    reply_to: Option<MessageId>,
    /// Expect no result
    #[arg(long)]
    note: bool,
    /// Have the receiver acknowledge it first, which costs a compact session one more request
    #[arg(long)]
    ack: bool,
    /// Hold it until these tasks have completed, and hand it their results
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    after: Vec<MessageId>,
    /// Let it expire after this long, or at this Unix time
    #[arg(long, value_name = "TIME", value_parser = input::seconds)]
    deadline: Option<f64>,
    #[command(flatten)]
    gates: Gates,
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
    /// Of several recipients, wait only for the first to finish
    #[arg(long, requires = "wait")]
    any: bool,
    /// Give up waiting, with exit code 3; the task stays open
    #[arg(long, value_name = "TIME", requires = "wait", value_parser = input::seconds)]
    timeout: Option<f64>,
}

// With any of these, a report completes the task only once each has passed.
#[derive(clap::Args)]
#[group(skip)]
struct Gates {
    /// Once it is reported, run this shell command where the receiver worked. It has your rights, outside the agent's sandbox
    #[arg(long, value_name = "COMMAND", conflicts_with = "note")]
    check: Option<String>,
    /// Have this session, script or `operator` accept or reject the work
    #[arg(long, value_name = "ALIAS", conflicts_with = "note")]
    review: Option<Alias>,
    /// Merge the committed work into this branch, which nobody may have checked out
    #[arg(long, value_name = "BRANCH", conflicts_with = "note")]
    land: Option<Branch>,
    /// How many reports may fail those gates before the task does [default: 3]
    #[arg(long, value_name = "N")]
    rounds: Option<u32>,
}

impl Args {
    pub fn run(mut self, context: &Context) -> Result<ExitCode> {
        let waiting = self.wait.then(|| wait::Options {
            any: self.any,
            timeout: self.timeout,
            reader: self.from.clone(),
            ..wait::Options::for_result()
        });
        // In a reply, a lone word is the body.
        if self.content.text.is_missing() {
            let Some(body) = self.alias.take() else {
                return Ok(usage_error("a reply needs a BODY, or --file"));
            };
            self.content.text.set_body(body);
        }
        let request = self.request()?;
        super::time_out_after(waiting.as_ref().and_then(|options| options.timeout));
        let began = Instant::now();
        let mut client = context.sending_client()?;
        let sent: Sent = client.request(&Request::Send(request))?;
        let Some(mut waiting) = waiting else {
            sent.remarks().for_each(|remark| output::note(&remark));
            return context.show_one_or_all(&sent.messages, || sent.id_lines());
        };
        sent.warning.iter().for_each(|warning| output::note(&format!("warning: {warning}")));
        output::note(&sent.id_lines());
        let ids = sent.messages.into_iter().map(|status| status.message.id).collect();
        waiting.timeout = waiting.timeout.map(|all| all - began.elapsed().as_secs_f64());
        wait::report(context, &mut client, ids, waiting)
    }

    fn request(self) -> Result<SendRequest> {
        let names = self.alias.unwrap_or_default();
        let aliases = SendRequest::aliases_in(&names.to_string_lossy())?;
        let body = self.content.text.read("body", limits::BODY_CHARS)?;
        limits::check_body(&body)?;
        let Gates { check, review, land, rounds } = self.gates;
        let gates = Terms { check, review, land, rounds };
        Ok(SendRequest {
            shell: (!gates.is_empty()).then(Shell::own),
            folder: Some(input::current_folder().into()),
            gates,
            reply_to: self.reply_to,
            kind: if self.note { TaskKind::Note } else { TaskKind::Task },
            deadline: self.deadline,
            after: self.after,
            ack: self.ack,
            from: self.from,
            attachments: self.content.attachments()?,
            idempotency_key: self.key,
            tag: self.tag,
            dispatch: !self.no_dispatch,
            priority: self.no_priority.then_some(false),
            ..SendRequest::new(aliases, body)
        })
    }
}
