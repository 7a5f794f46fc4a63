//! `courier report`, as text and as Markdown. Both are made of the same tables.

use std::process::ExitCode;

use courier_core::mailbox::ReportFilter;
use courier_core::model::Item;
use courier_core::wire::{Page, Report, ReportedTask, Totals};
use courier_core::{Result, Tag, Timestamp, client, short_duration, text};

use super::input::{self, Here};
use super::{Context, output, views};

const USUAL_SECONDS: f64 = 24.0 * 3_600.0;

#[derive(clap::Args)]
pub struct Args {
    /// How far back to look, such as 12h [default: 24h, or with --tag all]
    #[arg(long, value_name = "TIME", value_parser = input::since)]
    since: Option<Timestamp>,
    /// Only the tasks with this tag, or of this plan
    #[arg(long, value_name = "T")]
    tag: Option<Tag>,
    #[command(flatten)]
    here: Here,
    /// Print Markdown
    #[arg(long)]
    markdown: bool,
    /// How many tasks to show in each list, the latest. The totals cover all
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        client::refresh_sessions(&context.setup);
        let since = self
            .since
            .or(self.tag.is_none().then(|| Timestamp(Timestamp::now().0 - USUAL_SECONDS)));
        let filter = ReportFilter { since, tag: self.tag, limit: self.limit };
        let report = context.reader(self.here)?.read(|view| view.report(&filter))?;
        let form = if self.markdown { Form::Markdown } else { Form::Text };
        context.show(&report, || form.render(&report))
    }
}

#[derive(Clone, Copy)]
enum Form {
    Text,
    Markdown,
}

impl Form {
    fn render(self, report: &Report) -> String {
        let span = report.since.map(|since| format!(", since {since}")).unwrap_or_default();
        let title = format!("Report at {}{span}", report.until);
        let about = |task: &ReportedTask| match (&task.tag, &task.step) {
            (Some(plan), Some(step)) => format!("{plan}/{step}"),
            _ => task.title.clone(),
        };
        let who = |task: &ReportedTask| task.agent.as_ref().unwrap_or(&task.to).to_string();
        let with_detail = |task: &ReportedTask| {
            [task.id.short().into(), about(task), who(task), task.detail.clone()]
        };
        let sections = [
            match self {
                Self::Text => format!("{title}\n{}\n", summary(&report.totals)),
                Self::Markdown => format!("# {title}\n\n{}\n", summary(&report.totals)),
            },
            self.section(
                "Stuck",
                ["ID", "KIND", "WHO", "FOR", "WHY", "COMMAND"],
                &report.stuck,
                stuck,
            ),
            self.section("Failed", ["ID", "TASK", "WHO", "WHY"], &report.failed, with_detail),
            self.section(
                "Plans",
                ["PLAN", "STATE", "TASKS", "LANDED", "ROUNDS", "TIME", "TOKENS"],
                &report.plans,
                |plan| {
                    let [.., rounds, time, tokens] = figures(&plan.totals);
                    [
                        plan.plan.to_string(),
                        plan.state.to_string(),
                        plan.tally.clone(),
                        plan.totals.landed.to_string(),
                        rounds,
                        time,
                        tokens,
                    ]
                },
            ),
            self.section(
                "Agents",
                ["AGENT", "HOST", "DONE", "FAILED", "LOST", "REVIEWS", "ROUNDS", "TIME", "TOKENS"],
                &report.agents,
                |agent| {
                    let [done, failed, lost, reviews, rounds, time, tokens] =
                        figures(&agent.totals);
                    [
                        agent.agent.to_string(),
                        agent.harness.to_string(),
                        done,
                        failed,
                        lost,
                        reviews,
                        rounds,
                        time,
                        tokens,
                    ]
                },
            ),
            self.section("Landed", ["COMMIT", "BRANCH", "TASK", "WHO"], &report.landed, |task| {
                let commit = task.landed.as_ref().map_or("", |commit| commit.short());
                [
                    commit.into(),
                    task.branch.as_ref().map(ToString::to_string).unwrap_or_default(),
                    about(task),
                    who(task),
                ]
            }),
            self.section(
                "Done",
                ["ID", "TASK", "WHO", "ROUNDS", "TIME", "TOKENS", "RESULT"],
                &report.done,
                |task| {
                    let time = task.seconds.map(short_duration).unwrap_or_default();
                    [
                        task.id.short().into(),
                        about(task),
                        who(task),
                        task.rounds.to_string(),
                        time,
                        tokens(task.tokens),
                        output::brief(&task.detail),
                    ]
                },
            ),
            self.section(
                "Still open",
                ["ID", "TASK", "WHO", "STATE", "DETAIL"],
                &report.open,
                |task| {
                    [
                        task.id.short().into(),
                        about(task),
                        who(task),
                        task.state.into(),
                        task.detail.clone(),
                    ]
                },
            ),
            self.section("Cancelled", ["ID", "TASK", "WHO", "WHY"], &report.cancelled, with_detail),
        ];
        sections.concat()
    }

    /// Nothing for an empty list.
    fn section<T, const N: usize>(
        self,
        title: &str,
        heading: [&str; N],
        page: &Page<T>,
        row: impl Fn(&T) -> [String; N],
    ) -> String {
        let rows = page.items.iter().map(row);
        let count = if page.truncated {
            format!("{} of {}", page.items.len(), page.total)
        } else {
            page.total.to_string()
        };
        match self {
            _ if page.total == 0 => String::new(),
            Self::Text => format!("\n{title} ({count})\n{}", output::table(heading, rows)),
            Self::Markdown => {
                let line = |cells: [String; N]| format!("| {} |\n", cells.join(" | "));
                let heading =
                    line(heading.map(|word| word[..1].to_owned() + &word[1..].to_lowercase()));
                let rows: String =
                    rows.map(|row| line(row.map(|cell| as_markdown_text(&cell)))).collect();
                format!("\n## {title} ({count})\n\n{heading}|{}\n{rows}", "---|".repeat(N))
            }
        }
    }
}

fn summary(totals: &Totals) -> String {
    let Totals { done, failed, cancelled, open, landed, rounds, seconds, .. } = totals;
    format!(
        "{done} done, {failed} failed, {cancelled} cancelled, {open} open. {landed} landed. {rounds} round(s), {} of work, {} tokens.",
        short_duration(*seconds),
        tokens(totals.tokens)
    )
}

fn stuck(item: &Item) -> [String; 6] {
    let alias = item.alias.as_ref().map(ToString::to_string).unwrap_or_default();
    [
        item.short_id(),
        item.kind.to_string(),
        alias,
        views::age(item.since),
        item.detail.clone(),
        item.command.clone().unwrap_or_default(),
    ]
}

fn figures(totals: &Totals) -> [String; 7] {
    let [done, failed, lost, reviews, rounds] =
        [totals.done, totals.failed, totals.lost, totals.reviews, totals.rounds]
            .map(|it| it.to_string());
    [done, failed, lost, reviews, rounds, short_duration(totals.seconds), tokens(totals.tokens)]
}

fn tokens(count: Option<u64>) -> String {
    count.map_or(views::UNKNOWN.into(), |count| count.to_string())
}

/// An agent's words must not become a link, an image, HTML or another cell.
fn as_markdown_text(cell: &str) -> String {
    let escape =
        |letter: char| r"\`*_[]<>|~&!".contains(letter).then_some('\\').into_iter().chain([letter]);
    text::one_line(cell).chars().flat_map(escape).collect()
}
