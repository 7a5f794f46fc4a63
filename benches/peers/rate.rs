//! Many clients at once.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::courier::Courier;
use crate::hcom::Hcom;
use crate::peer::{Peer, body};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Times, compare, timed};
use crate::support::Sandbox;

const SENDERS: usize = 8;
const MCP_CLIENTS: usize = 32;
const ROUNDS: usize = 4;
const ROUND: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Load {
    times: Times,
    elapsed: Duration,
}

impl Load {
    /// Has every client repeat its operation for one round.
    fn apply<C: Send>(
        &mut self,
        clients: &mut [C],
        operation: impl Fn(&mut C, usize) -> Duration + Sync,
    ) {
        let began = Instant::now();
        let repeat = |client: &mut C| {
            (0..)
                .take_while(|_| began.elapsed() < ROUND)
                .map(|run| operation(client, run))
                .collect::<Vec<_>>()
        };
        thread::scope(|scope| {
            let threads: Vec<_> =
                clients.iter_mut().map(|client| scope.spawn(|| repeat(client))).collect();
            self.times.0.extend(threads.into_iter().flat_map(|thread| thread.join().unwrap()));
        });
        self.elapsed += began.elapsed();
        // Courier indexes in the background, and that must not fall into the other's round.
        thread::sleep(ROUND);
    }

    fn count(&self) -> u64 {
        self.times.0.len() as u64
    }

    fn rate(&self) -> f64 {
        self.count() as f64 / self.elapsed.as_secs_f64()
    }
}

pub fn measure() {
    let (peers, office): ([&dyn Peer; 3], _) =
        ([&Courier::fresh(), &Hcom::fresh(), &Courier::fresh().without_client()], Sandbox::new());
    let mut agents: Vec<_> = (0..MCP_CLIENTS).map(|number| Agent::start(&office, number)).collect();
    let (mut sends, mut trips) = (<[Load; 3]>::default(), Load::default());
    for _ in 0..ROUNDS {
        for (peer, load) in peers.iter().zip(&mut sends) {
            load.apply(&mut [(); SENDERS], |(), run| peer.send("recv", &body(run)));
        }
        trips.apply(&mut agents, |agent, run| timed(|| agent.round_trip(&body(run))).0);
    }
    assert_eq!(peers.map(|peer| peer.stored()), sends.each_ref().map(Load::count));
    assert_eq!(office.json(&["status"])["counts"]["completed"], trips.count());
    let [client, hcom, whole] = &sends;
    compare("8 CLI senders, rate", [client.rate(), hcom.rate()], "/s", AtLeast(5.0));
    compare("The same by `courier send`", [whole.rate(), hcom.rate()], "/s", None);
    compare(
        "8 CLI senders, p99",
        [client, hcom].map(|load| load.times.percentile(99)),
        "ms",
        AtMost(0.1),
    );
    compare(
        "32 compact MCP clients' round trips, to hcom's bare sends",
        [trips.rate(), hcom.rate()],
        "/s",
        AtLeast(5.0),
    );
}

/// A session behind a relay of its own. The tests' client would add two threads to each call.
pub struct Agent {
    pub relay: Child,
    name: String,
    requests: ChildStdin,
    responses: BufReader<ChildStdout>,
}

impl Agent {
    pub fn start(sandbox: &Sandbox, number: usize) -> Self {
        let name = format!("agent-{number}");
        sandbox.ok(&["join", &name]);
        let mut command = sandbox.command(&["mcp", "--harness", "shell", "--compact"]);
        let mut relay = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (requests, responses) = (relay.stdin.take().unwrap(), relay.stdout.take().unwrap());
        Self { relay, name, requests, responses: BufReader::new(responses) }
    }

    /// It sends to its own alias, so that no client idles while it waits for another.
    pub fn round_trip(&mut self, body: &str) {
        let id = self.call("courier_send_message", json!({"alias": self.name, "body": body}))["id"]
            .take();
        let mail = self.call("courier_receive_messages", json!({}));
        assert!(mail.as_array().unwrap().iter().any(|it| it["task"] == body), "{mail}");
        let finished = self.call("courier_return_result", json!({"message_id": id, "body": body}));
        assert_eq!(finished["state"], "completed");
    }

    fn call(&mut self, tool: &str, mut arguments: Value) -> Value {
        arguments["caller_session_id"] = json!(self.name);
        let request = json!({
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": tool, "arguments": arguments},
        });
        self.requests.write_all(format!("{request}\n").as_bytes()).unwrap();
        let mut line = String::new();
        self.responses.read_line(&mut line).unwrap();
        let result = serde_json::from_str::<Value>(&line).unwrap()["result"].take();
        assert_eq!(result["isError"], false, "{line}");
        serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.relay.kill().and_then(|()| self.relay.wait());
    }
}
