//! What each workspace tool does, and the mode that it needs.

mod delegate;
mod files;
mod search;
mod shell;

use std::sync::Arc;

use courier_core::workspace::{Entrance, Grant, PermissionMode};
use courier_core::{Error, Result};
use serde_json::{Value, json};

pub use delegate::adopt_delegates;
pub use files::copy_attachments;

use self::files::Files;
use super::{Context, Skills, own_files};
use crate::doors::mcp::Arguments;
use crate::runtime::{Worker, blocking};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    GetContext,
    GetSkill,
    ListDir,
    ReadFile,
    ViewImage,
    WriteFile,
    ApplyPatch,
    Shell,
    WebSearch,
    McpServers,
    Codex,
}

impl Tool {
    /// Whether it may wait on another program, and so must not hold up later calls.
    pub fn is_slow(self) -> bool {
        matches!(self, Self::Shell | Self::WebSearch | Self::McpServers | Self::Codex)
    }

    /// Whether running it twice does no more than running it once.
    pub fn is_repeatable(self) -> bool {
        !matches!(self, Self::Shell | Self::ApplyPatch | Self::Codex)
    }
}

/// One call's view of its workspace. The mode is the one in force when the call began.
pub struct Scope {
    pub worker: Arc<Worker>,
    pub grant: Grant,
}

impl Scope {
    pub fn new(worker: &Arc<Worker>, entrance: &Entrance, grant: &Grant) -> Self {
        let mode = worker.workspaces.mode_of(entrance, grant);
        Self { worker: worker.clone(), grant: Grant { mode, project: grant.project.clone() } }
    }

    pub fn require(&self, least: PermissionMode, what: &str) -> Result<()> {
        let mode = self.grant.mode;
        if mode >= least {
            return Ok(());
        }
        Err(Error::refused(format!(
            "{what} needs the {least} mode, and this workspace is {mode}. Only the user can change that: \
             in Courier's console, with --mode, or under [workspace] in the config file."
        )))
    }

    pub async fn context(&self) -> Result<String> {
        let (grant, own) = (self.grant.clone(), own_files(&self.worker));
        blocking(move || Context::read(&grant, &own).text).await
    }

    /// Returns an MCP result.
    pub async fn call(&self, tool: Tool, arguments: Arguments) -> Result<Value> {
        let write = |what| self.require(PermissionMode::WorkspaceWrite, what);
        match tool {
            Tool::GetContext => Ok(texts([self.context().await?])),
            Tool::GetSkill => self.on_files(arguments, get_skill).await,
            Tool::ListDir => self.on_files(arguments, Files::list).await,
            Tool::ReadFile => self.on_files(arguments, Files::read).await,
            Tool::ViewImage => self.on_files(arguments, Files::view_image).await,
            Tool::WriteFile => {
                write("writing a file").map(|()| self.on_files(arguments, Files::write))?.await
            }
            Tool::ApplyPatch => {
                write("a patch").map(|()| self.on_files(arguments, Files::patch))?.await
            }
            Tool::Shell => write("a command").map(|()| shell::run(self, &arguments))?.await,
            Tool::WebSearch => search::run(self, &arguments).await,
            Tool::Codex => delegate::run(self, &arguments).await,
            Tool::McpServers => self.manage_servers(&arguments).await,
        }
    }

    async fn on_files(
        &self,
        arguments: Arguments,
        work: fn(&Files, &Arguments) -> Result<Value>,
    ) -> Result<Value> {
        let files = Files::of(self);
        blocking(move || work(&files, &arguments)).await?
    }

    async fn manage_servers(&self, arguments: &Arguments) -> Result<Value> {
        let proxy = &self.worker.workspaces.proxy;
        match arguments.optional::<String>("action")?.as_deref() {
            Some("enable") => proxy.switch(self, &arguments.required::<String>("name")?, true)?,
            Some("disable") => proxy.switch(self, &arguments.required::<String>("name")?, false)?,
            _ => {}
        }
        let tools = proxy.tools(&self.worker).await;
        let names: Vec<_> = tools.iter().map(|tool| &tool["name"]).collect();
        let (servers, problems) = proxy.status(&self.worker);
        let file = own_files(&self.worker).servers();
        Ok(data(json!({
            "servers": servers,
            "tools": names,
            "problems": problems,
            "file": file.to_string_lossy(),
        })))
    }
}

fn get_skill(files: &Files, arguments: &Arguments) -> Result<Value> {
    let skills = Skills::find(&files.root, &files.own)?;
    let skill = skills.named(&arguments.required::<String>("name")?)?;
    files::page(
        &skill.text(arguments.optional::<String>("file")?.as_deref(), &files.own)?,
        arguments,
        None,
    )
}

fn texts(texts: impl IntoIterator<Item = String>) -> Value {
    let content: Vec<_> =
        texts.into_iter().map(|text| json!({"type": "text", "text": text})).collect();
    json!({"content": content, "isError": false})
}

fn data(value: Value) -> Value {
    texts([value.to_string()])
}
