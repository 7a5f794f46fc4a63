//! A hook that is installed under a path like `C:\Users\张 三\bin` must run in every shell.

use serde_json::{Value, json};

use crate::support::{Running, Sandbox, text};
use crate::system;

/// Further shells that take `-c`, as a list of paths: PowerShell, and Git Bash on Windows.
const MORE_SHELLS: &str = "COURIER_TEST_SHELLS";

#[test]
fn an_installed_hook_runs_in_each_shell() {
    let mut sandbox = Sandbox::new();
    let folder = sandbox.home.join("张 三").join("it's (x86) & co");
    let program = sandbox.copy_program(folder.join("courier"));
    sandbox.db = folder.join("box.sqlite3");
    sandbox.start_worker();
    let install = ["install", "--harness", "codex", "--apply"];
    let installed = sandbox.program(&program).args(install).output().unwrap();
    assert!(installed.status.success(), "{installed:?}");
    let hooks: Value = serde_json::from_str(&sandbox.read(".codex/hooks.json")).unwrap();
    let line = text(&hooks["hooks"]["SessionStart"][0]["hooks"][0]["command"]);
    let mut shells = system::shells(&sandbox, &line);
    for shell in std::env::var_os(MORE_SHELLS).iter().flat_map(std::env::split_paths) {
        let mut command = sandbox.program(shell);
        command.args(["-c", &line]).envs([
            ("POWERSHELL_TELEMETRY_OPTOUT", "1"),
            ("POWERSHELL_UPDATECHECK", "Off"),
            ("LANG", "C.UTF-8"),
        ]);
        shells.push(command);
    }
    for (number, shell) in shells.iter_mut().enumerate() {
        let mut hook = Running::start(shell.env_remove("COURIER_DB"));
        hook.write(
            json!({"hook_event_name": "SessionStart", "session_id": format!("s{number}")})
                .to_string()
                .as_bytes(),
        );
        let run = hook.finish();
        assert_eq!(
            sandbox.json(&["sessions"])["peers"][0]["session_id"],
            format!("s{number}"),
            "{shell:?}: {run:?}"
        );
    }
}
