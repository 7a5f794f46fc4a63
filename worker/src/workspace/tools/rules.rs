//! The tools that show the user's rules and skills.

use std::time::Duration;

use courier_core::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::files::{Files, Lines, page};
use super::{Tool, texts};
use crate::ops::arguments::Count;
use crate::workspace::{Scope, Skills};

const SKILLS_LISTED: usize = 30;

/// The project, your permission mode, the user's and the project's rules, and the skills. Call it
/// first, unless the server's instructions already gave you these.
#[derive(Deserialize, JsonSchema)]
pub struct GetContext {}

impl Tool for GetContext {
    async fn run(self, scope: &Scope) -> Result<Value> {
        Ok(texts([scope.context(Duration::MAX).await?]))
    }
}

/// Read a skill from the index in full, or with no name, list the skills.
#[derive(Deserialize, JsonSchema)]
pub struct GetSkill {
    name: Option<String>,
    /// With no name: words to look for in the skills' names and descriptions
    query: Option<String>,
    /// Instead of SKILL.md: a file that it refers to
    file: Option<String>,
    /// Lines to skip
    #[serde(default)]
    offset: Count,
}

impl Tool for GetSkill {
    async fn run(self, scope: &Scope) -> Result<Value> {
        Files::work_in(scope, move |files| {
            let Some(name) = &self.name else {
                let skills = Skills::find(&files.root, &files.own)?;
                let listed = skills.matching(self.query.as_deref().unwrap_or_default());
                return page(&listed, Lines { skipped: self.offset.0, most: SKILLS_LISTED }, None);
            };
            let skill = Skills::named(&files.root, &files.own, name)?;
            let text = skill.text(self.file.as_deref(), &files.own)?;
            page(&text, Lines { skipped: self.offset.0, most: usize::MAX }, None)
        })
        .await
    }
}
