use std::process::ExitCode;

use courier_core::protocol::Request;
use courier_core::workspace::{self, WorkspaceStatus};
use courier_core::{Result, short_duration, text};
use serde_json::json;

use super::{Context, failure_if, output};

const CALLS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Print the token that an HTTP client must send
    #[arg(long)]
    token: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        if self.token {
            let token = workspace::token(&context.setup.mailbox)?;
            return context.show(&json!({"token": token}), || token.clone());
        }
        let status: WorkspaceStatus =
            context.client().request(&Request::Workspaces { seen: None })?;
        context.show(&status, || describe(&status))?;
        status
            .problems
            .iter()
            .for_each(|problem| output::refuse(&courier_core::Error::other(problem)));
        Ok(failure_if(!status.problems.is_empty()))
    }
}

fn describe(status: &WorkspaceStatus) -> String {
    let mut parts = vec![match &status.url {
        Some(url) => format!("HTTP: {url} (`courier workspace --token` prints its token)\n"),
        None if status.http_problem.is_some() => {
            format!("HTTP: {}\n", status.http_problem.as_deref().unwrap_or_default())
        }
        None => {
            "HTTP: off (`http = true` under [workspace] in the config file serves it)\n".to_owned()
        }
    }];
    let open = status.workspaces.iter().map(|open| {
        [open.grant.project.display().to_string(), open.mode.to_string(), open.entrance.to_string()]
    });
    let servers = status.servers.iter().map(|server| {
        let failure = server.last_failure.clone().unwrap_or_default();
        [server.name.clone(), server.state.to_string(), server.tools.to_string(), failure]
    });
    let calls = status.calls.iter().take(CALLS_SHOWN).map(|call| {
        [
            text::one_line(&call.tool),
            call.seconds.map(short_duration).unwrap_or_default(),
            call.outcome.to_string(),
        ]
    });
    let tables = [
        output::table(["PROJECT", "MODE", "OVER"], open),
        output::table(["SERVER", "STATE", "TOOLS", "LAST FAILURE"], servers),
        output::table(["CALL", "TOOK", "OUTCOME"], calls),
    ];
    parts.extend(tables.into_iter().filter(|table| table.lines().count() > 1));
    parts.join("\n")
}
