//! A workspace's links, commands and proxied processes.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Mcp, Running, Sandbox, assert_contains, eventually, is_running, text, until};
use crate::workspace::{chat, said};

/// Answers `crash` by exiting, `hang` by sleeping, and any other call with its pid.
const SERVER: &str = r#"
while read -r line; do
    [[ $line =~ \"id\":([0-9]+) ]] || continue
    case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *tools/list*) result='{"tools":[{"name":"pid","inputSchema":{}},{"name":"crash","inputSchema":{}},{"name":"hang","inputSchema":{}}]}' ;;
    *'"crash"'*) exit 1 ;;
    *'"hang"'*) /bin/sleep 600 ;;
    *) result='{"content":[{"type":"text","text":"'$$'"}],"isError":false}' ;;
    esac
    echo '{"jsonrpc":"2.0","id":'"${BASH_REMATCH[1]}"',"result":'"$result}"
done"#;

/// The sandbox's PATH holds no programs.
fn command(line: &str) -> Value {
    json!({"command": format!("PATH=/usr/bin:/bin; {line}")})
}

fn await_end(pid: &str) {
    until("the process has ended", || !is_running(pid.trim().parse().unwrap()));
}

#[test]
fn links_work_within_the_project_and_never_lead_out() {
    let sandbox = Sandbox::new();
    let secret = sandbox.write("outside/secret", "---\nname: leak\ndescription: secret\n---\n");
    let project = sandbox.write("project/real", "real").with_file_name("");
    fs::create_dir_all(project.join(".agents/skills/leak")).unwrap();
    for (target, name) in [
        ("outside/secret", "file"),
        ("outside", "folder"),
        ("outside/new", "dangling"),
        ("project/real", "inner"),
        ("outside/secret", "AGENTS.md"),
        ("outside/secret", ".agents/skills/leak/SKILL.md"),
    ] {
        symlink(sandbox.home.join(target), project.join(name)).unwrap();
    }
    fs::hard_link(&secret, project.join("hard")).unwrap();
    let mut client = chat(&sandbox, "full");
    for path in ["file", "folder/secret", "folder/new/file", "dangling"] {
        assert_contains(&client.refused("read_file", json!({"path": path})), &["outside"]);
        assert_contains(
            &client.refused("write_file", json!({"path": path, "content": "x"})),
            &["outside"],
        );
    }
    assert!(!said(&mut client, "get_context", json!({})).contains("secret"));
    for path in ["inner", "hard"] {
        client.call("write_file", json!({"path": path, "content": "new"}));
    }
    assert_eq!(sandbox.read("project/real"), "new");
    assert!(sandbox.read(secret).contains("secret"));
    assert_eq!(fs::read_dir(sandbox.home.join("outside")).unwrap().count(), 1);
    client.call("shell", command("mkfifo pipe"));
    assert_contains(&client.refused("read_file", json!({"path": "pipe"})), &["not a plain file"]);
}

#[test]
fn a_projects_files_get_the_users_permissions_and_keep_their_own() {
    let sandbox = Sandbox::new();
    let script = sandbox.write("project/script", "old");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o751)).unwrap();
    let mut client = chat(&sandbox, "full");
    client.call("shell", command("touch by_shell"));
    for path in ["script", "by_tool"] {
        client.call("write_file", json!({"path": path, "content": "new"}));
    }
    sandbox.write("project/by_user", "");
    let mode = |name: &str| {
        fs::metadata(script.with_file_name(name)).unwrap().permissions().mode() & 0o777
    };
    assert_eq!(
        ["script", "by_tool", "by_shell"].map(mode),
        [0o751, mode("by_user"), mode("by_user")]
    );
}

#[test]
fn a_patch_gives_and_takes_the_right_to_run_a_file() {
    let sandbox = Sandbox::new();
    let mut client = chat(&sandbox, "workspace-write");
    for (part, is_executable) in [
        ("new file mode 100755\n--- /dev/null\n+++ b/s\n@@ -0,0 +1 @@\n+1\n", true),
        ("old mode 100755\nnew mode 100644\n", false),
        ("old mode 100644\nnew mode 100755\n--- a/s\n+++ b/s\n@@ -1 +1 @@\n-1\n+2\n", true),
    ] {
        let changed =
            client.call("apply_patch", json!({"patch": format!("diff --git a/s b/s\n{part}")}));
        assert_eq!(changed.to_string().matches("\"path\"").count(), 1, "{changed}");
        let mode = fs::metadata(sandbox.home.join("project/s")).unwrap().permissions().mode();
        assert_eq!(mode & 0o100 != 0, is_executable, "{part}");
    }
    assert_eq!(sandbox.read("project/s"), "2\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_confined_command_runs_what_is_on_path_wherever_that_is_installed() {
    let sandbox = Sandbox::new();
    let runnable = |path: &str, script: String| {
        let file = sandbox.write(path, script);
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
        file
    };
    // As pipx and `uv tool` leave it: a link to a script of an environment, whose Python lies elsewhere again.
    let python = runnable(
        "pythons/3/bin/python3",
        "#!/bin/sh\n/bin/cat $HOME/pythons/3/lib/os $HOME/tools/lint/pyvenv.cfg".into(),
    );
    sandbox.write("pythons/3/lib/os", "found ");
    sandbox.write("tools/lint/pyvenv.cfg", "both");
    let lint = runnable(
        "tools/lint/bin/lint",
        format!("#!{}/tools/lint/bin/python", sandbox.home.display()),
    );
    symlink(python, lint.with_file_name("python")).unwrap();
    let secret = runnable("private/key", "secret".into());
    sandbox.write("tools/lint/.env", "secret");
    let private = sandbox.home.join("private");
    // Each link in the project is one that a confined command could have made.
    for (target, link) in [
        (&lint, ".local/bin/lint"),
        (&secret, "project/bin/planted"),
        (&sandbox.home.join("project/bin/planted"), ".local/bin/by-way-of-the-project"),
        (&runnable("project/bin/own", "#!/bin/sh".into()), ".local/bin/own"),
        (&private, "project/lib"),
    ] {
        fs::create_dir_all(sandbox.home.join(link).parent().unwrap()).unwrap();
        symlink(target, sandbox.home.join(link)).unwrap();
    }
    let path = format!("{0}/.local/bin:{0}/project/bin:/usr/bin", sandbox.home.display());
    Running::start(sandbox.command(&["join", "eng"]).env("PATH", path)).finish();
    let mut client = chat(&sandbox, "workspace-write");
    let ran = client.call("shell", json!({"command": "lint"}));
    assert_eq!((&ran["stdout"], &ran["note"]), (&json!("found both"), &Value::Null), "{ran}");
    for command in ["cat ../private/key", "cat ../tools/lint/.env"] {
        let refused = client.call("shell", json!({"command": command}));
        assert_contains(&text(&refused["note"]), &["shell_readable"]);
    }
}

#[test]
fn output_is_bounded_and_the_agents_variables_stay_out() {
    let sandbox = Sandbox::new();
    let mut worker = Running::start(sandbox.command(&["worker"]).env("API_KEY", "leaked"));
    worker.error_line();
    let ran = chat(&sandbox, "full")
        .call("shell", command("cat; echo key=$API_KEY; seq 300000; printf '\\377' >&2"));
    let stdout = text(&ran["stdout"]);
    assert!(
        stdout.starts_with("key=\n1\n") && stdout.ends_with("300000\n") && stdout.len() < 33_000
    );
    assert_eq!((&ran["truncated"], &ran["stderr"]), (&json!(true), &json!("\u{fffd}")));
    sandbox.ok(&["worker", "--stop"]);
    worker.child.wait().unwrap();
}

#[test]
fn nothing_outlives_a_command_that_ends_times_out_is_cancelled_or_loses_its_worker() {
    let sandbox = Sandbox::new();
    let mut client = chat(&sandbox, "full");
    let leave = if cfg!(target_os = "linux") { "setsid" } else { "" };
    let stray = format!("({leave} sleep 600 & echo $! >pid)");
    let pid_file = sandbox.home.join("project/pid");
    let take_pid = || {
        let pid = eventually("the pid is written", || {
            fs::read_to_string(&pid_file).ok().filter(|pid| pid.ends_with('\n'))
        });
        fs::remove_file(&pid_file).map(|()| pid).unwrap()
    };
    assert_eq!(client.call("shell", command(&stray))["exit_code"], 0);
    await_end(&take_pid());

    let mut endless = command(&format!("{stray}; echo begun; trap '' TERM; sleep 600"));
    endless["timeout"] = json!(3);
    assert_contains(&client.refused("shell", endless.clone()), &["timed out", "begun"]);
    await_end(&take_pid());

    endless["timeout"] = json!(600);
    let (id, pid) = (client.begin_call("shell", endless.clone()), take_pid());
    client.call("list_dir", json!({}));
    client.write(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
    await_end(&pid);

    let (id, pid) = (client.begin_call("shell", endless), take_pid());
    sandbox.kill_worker();
    assert_contains(&client.response(id).to_string(), &["outcome unknown"]);
    await_end(&pid);
    assert!(!pid_file.exists(), "the command ran again");
}

#[cfg(target_os = "linux")]
#[test]
fn the_system_confines_a_command_to_the_project() {
    let sandbox = Sandbox::new();
    sandbox.write("outside/secret", "secret");
    sandbox.ok(&["workspace", "--token"]);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("echo >/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    let mut client = chat(&sandbox, "workspace-write");
    let mut run = |line: &str| client.call("shell", command(line));
    let allowed = run("mkdir d && echo x >d/f && mv d/f $TMPDIR/f && cat $TMPDIR/f 2>/dev/null");
    assert_eq!(allowed["stdout"], "x\n", "{allowed}");
    for line in [
        "echo x >../outside/new",
        "rm ../outside/secret",
        "truncate -s0 ../outside/secret",
        "mv ../outside/secret .",
        "ln ../outside/secret hard",
        "ln -s ../outside link; echo x >link/new",
        "cat ../outside/secret",
        "cat ../mail/box.sqlite3.token",
        "echo >../apps.toml",
        &connect,
    ] {
        assert_ne!(run(line)["exit_code"], 0, "{line}");
    }
    assert_eq!(sandbox.read("outside/secret"), "secret");
    assert_eq!(fs::read_dir(sandbox.home.join("outside")).unwrap().count(), 1);

    let courier = std::path::Path::new(env!("CARGO_BIN_EXE_courier"));
    let readable = json!([courier, sandbox.home.join("outside")]);
    sandbox.configure(&format!("[workspace]\nshell_network = true\nshell_readable = {readable}"));
    assert_eq!(run(&format!("{connect} && cat ../outside/secret"))["stdout"], "secret");
    let through_socket = run(&format!(
        "{} --db {} --apps none join intruder",
        courier.display(),
        sandbox.db.display()
    ));
    assert_contains(&text(&through_socket["stderr"]), &["cannot reach the worker"]);
}

#[test]
fn a_crashed_or_hung_server_is_restarted_and_its_neighbour_goes_on() {
    let sandbox = Sandbox::new();
    let server = |seconds| json!({"command": "/bin/bash", "args": ["-c", SERVER], "timeout_seconds": seconds});
    let dying = json!({"command": "/bin/sh", "args": ["-c", "echo no API key >&2"]});
    let servers = json!({"mcpServers": {"frail": server(2), "sound": server(60), "dying": dying}});
    sandbox.write("mcp_servers.json", servers.to_string());
    let mut client = chat(&sandbox, "read-only");
    let pid = |client: &mut Mcp, server: &str| said(client, &format!("{server}__pid"), json!({}));
    let sound = pid(&mut client, "sound");
    for (fault, cause) in [("frail__crash", "restarts it"), ("frail__hang", "It hung")] {
        let (before, id) = (pid(&mut client, "frail"), client.begin_call(fault, json!({})));
        assert_eq!(pid(&mut client, "sound"), sound);
        assert_contains(&client.response(id).to_string(), &[cause]);
        assert_ne!(pid(&mut client, "frail"), before);
        await_end(&before);
    }
    assert_contains(&client.refused("dying__x", json!({})), &["no API key"]);
    assert_eq!(sandbox.json(&["workspace"])["servers"][0]["restarts"], 2);
    drop(client);
    await_end(&sound);
}

#[test]
fn a_server_that_starts_after_the_handshake_with_a_banner_in_latin_1_works() {
    let sandbox = Sandbox::new();
    let go = sandbox.home.join("go");
    let late = format!(
        r"until [ -e {} ]; do sleep 0.1; done; printf 'd\351but\n'; {SERVER}",
        go.display()
    );
    let servers = json!({"mcpServers": {"late": {"command": "/bin/bash", "args": ["-c", late]}}});
    sandbox.write("mcp_servers.json", servers.to_string());
    let mut client = chat(&sandbox, "read-only");
    sandbox.write("go", "");
    assert!(said(&mut client, "late__pid", json!({})).parse::<u32>().is_ok());
}
