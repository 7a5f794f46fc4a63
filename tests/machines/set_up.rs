//! `courier hub`: making one, joining, revoking and leaving.

use std::net::TcpListener;

use serde_json::json;

use crate::support::{
    Running, Sandbox, assert_contains, free_address, hub_with, join, nats_server, text, until,
    utf16,
};
use crate::{await_field, next, offer, pair, server_pid, session, work};

crate::tests![
    a_server_that_is_missing_too_old_or_cannot_listen_is_named_with_its_remedy,
    an_invitation_works_as_people_paste_it_and_for_one_mailbox,
    a_revoked_machine_is_cut_off_and_its_tasks_end,
    leaving_asks_first_and_leaves_nothing,
    a_cluster_of_the_users_own_takes_the_printed_config,
    an_agent_cannot_change_the_hub,
];

fn a_server_that_is_missing_too_old_or_cannot_listen_is_named_with_its_remedy() {
    let machine = Sandbox::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let start = |server: &str| {
        machine
            .refused(&["hub", "start", "--name", "build", "--listen", &address, "--server", server])
    };
    assert_contains(&machine.refused(&["hub", "status"]), &["in no hub", "hub start"]);
    assert_contains(
        &start(env!("CARGO_BIN_EXE_courier")),
        &["no nats-server", "2.10.27", "brew install"],
    );
    #[cfg(unix)]
    {
        let old = machine.write("old", "#!/bin/sh\necho nats-server: v2.10.9\n");
        std::fs::set_permissions(&old, std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .unwrap();
        until("it can be run", || start("old").contains("is too old"));
    }
    assert!(!machine.db.with_extension("sqlite3.hub").exists());

    assert_contains(
        &start(nats_server().unwrap().to_str().unwrap()),
        &["address already in use", "--listen"],
    );
    machine.ok(&["hub", "start", "--listen", &free_address()]);
    assert_contains(&machine.run(&["doctor"]).stdout, &["connected over TLS"]);
}

fn an_invitation_works_as_people_paste_it_and_for_one_mailbox() {
    let ([hub], laptop, twin) = (hub_with(["build"]), Sandbox::new(), Sandbox::new());
    let outdated = hub.ok(&["hub", "invite", "laptop"]);
    let line = hub.ok(&["hub", "invite", "laptop"]);
    assert!(line.len() < 1_000 && !line.contains(char::is_whitespace), "{line}");
    assert_eq!(hub.json(&["hub", "status"])["machines"]["items"][0]["state"], "invited");
    let refusal = |machine: &Sandbox, pasted: &str| {
        let run = machine.run_with(&["hub", "join", "-"], pasted);
        assert_eq!(run.code, Some(1), "{run:?}");
        assert!(!machine.db.with_extension("sqlite3.hub").exists());
        run.stderr
    };
    assert_contains(&refusal(&laptop, &line[..line.len() - 30]), &["cut short"]);
    assert_contains(&refusal(&laptop, "hello"), &["no invitation"]);
    assert_contains(&refusal(&laptop, &outdated), &["refuses the key of `laptop`"]);
    assert_contains(&laptop.refused(&["hub", "join", &line]), &["is a secret"]);

    let wrapped = format!("“{}\r\n  {}”\r\n", &line[..80], &line[80..]);
    for pasted in [utf16(&wrapped), line.clone().into_bytes()] {
        assert_contains(
            &laptop.run_with(&["hub", "join", "-"], pasted).stdout,
            &["`laptop`", "offers nothing"],
        );
    }
    assert_contains(&refusal(&twin, &line), &["another mailbox is connected as `laptop`"]);
    assert_contains(&laptop.refused(&["hub", "invite", "third"]), &["`build` keeps this hub"]);
    assert_contains(&laptop.refused(&["hub", "start"]), &["hub leave"]);

    let [stranger] = hub_with(["build"]);
    let address = text(&hub.json(&["hub", "status"])["addresses"][0]);
    let misled = stranger.ok(&["hub", "invite", "other", "--address", &address]);
    assert_contains(&refusal(&twin, &misled), &["certificate"]);
}

fn a_revoked_machine_is_cut_off_and_its_tasks_end() {
    let [hub, laptop, cell] = &hub_with(["hub", "laptop", "cell"]);
    laptop.ok(&["join", "lead"]);
    cell.ok(&["join", "coder"]);
    offer(laptop, "lead@laptop", cell);
    offer(cell, "coder@cell", laptop);
    let (out, back) = (laptop.send("coder@cell", "out"), cell.send("lead@laptop", "back"));
    next(laptop, "lead", "task");

    assert_contains(&hub.refused(&["hub", "revoke", "cel"]), &["Did you mean `cell`"]);
    hub.ok(&["hub", "revoke", "cell"]);
    assert_contains(
        &text(&await_field(laptop, &out, "/state", "failed")["end_reason"]),
        &["cell was revoked"],
    );
    laptop.await_state(&back, "cancelled");
    assert_eq!(session(laptop, "coder@cell"), None);
    assert_contains(&laptop.refused(&["send", "coder@cell", "x"]), &["revoked"]);
    until("it is told why", || cell.run(&["hub", "status"]).stdout.contains("it was revoked"));
    assert_eq!(cell.run(&["doctor"]).code, Some(1));

    join(hub, cell, "cell");
    until("it is back", || session(laptop, "coder@cell").is_some());
    await_field(cell, &back, "/state", "failed");
}

fn leaving_asks_first_and_leaves_nothing() {
    let [build, laptop] = pair();
    let id = laptop.send("coder@build", "open");
    assert_contains(&laptop.refused(&["hub", "leave"]), &["1 task(s) are under way", "--force"]);
    await_field(&laptop, &id, "/remote/arrived", true);
    laptop.ok(&["hub", "leave", "--force"]);
    assert_eq!(
        (&laptop.status(&id)["state"], session(&laptop, "coder@build")),
        (&json!("failed"), None)
    );

    build.ok(&["hub", "revoke", "laptop"]);
    build.ok(&["hub", "leave"]);
    for machine in [&build, &laptop] {
        assert!(!machine.db.with_extension("sqlite3.hub").exists());
        assert_contains(&machine.refused(&["hub", "status"]), &["in no hub"]);
    }
    assert_eq!(server_pid(&build), None);
}

fn a_cluster_of_the_users_own_takes_the_printed_config() {
    let (build, laptop, site) = (Sandbox::new(), Sandbox::new(), Sandbox::new());
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (certificate, key) = (certified.cert.pem(), certified.signing_key.serialize_pem());
    let both = site.write("server.pem", format!("{certificate}{key}"));
    let (addresses, routes) = ([(); 3].map(|()| free_address()), [(); 3].map(|()| free_address()));
    let start = [
        "hub",
        "start",
        "--name",
        "build",
        "--external",
        &addresses.join(","),
        "--replicas",
        "3",
        "--ca",
        both.to_str().unwrap(),
    ];
    assert_contains(&build.ok(&start), &["courier hub config"]);
    let invitation = build.ok(&["hub", "invite", "laptop"]);
    assert!(!invitation.contains(key.lines().nth(1).unwrap()));

    site.write("accounts.conf", build.ok(&["hub", "config"]));
    let peers = routes.each_ref().map(|route| format!("\"nats://{route}\"")).join(", ");
    let mut servers = Vec::from_iter(addresses.iter().zip(&routes).enumerate().map(|(node, (listen, route))| {
        let config = format!(
            "server_name: n{node}\nlisten: \"{listen}\"\ntls {{ cert_file: server.pem, key_file: server.pem }}\n\
             jetstream {{ store_dir: data{node}, sync_interval: always, max_file_store: 100GB }}\n\
             cluster {{ name: own, listen: \"{route}\", routes: [{peers}] }}\ninclude accounts.conf\n"
        );
        Running::start(site.program(nats_server().unwrap()).arg("--config").arg(site.write(format!("{node}.conf"), config)))
    }));
    until("the cluster is up", || build.run(&["hub", "status"]).code == Some(0));
    assert_eq!(laptop.run_with(&["hub", "join", "-"], invitation).code, Some(0));
    build.ok(&["join", "coder"]);
    offer(&build, "coder@build", &laptop);
    for body in ["with three servers", "with two"] {
        let id = laptop.send("coder@build", body);
        work(&build, "coder", "done");
        laptop.await_state(&id, "completed");
        servers.truncate(2);
    }
    assert_eq!(server_pid(&build), None);
}

fn an_agent_cannot_change_the_hub() {
    let [build] = hub_with(["build"]);
    // This process is now an agent's host, and so every command that it starts runs under an agent.
    build.open_session("codex", "ada");
    for verb in [
        &["offer", "ada"][..],
        &["invite", "mine"],
        &["revoke", "laptop"],
        &["start"],
        &["leave", "--force"],
    ] {
        assert_contains(&build.refused(&[&["hub"], verb].concat()), &["is for the person"]);
    }
    assert_eq!(build.json(&["hub", "status"])["offers"], json!([]));
}
