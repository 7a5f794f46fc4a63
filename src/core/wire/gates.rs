//! What a Status shows of a task's gates. A task with none has none of these fields.

use serde::{Deserialize, Serialize};

use crate::git::ObjectId;
use crate::model::{
    self, Attachment, CheckRun, Review, RoundState, TaskRecord, TaskStage, Terms, Work,
};
use crate::{MessageId, Timestamp, short_duration, text};

/// How much of a round's reason goes back with its task. A Status has all of it.
const REWORK_CHARS: usize = 2_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gating {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gates: Option<Terms>,
    /// Present while the task is open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<TaskStage>,
    /// Why its gate waits for the operator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate_error: Option<String>,
    /// For its receiver: why it has come back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rework: Option<String>,
    /// The commit that its branch was moved to. A fetched result has its task's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landed: Option<ObjectId>,
    /// For a review: the task whose work it judges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review_of: Option<MessageId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<Round>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub number: u32,
    pub outcome: RoundOutcome,
    /// Why it failed or was voided.
    pub reason: Option<String>,
    pub reported_at: Timestamp,
    pub report: String,
    pub report_attachments: Vec<Attachment>,
    pub work: Option<Work>,
    pub check: Option<CheckRun>,
    pub review: Option<Review>,
    pub merged_check: Option<CheckRun>,
}

text_enum! {
    RoundOutcome { Open, Passed, Failed, Voided, Abandoned }
}

impl Gating {
    pub(crate) fn of(record: &TaskRecord) -> Self {
        let (brief, last) = (&record.task.brief, record.rounds.last());
        let gates = brief
            .gates
            .as_ref()
            .map(|it| Terms { rounds: Some(it.terms.most_rounds()), ..it.terms.clone() });
        let stage = record.stage();
        let most = gates.as_ref().map_or(0, Terms::most_rounds);
        Self {
            gates,
            stage,
            gate_error: last.and_then(|round| Some(round.trouble()?.detail.clone())),
            rework: last
                .filter(|_| stage == Some(TaskStage::Rework))
                .and_then(|round| rework(round, most)),
            landed: record.landed().cloned(),
            review_of: brief.review_of.clone(),
            rounds: record.rounds.iter().cloned().map(Round::from).collect(),
        }
    }

    /// Whether its receiver has reported, and has nothing to do for it now.
    pub fn is_at_a_gate(&self) -> bool {
        self.stage.is_some_and(TaskStage::is_a_gate)
    }

    /// Its gates and how far it has got, for people: a label and a line.
    pub fn summary(&self) -> Vec<(&'static str, String)> {
        let gates = self
            .gates
            .as_ref()
            .map(|terms| format!("{}; {} round(s)", terms.describe(), terms.most_rounds()));
        let lines = [
            ("Gates", gates),
            ("Stage", self.stage.map(|stage| stage.to_string())),
            ("Error", self.gate_error.clone()),
            ("Landed", self.landed.as_ref().map(ObjectId::to_string)),
            ("Judges", self.review_of.as_ref().map(MessageId::to_string)),
        ];
        lines.into_iter().filter_map(|(label, line)| Some((label, line?))).collect()
    }

    pub(super) fn files_mut(&mut self) -> impl Iterator<Item = &mut Attachment> {
        self.rounds.iter_mut().flat_map(|round| {
            let logs =
                round.check.iter_mut().chain(&mut round.merged_check).map(|run| &mut run.log);
            round
                .report_attachments
                .iter_mut()
                .chain(logs)
                .chain(round.work.as_mut().map(|work| &mut work.diff))
        })
    }

    /// For a model, which pays for each byte: the last round, with only the start of its texts.
    pub fn shorten(&mut self) {
        const CHARS: usize = 300;
        self.rounds.drain(..self.rounds.len().saturating_sub(1));
        let Some(round) = self.rounds.first_mut() else { return };
        let tails = round.check.iter_mut().chain(&mut round.merged_check).map(|run| &mut run.tail);
        let reasons =
            round.review.iter_mut().flat_map(|review| &mut review.reason).chain(&mut round.reason);
        for text in tails.chain(reasons).chain([&mut round.report]) {
            *text = text::brief_chars(text, CHARS);
        }
    }
}

fn rework(round: &model::Round, most: u32) -> Option<String> {
    let RoundState::Failed { reason } = &round.state else { return None };
    let mut shown = text::brief_chars(reason, REWORK_CHARS);
    if let Some(review) = round.review.as_ref().filter(|_| shown != *reason) {
        shown += &format!("\n(courier_get_message_status on {} has the rest.)", review.id);
    }
    Some(format!(
        "Your report was not accepted (round {} of {most}): {shown}\nMend that, and report again. If you cannot, \
         give up by reporting the task as failed. Do not weaken a test to pass.",
        round.number
    ))
}

impl From<model::Round> for Round {
    fn from(round: model::Round) -> Self {
        let (outcome, reason) = match round.state {
            RoundState::Open(_) => (RoundOutcome::Open, None),
            RoundState::Passed { .. } => (RoundOutcome::Passed, None),
            RoundState::Failed { reason } => (RoundOutcome::Failed, Some(reason)),
            RoundState::Voided { reason } => (RoundOutcome::Voided, Some(reason)),
            RoundState::Abandoned => (RoundOutcome::Abandoned, None),
        };
        let model::Round { number, claim, work, check, review, merged_check, .. } = round;
        Self {
            number,
            outcome,
            reason,
            reported_at: claim.at,
            report: claim.text,
            report_attachments: claim.attachments,
            work,
            check,
            review,
            merged_check,
        }
    }
}

impl Round {
    /// As in "Round 1, failed, reported 3m ago".
    pub fn heading(&self, now: Timestamp) -> String {
        let age = short_duration(now.seconds_since(self.reported_at));
        format!("Round {}, {}, reported {age} ago", self.number, self.outcome)
    }

    /// Why it failed or was voided, or else what its reviewer said.
    pub fn remark(&self) -> Option<&str> {
        self.reason.as_deref().or_else(|| self.review.as_ref()?.reason.as_deref())
    }

    /// What each gate found, for people: a label and a line.
    pub fn evidence(&self) -> Vec<(&'static str, String)> {
        let run = |run: &CheckRun| format!("{}; log in {}", run.describe(), run.log.path.display());
        let lines = [
            ("Work", self.work.as_ref().map(describe_work)),
            ("Check", self.check.as_ref().map(run)),
            ("Review", self.review.as_ref().map(describe_review)),
            ("Merged", self.merged_check.as_ref().map(run)),
        ];
        lines.into_iter().filter_map(|(label, line)| Some((label, line?))).collect()
    }
}

fn describe_work(work: &Work) -> String {
    let commit = work.commit.as_ref().map_or("no commit", ObjectId::short);
    let tests = match work.changed_tests.as_slice() {
        [] => String::new(),
        tests => format!("; tests: {}", text::listed(tests)),
    };
    format!("{} file(s) changed, at {commit}{tests}", work.changed_files)
}

fn describe_review(review: &Review) -> String {
    let verdict = match review.verdict {
        Some(model::ReviewVerdict::Accept) => "accepted by",
        Some(model::ReviewVerdict::Reject) => "rejected by",
        None => "no verdict from",
    };
    format!("{verdict} {} ({})", review.reviewer, review.id.short())
}
