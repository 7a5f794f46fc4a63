//! `courier proof`: two turns of one Codex session, in two processes. The report is safe to publish,
//! so nothing that Codex says ever enters it.

use std::env::consts::{ARCH, OS};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use courier_core::model::Verdict;
use courier_core::{Result, SessionId, text};
use serde::Serialize;
use serde_json::json;
use tokio::time::timeout;

use super::thread::{Event, Thread, TurnEnd};
use crate::platform::termination;
use crate::routes::app_server::{AppServer, Fault};

const FILE: &str = "proof.txt";
const START_PATIENCE: Duration = Duration::from_secs(60);
/// With these, Codex could bill a key that `account/read` does not mention.
const KEY_VARIABLES: [&str; 2] = ["OPENAI_API_KEY", "CODEX_API_KEY"];

pub struct Proof<'a> {
    /// Makes the command for Codex, without the word `app-server`. `None` if there is no such program.
    pub codex: Option<&'a dyn Fn() -> Command>,
    pub model: &'a str,
    pub name: &'a str,
    pub allows_custom_provider: bool,
    pub turn_timeout: Duration,
}

#[derive(Serialize)]
pub struct Report {
    pub status: Outcome,
    pub provider: &'static str,
    pub target: String,
    pub adapter_version: &'static str,
    pub model: String,
    pub turns_completed: usize,
    pub content_checks: [Check; 2],
    pub cleanup: Check,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<Category>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    /// The first turn passed, and the second did not.
    Partial,
    Failed,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Passed,
    Failed,
    NotRun,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    CodexMissing,
    CodexFailed,
    NotSignedIn,
    ApiKeyAccount,
    CustomProvider,
    WorkspaceFailed,
    ResumeFailed,
    TurnFailed,
    TurnTimedOut,
    WrongContent,
    Interrupted,
    CleanupFailed,
}

impl Category {
    fn remedy(self) -> &'static str {
        match self {
            Self::CodexMissing => "Install Codex, or name its `executable` under [agents.codex].",
            Self::CodexFailed => "Run `codex` by itself to see why it fails.",
            Self::NotSignedIn => "Sign in with `codex login`.",
            Self::ApiKeyAccount => {
                "Sign in with a ChatGPT plan: an API key is billed for each turn."
            }
            Self::CustomProvider => {
                "Add --allow-custom-provider if you accept that provider's charges."
            }
            Self::WorkspaceFailed => "Make the temporary folder writable.",
            Self::ResumeFailed => "Check that Codex can save its sessions in its home folder.",
            Self::TurnFailed => "Check that your account can use this model.",
            Self::TurnTimedOut => "Raise --turn-timeout.",
            Self::WrongContent => "Check that this model can edit files in Codex's sandbox.",
            Self::Interrupted => "Run the proof again.",
            Self::CleanupFailed => "Remove the courier-proof-* folder from the temporary folder.",
        }
    }
}

impl From<Fault> for Category {
    fn from(_: Fault) -> Self {
        Self::CodexFailed
    }
}

impl Proof<'_> {
    pub fn run(&self) -> Result<Report> {
        let mut report = Report {
            status: Outcome::Failed,
            provider: "codex",
            target: format!("{OS}-{ARCH}"),
            adapter_version: env!("CARGO_PKG_VERSION"),
            model: self.model.to_owned(),
            turns_completed: 0,
            content_checks: [Check::NotRun; 2],
            cleanup: Check::NotRun,
            category: None,
            remedy: None,
        };
        report.category = super::block_on(self.in_workspace(&mut report))?.err();
        report.remedy = report.category.map(Category::remedy);
        report.status = match (report.category, report.content_checks) {
            (None, _) => Outcome::Passed,
            (_, [Check::Passed, Check::Failed | Check::NotRun]) => Outcome::Partial,
            _ => Outcome::Failed,
        };
        Ok(report)
    }

    async fn in_workspace(&self, report: &mut Report) -> Result<(), Category> {
        let ending = termination().map_err(|_| Category::Interrupted)?;
        let workspace = tempfile::TempDir::with_prefix("courier-proof-");
        let workspace = workspace.map_err(|_| Category::WorkspaceFailed)?;
        let proved = tokio::select! {
            biased;
            () = ending => Err(Category::Interrupted),
            proved = self.both_turns(workspace.path(), report) => proved,
        };
        let removed = workspace.close().map_err(|_| Category::CleanupFailed);
        report.cleanup = if removed.is_ok() { Check::Passed } else { Check::Failed };
        proved.and(removed)
    }

    async fn both_turns(&self, workspace: &Path, report: &mut Report) -> Result<(), Category> {
        let steps = [
            (format!("Create {FILE} containing exactly: hello world"), "world"),
            (format!("Replace world with {}.", self.name), self.name),
        ];
        let mut session = None;
        for (number, (prompt, greeted)) in steps.iter().enumerate() {
            let mut server = self.start(workspace).await?;
            let turn = self.turn(&mut server, workspace, session.as_ref(), prompt).await;
            server.close().await;
            session = Some(turn?);
            report.turns_completed += 1;
            let is_right = holds(&workspace.join(FILE), &format!("hello {greeted}"));
            report.content_checks[number] = if is_right { Check::Passed } else { Check::Failed };
            is_right.then_some(()).ok_or(Category::WrongContent)?;
        }
        Ok(())
    }

    async fn start(&self, workspace: &Path) -> Result<AppServer, Category> {
        let mut codex = self.codex.ok_or(Category::CodexMissing)?();
        KEY_VARIABLES.iter().for_each(|name| _ = codex.env_remove(name));
        codex.current_dir(workspace).stderr(Stdio::null());
        Ok(timeout(START_PATIENCE, AppServer::start(codex))
            .await
            .or(Err(Category::CodexFailed))??)
    }

    async fn check_account(&self, server: &mut AppServer) -> Result<(), Category> {
        let reply = server.call("account/read", json!({})).await?;
        let config = &server.call("config/read", json!({})).await?["config"];
        let is_custom = reply["requiresOpenaiAuth"] == false
            || config["model_provider"].as_str().is_some_and(|name| name != "openai")
            || config["openai_base_url"].is_string();
        match reply["account"]["type"].as_str() {
            Some("apiKey") => Err(Category::ApiKeyAccount),
            None if reply["requiresOpenaiAuth"] != false => Err(Category::NotSignedIn),
            Some("chatgpt") if !is_custom => Ok(()),
            _ => self.allows_custom_provider.then_some(()).ok_or(Category::CustomProvider),
        }
    }

    async fn turn(
        &self,
        server: &mut AppServer,
        workspace: &Path,
        resume: Option<&SessionId>,
        prompt: &str,
    ) -> Result<SessionId, Category> {
        timeout(START_PATIENCE, self.check_account(server))
            .await
            .or(Err(Category::CodexFailed))??;
        // Codex may write in the workspace, and nothing beyond it can be approved.
        let settings = json!({
            "cwd": workspace,
            "model": self.model,
            "approvalPolicy": "never",
            "sandbox": "workspace-write",
        });
        let opened = timeout(START_PATIENCE, Thread::open(server, resume, settings)).await;
        let unopened =
            if resume.is_some() { Category::ResumeFailed } else { Category::CodexFailed };
        let mut thread = opened.or(Err(unopened))?.or(Err(unopened))?;
        timeout(self.turn_timeout, complete(&mut thread, prompt))
            .await
            .or(Err(Category::TurnTimedOut))??;
        Ok(thread.id)
    }
}

async fn complete(thread: &mut Thread<'_>, prompt: &str) -> Result<(), Category> {
    thread.prompt(prompt).await.or(Err(Category::TurnFailed))?;
    loop {
        let message = thread.receive().await?;
        match thread.interpret(&message).await? {
            Some(Event::TurnEnded(TurnEnd::Completed)) => return Ok(()),
            Some(Event::TurnEnded(_)) => return Err(Category::TurnFailed),
            Some(Event::Asked(question)) => thread.answer(&question, Verdict::Deny).await?,
            _ => {}
        }
    }
}

/// Codex's own editing tool always ends a file with a line break, so one is allowed.
fn holds(file: &Path, expected: &str) -> bool {
    let is_plain = file.symlink_metadata().is_ok_and(|file| file.is_file());
    is_plain
        && text::read_file(file, 1_024).is_ok_and(|content| {
            content.strip_prefix(expected).is_some_and(|rest| ["", "\n", "\r\n"].contains(&rest))
        })
}
