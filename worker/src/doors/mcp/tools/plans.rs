//! The tool that starts a plan.

use courier_core::Result;
use courier_core::briefing::without_blanks;
use courier_core::protocol::PlanRequest;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, CallerId, Invocation, Tool};
use crate::ops;
use crate::ops::plan::Started;

const WARNINGS_SHOWN: usize = 10;

/// Run a TOML plan: `name`, and [[tasks]] with id, to, body, after. You are woken at its end. A repeat shows how it stands.
#[derive(Deserialize, JsonSchema)]
pub struct StartPlan {
    path: String,
    caller_session_id: Option<CallerId>,
}

impl Tool for StartPlan {
    const MAY_WAIT: bool = true;

    fn caller(&self) -> Option<&CallerId> {
        self.caller_session_id.as_ref()
    }

    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let call = &invocation.call;
        let folder = invocation.folder_of(&call.actor()?)?;
        let request = PlanRequest { file: folder.join(self.path), folder, shell: None };
        let Started { checked, starter_can_be_woken } =
            ops::plan::staff_and_start(call, request).await?;
        let status = call.worker().read(|view| view.plan_status(&view.plan(&checked.name)?))?;
        let next_step = match (
            status.state.is_open() && !status.is_out_of_tokens(),
            starter_can_be_woken,
        ) {
            (true, true) => {
                "End your turn: you are woken when it ends, or if you must decide.".to_owned()
            }
            (true, false) => format!(
                "This session cannot be woken. `courier plan status {} --wait` returns at its end.",
                status.name
            ),
            (false, _) => format!(
                "Nothing of it will be given out. `courier plan status {}` says why.",
                status.name
            ),
        };
        let warnings: Vec<_> =
            checked.warnings.items.iter().take(WARNINGS_SHOWN).map(ToString::to_string).collect();
        let answer = json!({"plan": status.name, "state": status.state, "tasks": status.counts, "warnings": warnings, "next_step": next_step});
        Ok(without_blanks(answer).into())
    }
}
