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
    let (couriers, hcom) = ([Courier::fresh(), Courier::fresh().without_client()], Hcom::fresh());
    let peers: [&dyn Peer; 3] = [&couriers[0], &couriers[1], &hcom];
    peers.iter().for_each(|peer| peer.prove_hook());
    let recorded = couriers.each_ref().map(Courier::hooks_recorded);
    let floor = || run(Command::new("/bin/true").env_clear(), "").0;
    let subjects = [Some(peers[0]), Some(peers[1]), Some(peers[2]), None];
    let times = in_turn(RUNS, subjects, |peer, _| peer.map_or_else(floor, empty_hook));
    until("the workers have recorded every hook", || {
        couriers.each_ref().map(Courier::hooks_recorded)
            == recorded.map(|count| count + RUNS as u64)
    });
    peers.iter().for_each(|peer| peer.prove_hook());
    let [client, whole, hcom, floor] = times.each_ref().map(Times::median);
    compare("Hook, empty inbox", [client, hcom], "ms", AtMost(0.25));
    compare("The same, to `/bin/true`", [client, floor], "ms", AtMost(1.6));
    compare("The same by `courier hook`, to hcom", [whole, hcom], "ms", None);
}

pub fn empty_hook(peer: &dyn Peer) -> Duration {
    let (took, printed) = peer.hook();
    assert_eq!(printed, "");
    took
}

pub fn send() {
    let peers: [&dyn Peer; 3] =
        [&Courier::fresh(), &Courier::fresh().without_client(), &Hcom::fresh()];
    let times = in_turn(RUNS, peers, |peer, run| peer.send("recv", &body(run)));
    assert_eq!(peers.map(|peer| peer.stored()), [RUNS as u64; 3]);
    let [client, whole, hcom] = times.each_ref().map(Times::median);
    compare("Send", [client, hcom], "ms", AtMost(0.25));
    compare("The same by `courier send`", [whole, hcom], "ms", None);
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
