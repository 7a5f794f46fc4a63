//! A second user, in a home that all can enter, and with a mask that would share every new file.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::machine;
use crate::support::{Run, Running, Sandbox, assert_contains, text, until};

/// Asks the worker for its pid, and prints the answer. It is not Courier's client, which would
/// itself refuse another user's socket.
const PING: &str = r#"
use IO::Socket::UNIX;
$SIG{PIPE} = "IGNORE";
my $socket = IO::Socket::UNIX->new(Peer => $ARGV[0]) or die "$!";
print $socket qq({"version":[0,0,0,0],"key":"k","request":{"op":"ping"}}\n);
print scalar <$socket>;
"#;

fn open_to_all(path: &Path) {
    machine::run(Command::new("chmod").arg("777").arg(path));
}

/// Returns the path of an attachment too.
fn mailbox_in_a_shared_folder() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write("mail/public", "for all");
    [&sandbox.home, sandbox.db.parent().unwrap()].into_iter().for_each(open_to_all);
    let join = ["-c", r#"umask 0; "$0" join eng"#, env!("CARGO_BIN_EXE_courier")];
    machine::run(sandbox.program("/bin/sh").args(join));
    let sent = sandbox.json(&["send", "eng", "a secret", "--attach", "mail/public"]);
    (sandbox, text(&sent["attachments"][0]["path"]))
}

fn as_nobody(program: &[&str], path: &Path) -> Run {
    let mut command = machine::as_nobody();
    Running::start(command.env_clear().env("PATH", "/usr/bin:/bin").args(program).arg(path))
        .finish()
}

pub fn cannot_read() {
    let (sandbox, attachment) = mailbox_in_a_shared_folder();
    let public = sandbox.home.join("mail/public");
    open_to_all(&public);
    assert_eq!(as_nobody(&["cat"], &public).stdout, "for all");
    let files =
        fs::read_dir(sandbox.db.parent().unwrap()).unwrap().map(|file| file.unwrap().path());
    let files: Vec<_> = files.filter(|file| *file != public).chain([attachment.into()]).collect();
    assert!(files.contains(&sandbox.db));
    for file in files {
        assert_contains(&as_nobody(&["cat"], &file).stderr, &["Permission denied"]);
    }
}

pub fn cannot_connect() {
    let (sandbox, _) = mailbox_in_a_shared_folder();
    let (socket, ping) = (sandbox.db.with_extension("sqlite3.sock"), ["perl", "-e", PING]);
    let owner = Running::start(sandbox.program("/usr/bin/perl").args(&ping[1..]).arg(&socket));
    assert_contains(&owner.finish().stdout, &["pid"]);
    assert_contains(&as_nobody(&ping, &socket).stderr, &["Permission denied"]);
    // Some systems ignore a socket's mode, so the worker also asks who is connecting.
    open_to_all(&socket);
    let stranger = as_nobody(&ping, &socket);
    assert_eq!((stranger.code, stranger.stdout.as_str()), (Some(0), ""));
    until("the worker logs the refusal", || sandbox.log().contains("another user"));
}
