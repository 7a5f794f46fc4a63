//! One operation at a time.

use std::io::Read;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::courier::Courier;
use crate::hcom::Hcom;
use crate::peer::{Peer, body, run};
use crate::report::Target::AtMost;
use crate::report::{Times, compare, in_turn, sample, state, timed};
use crate::support::until;

const RUNS: usize = 500;
/// Ten times what either listener takes to start.
const LISTENER_START: Duration = Duration::from_millis(60);

pub fn floors() {
    let process = sample(RUNS, |_| run(Command::new("/bin/true").env_clear(), "").0);
    state("Floor: `/bin/true`", process.median(), "ms", None);
    let folder = tempfile::tempdir().unwrap();
    let database = rusqlite::Connection::open(folder.path().join("floor")).unwrap();
    database
        .execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (body)",
        )
        .unwrap();
    let commit = sample(RUNS, |run| {
        timed(|| database.execute("INSERT INTO t VALUES (?)", [body(run)]).unwrap()).0
    });
    state("Floor: a synced SQLite commit", commit.median(), "ms", None);
}

pub fn hook() {
    let (courier, hcom) = (Courier::fresh(), Hcom::fresh());
    let peers: [&dyn Peer; 2] = [&courier, &hcom];
    peers.iter().for_each(|peer| peer.prove_hook());
    let recorded = courier.hooks_recorded();
    let times = in_turn(RUNS, peers, |peer, _| empty_hook(*peer));
    until("the worker has recorded every hook", || {
        courier.hooks_recorded() - recorded == RUNS as u64
    });
    peers.iter().for_each(|peer| peer.prove_hook());
    compare("Hook, empty inbox", times.each_ref().map(Times::median), "ms", AtMost(0.4));
}

pub fn empty_hook(peer: &dyn Peer) -> Duration {
    let (took, printed) = peer.hook();
    assert_eq!(printed, "");
    took
}

pub fn send() {
    let peers: [&dyn Peer; 2] = [&Courier::fresh(), &Hcom::fresh()];
    let times = in_turn(RUNS, peers, |peer, run| peer.send("recv", &body(run)));
    assert_eq!(peers.map(|peer| peer.stored()), [RUNS as u64; 2]);
    compare("Send", times.each_ref().map(Times::median), "ms", AtMost(0.33));
}

pub fn delivery() {
    let peers: [&dyn Peer; 2] = [&Courier::fresh(), &Hcom::fresh()];
    let times = in_turn(RUNS, peers, |peer, run| send_to_listener(*peer, &body(run)));
    for share in [50, 99] {
        let name = format!("Send until a waiting receiver prints it, p{share}");
        compare(&name, times.each_ref().map(|times| times.percentile(share)), "ms", AtMost(0.5));
    }
}

fn send_to_listener(peer: &dyn Peer, body: &str) -> Duration {
    let mut listener =
        peer.listener().stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut output = listener.stdout.take().unwrap();
    let reader = thread::spawn(move || {
        let mut printed = vec![0];
        output.read_exact(&mut printed).unwrap();
        let first_byte = Instant::now();
        output.read_to_end(&mut printed).unwrap();
        (first_byte, String::from_utf8(printed).unwrap())
    });
    thread::sleep(LISTENER_START);
    let began = Instant::now();
    peer.send("recv", body);
    let (first_byte, printed) = reader.join().unwrap();
    assert!(
        listener.wait().unwrap().success() && first_byte > began && printed.contains(body),
        "{printed}"
    );
    peer.settle(&printed);
    first_byte - began
}
