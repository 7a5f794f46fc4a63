//! What a Status shows of a task's pool and plan, and what `pool list` shows. Another task has none of these fields.

use serde::{Deserialize, Serialize};

use crate::model::{Attachment, Loss, Party, StateName, TaskRecord};
use crate::plan::{PlanName, StepId};
use crate::{Alias, MessageId, Timestamp, text};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pooling {
    /// The worker chooses its receiver, from the members of its `alias`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pooled: bool,
    /// The step that it carries out or reviews. Its `tag` is the plan's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<StepId>,
    /// For its receiver: what to know before it begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preface: Option<String>,
    /// The members that have had it and lost it, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost_by: Vec<FormerMember>,
    /// In the reply to a report: whoever made it no longer has the task.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_moved: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FormerMember {
    pub session: Party,
    pub lost_at: Timestamp,
    pub late_result: Option<String>,
    pub late_result_attachments: Vec<Attachment>,
}

impl Pooling {
    pub(crate) fn of(record: &TaskRecord) -> Self {
        let task = &record.task;
        let sentences: Vec<_> =
            takeover(record).into_iter().chain(task.preparations.remark.clone()).collect();
        Self {
            pooled: task.is_pooled,
            step: task.brief.step.clone(),
            preface: Some(sentences.join(" ")).filter(|it| !it.is_empty() && task.state.is_open()),
            lost_by: record.losses.iter().cloned().map(FormerMember::from).collect(),
            has_moved: false,
        }
    }
}

/// `None` unless an earlier member may have worked on it.
fn takeover(record: &TaskRecord) -> Option<String> {
    let loss = record.losses.iter().rfind(|loss| loss.folder.is_some())?;
    let place = match loss.party.machine() {
        Some(machine) => format!("on the machine {machine}"),
        None => format!("in {}", text::one_line(loss.folder.as_ref()?)),
    };
    let progress = record.assignment.progress.as_ref().map(|progress| {
        format!(" The last word on its progress was {}.", text::quoted_json(progress.text.as_str()))
    });
    Some(format!(
        "This task was begun before, {place}, and not finished.{}",
        progress.unwrap_or_default()
    ))
}

impl From<Loss> for FormerMember {
    fn from(Loss { party, at, late_report, .. }: Loss) -> Self {
        let (late_result, files) = late_report.map(|it| (it.text, it.attachments)).unzip();
        Self {
            session: party,
            lost_at: at,
            late_result,
            late_result_attachments: files.unwrap_or_default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pool {
    pub name: Alias,
    /// The plan that has started it.
    pub plan: Option<PlanName>,
    pub members: Vec<Member>,
    /// How many tasks wait for a member.
    pub waiting: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub alias: Alias,
    /// `None` while the alias is not bound.
    pub session: Option<Party>,
    /// `None` for a script too.
    pub state: Option<StateName>,
    /// The task that keeps it busy.
    pub message_id: Option<MessageId>,
    pub folder: Option<String>,
}
