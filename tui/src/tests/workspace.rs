//! The Workspace pane and its one action.

use std::sync::Arc;

use courier_core::Timestamp;
use courier_core::protocol::Request;
use courier_core::workspace::{
    CallOutcome, Entrance, Grant, LoggedCall, OpenWorkspace, PermissionMode, ProxiedServer,
    ServerState, WorkspaceStatus,
};
use insta::assert_snapshot;

use super::{Console, Office};
use crate::Access;
use crate::update::Event;

fn open(office: &Office, width: u16, height: u16) -> Console<'_> {
    let grant = Grant { project: "/home/ada/shop".into(), mode: PermissionMode::ReadOnly };
    let call = |number, tool: &str, seconds, outcome| LoggedCall {
        number,
        tool: tool.into(),
        project: Some(grant.project.clone()),
        began_at: Timestamp(office.now().0 - 12.5),
        seconds,
        outcome,
    };
    let server = ProxiedServer {
        name: "docs".into(),
        state: ServerState::Running,
        tools: 12,
        restarts: 1,
        last_failure: Some("it hung".into()),
    };
    let status = WorkspaceStatus {
        url: Some("http://127.0.0.1:9999/mcp".into()),
        servers: vec![server],
        calls: vec![
            call(3, "docs__search", None, CallOutcome::Running),
            call(2, "write_file\x1b[2J", Some(0.0025), CallOutcome::Refused),
            call(1, "read_file", Some(0.0045), CallOutcome::Ok),
        ],
        workspaces: vec![OpenWorkspace { entrance: Entrance::Http, mode: grant.mode, grant }],
        ..WorkspaceStatus::default()
    };
    let mut console = Console::open(office, width, height);
    console.send(Event::Workspaces(Arc::new(status)));
    console
}

#[test]
fn the_pane_and_its_dialog() {
    let office = Office::busy();
    assert_snapshot!("workspace", open(&office, 80, 24).press("5").screen());
    assert_snapshot!("mode", open(&office, 80, 24).press("5mfull\n").screen());
    assert!(open(&office, 160, 48).screen().contains("docs__search"));
}

#[test]
fn the_full_mode_takes_the_typed_word_and_a_read_only_console_changes_none() {
    let office = Office::busy();
    assert!(open(&office, 80, 24).press("5mfull\ny\n\n").decisions.is_empty());
    assert!(open(&office, 80, 24).press("5mwork\n\n").decisions.is_empty());
    let mut watcher = open(&office, 80, 24);
    watcher.app.options.access = Access::ReadOnly;
    assert!(watcher.press("5m\ny").decisions.is_empty());
    let mut console = open(&office, 80, 24);
    let decisions = &console.press("5mfull\nfull\n").decisions;
    assert!(matches!(decisions[0].request(), Request::SetMode { mode: PermissionMode::Full, .. }));
}
