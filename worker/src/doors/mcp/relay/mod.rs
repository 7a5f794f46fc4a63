//! `courier mcp`: carries a host's MCP to the worker, and hides the worker's death from the host.
//!
//! It has no runtime and no database: hosts run one for each session.

mod era;
mod screen;

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use courier_core::client::{self, Client};
use courier_core::fault::{self, Step};
use courier_core::frame::{self, Frame};
use courier_core::launch::Start;
use courier_core::mailbox::Reader;
use courier_core::protocol::{McpClient, Offer, Request};
use courier_core::{Error, ErrorCode, Result, Setup, limits};
use interprocess::local_socket::Stream;
use serde_json::{Value, json};

use self::era::{Audience, Era, TOOLS_CHANGED};
use self::screen::{Method, Screened, screen, success};
use super::{CALL_NUMBER, OFFER, SECONDS_SPENT, catalog, failure, info};

/// A call that has outlived this many workers may be what ends them.
const MOST_SENDS: u32 = 20;
const BETWEEN_LOOKS_AT_POOLS: Duration = Duration::from_secs(3);
const QUEUED_FRAMES: usize = 16;

enum Input {
    Host(Frame),
    Worker(Value),
    WorkerGone,
    /// Nothing has happened for a while, since the worker went.
    Lull,
    /// Nothing has come for a while, though calls are in flight.
    Silence,
}

struct Call {
    host_id: Value,
    method: Method,
    params: Value,
    began: Instant,
    sends: u32,
}

struct Relay<'a, W> {
    setup: &'a Setup,
    client: McpClient,
    start: Start,
    /// Writes one message to the host and flushes it.
    output: W,
    inputs: SyncSender<Input>,
    link: Option<Arc<Stream>>,
    control: Client,
    /// In flight, by the relay's own number, which also makes the call's key.
    calls: BTreeMap<u64, Call>,
    last_number: u64,
    has_lost_worker: bool,
    audience: Audience,
}

/// Serves stdio until the host closes it and every call has its answer.
pub fn relay(setup: &Setup, client: McpClient) -> io::Result<()> {
    let write = |message: &Value| {
        let mut stdout = io::stdout().lock();
        frame::write(&mut stdout, message).and_then(|()| stdout.flush())
    };
    run(setup, client, Start::Unattended, BufReader::new(io::stdin()), write)
}

/// Calls one tool, and gives `show` its value and remark, or its failure. Mail that the call fetched
/// counts as delivered only if `show` succeeds.
pub fn call(
    setup: &Setup,
    client: McpClient,
    tool: &str,
    arguments: &Value,
    mut show: impl FnMut(Result<(Value, &str)>) -> io::Result<()>,
) -> io::Result<()> {
    let request =
        json!({"id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
    run(setup, client, Start::Typed, io::Cursor::new(frame::encode(&request)?), |response| {
        let text = |index: usize| response["result"]["content"][index]["text"].as_str();
        show(match (response["result"]["isError"].as_bool(), text(0)) {
            (Some(false), Some(value)) => serde_json::from_str(value)
                .map(|value| (value, text(1).unwrap_or_default().trim()))
                .map_err(Error::from),
            (_, cause) => Err(Error::refused(
                cause.or(response["error"]["message"].as_str()).unwrap_or_default(),
            )),
        })
    })
}

fn run(
    setup: &Setup,
    client: McpClient,
    start: Start,
    mut host: impl BufRead + Send + 'static,
    output: impl FnMut(&Value) -> io::Result<()>,
) -> io::Result<()> {
    let (inputs, queue) = mpsc::sync_channel(QUEUED_FRAMES);
    let from_host = inputs.clone();
    thread::Builder::new().spawn(move || {
        loop {
            let frame = frame::read(&mut host, limits::REQUEST_BYTES).unwrap_or(Frame::End);
            if (frame == Frame::End) | from_host.send(Input::Host(frame)).is_err() {
                break;
            }
        }
    })?;
    let control = Client::new(setup, Start::Unattended);
    let mut relay = Relay {
        setup,
        client,
        start,
        output,
        inputs,
        link: None,
        has_lost_worker: false,
        audience: Audience::default(),
        control,
        calls: BTreeMap::new(),
        last_number: 0,
    };
    let mut host_is_open = true;
    while (host_is_open || !relay.calls.is_empty())
        && let Some(input) = relay.next_input(&queue)
    {
        match input {
            Input::Silence => relay.give_up_if_worker_hangs()?,
            Input::Host(Frame::End) => host_is_open = false,
            Input::Host(frame) => relay.take_request(screen(frame))?,
            Input::Worker(response) => relay.pass_response(response)?,
            Input::WorkerGone => {
                relay.has_lost_worker = true;
                relay.repeat_calls()?
            }
            Input::Lull => relay.revive_worker_for_pools(),
        }
    }
    Ok(())
}

impl<W: FnMut(&Value) -> io::Result<()>> Relay<'_, W> {
    fn next_input(&self, queue: &Receiver<Input>) -> Option<Input> {
        if self.calls.is_empty() && self.has_lost_worker {
            return Some(queue.recv_timeout(BETWEEN_LOOKS_AT_POOLS).unwrap_or(Input::Lull));
        }
        if self.calls.is_empty() {
            return queue.recv().ok();
        }
        // The relay holds a sender itself, so this can only time out.
        Some(queue.recv_timeout(client::SUSPICION).unwrap_or(Input::Silence))
    }

    /// With every agent at rest, no hook and no call would start another worker, and a plan would stand still.
    fn revive_worker_for_pools(&mut self) {
        let is_needed = Reader::open(&self.setup.mailbox)
            .and_then(|mut reader| reader.read(|view| view.has_pooled_tasks()));
        if is_needed == Ok(true) {
            // After `worker --stop` this starts none, and fails.
            let _ = self.connect();
        }
    }

    /// The host may let a call take hours, so it would not notice by itself.
    fn give_up_if_worker_hangs(&mut self) -> io::Result<()> {
        let Some(cause) = client::silence(self.setup) else { return Ok(()) };
        let numbers: Vec<_> = self.calls.keys().copied().collect();
        numbers.into_iter().try_for_each(|number| {
            self.tell_worker_to_cancel(number);
            self.answer_without_worker(number, &cause)
        })
    }

    fn take_request(&mut self, request: Screened) -> io::Result<()> {
        match request {
            Screened::Ignore => Ok(()),
            Screened::Answer(answer) => (self.output)(&answer),
            Screened::Cancel(host_id) => {
                self.audience.unsubscribe(&host_id);
                self.cancel(&host_id);
                Ok(())
            }
            Screened::Subscribe { id, wants_tools } => {
                let can_change = self.client.workspace.is_some();
                (self.output)(&self.audience.subscribe(id, wants_tools && can_change))
            }
            Screened::Forward { id, method, params } => {
                self.audience.must_subscribe = Era::of(&params) == Era::Stateless;
                self.last_number += 1;
                self.calls.insert(
                    self.last_number,
                    Call { host_id: id, method, params, began: Instant::now(), sends: 0 },
                );
                self.send(self.last_number)
            }
        }
    }

    /// Kimi also cancels calls that it has had the answer to; those are no longer here.
    fn cancel(&mut self, host_id: &Value) {
        let cancelled = self.calls.extract_if(.., |_, call| call.host_id == *host_id).next();
        cancelled.into_iter().for_each(|(number, _)| self.tell_worker_to_cancel(number));
    }

    fn tell_worker_to_cancel(&self, number: u64) {
        if let Some(link) = &self.link {
            let _ = frame::write(
                &mut &**link,
                &json!({
                    "jsonrpc": "2.0",
                    "method": "notifications/cancelled",
                    "params": {"requestId": number},
                }),
            );
        }
    }

    fn send(&mut self, number: u64) -> io::Result<()> {
        if let Err(cause) = self.connect() {
            return self.answer_without_worker(number, &cause);
        }
        let (Some(call), Some(link)) = (self.calls.get_mut(&number), &self.link) else {
            return Ok(());
        };
        if call.sends == MOST_SENDS {
            let cause = format!(
                "the worker keeps ending before it answers. See {}.",
                self.setup.mailbox.log().display()
            );
            return self
                .answer_without_worker(number, &Error::new(ErrorCode::WorkerUnavailable, cause));
        }
        if call.method == Method::CallTool {
            call.params["_meta"][CALL_NUMBER] = json!(number);
            call.params["_meta"][SECONDS_SPENT] =
                json!(if call.sends > 0 { call.began.elapsed().as_secs_f64() } else { 0.0 });
        }
        call.sends += 1;
        // If this fails the worker has gone, and the reading thread is about to say so.
        let _ = frame::write(
            &mut &**link,
            &json!({
                "jsonrpc": "2.0",
                "id": number,
                "method": call.method.name(),
                "params": call.params,
            }),
        );
        fault::reach(Step::CallForwarded);
        Ok(())
    }

    fn connect(&mut self) -> Result<()> {
        if self.link.is_some() {
            return Ok(());
        }
        let mut client =
            Client::new(self.setup, std::mem::replace(&mut self.start, Start::Unattended));
        client.request::<()>(&Request::Mcp(self.client.clone()))?;
        let link = Arc::new(client.into_stream()?);
        let stream = link.clone();
        let inputs = self.inputs.clone();
        let read_responses = move || {
            let mut reader = BufReader::new(&*stream);
            while let Ok(Frame::Line(line)) = frame::read(&mut reader, usize::MAX >> 1) {
                // A worker that is killed can leave half a line.
                if let Ok(response) = serde_json::from_slice(&line) {
                    let _ = inputs.send(Input::Worker(response));
                }
            }
            let _ = inputs.send(Input::WorkerGone);
        };
        thread::Builder::new()
            .spawn(read_responses)
            .map_err(|cause| Error::other(format!("cannot start a thread: {cause}")))?;
        (self.link, self.has_lost_worker) = (Some(link), false);
        Ok(())
    }

    /// The confirmation is stored before the host's next request is read, and that may be the ACK.
    fn pass_response(&mut self, mut response: Value) -> io::Result<()> {
        if response["method"] == TOOLS_CHANGED {
            return self.audience.notices().iter().try_for_each(&mut self.output);
        }
        let Some(call) = response["id"].as_u64().and_then(|number| self.calls.remove(&number))
        else {
            return Ok(());
        };
        let meta = response
            .get_mut("result")
            .filter(|_| call.method == Method::CallTool)
            .and_then(Value::as_object_mut)
            .and_then(|result| result.shift_remove("_meta"));
        response["id"] = call.host_id;
        fault::reach(Step::CallAnswered);
        (self.output)(&response)?;
        if let Some(offer) = meta
            .and_then(|mut meta| serde_json::from_value::<Offer>(meta.get_mut(OFFER)?.take()).ok())
        {
            fault::reach(Step::FetchFlushed);
            // Unconfirmed, the mail stays queued and offered, and its ACK will stand in for this.
            let _ = self.control.request::<()>(&Request::Confirm(offer));
        }
        Ok(())
    }

    fn repeat_calls(&mut self) -> io::Result<()> {
        self.link = None;
        let numbers: Vec<_> = self.calls.keys().copied().collect();
        numbers.into_iter().try_for_each(|number| self.send(number))
    }

    /// A host that fails its handshake drops the server for the whole session, so only calls fail.
    fn answer_without_worker(&mut self, number: u64, cause: &Error) -> io::Result<()> {
        let Some(call) = self.calls.remove(&number) else { return Ok(()) };
        let result = match call.method {
            Method::Initialize => {
                let mut info = info::server_info(&self.client);
                let asked = &call.params["protocolVersion"];
                if info::WITH_HANDSHAKE.iter().any(|version| asked == version) {
                    info["protocolVersion"] = asked.clone();
                }
                info
            }
            Method::Discover => info::discovery(&info::server_info(&self.client)),
            Method::ListTools => catalog::tool_list(&self.client, false),
            Method::CallTool if call.sends > 0 => failure(&format!(
                "outcome unknown: the worker took the call and has not answered. Then: {cause}"
            )),
            Method::CallTool => failure(&cause.message),
        };
        (self.output)(&success(&call.host_id, Era::of(&call.params).complete(call.method, result)))
    }
}
