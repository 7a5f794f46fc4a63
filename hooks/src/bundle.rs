//! The skills and agent definitions that come with Courier, each as the file that a host loads.

use std::path::{Path, PathBuf};

use courier_core::digest;

use crate::settings::change::SKILL_FILE;

pub const SKILLS: [(&str, &str); 3] = [
    ("courier-delegating", include_str!("../claude-plugin/skills/courier-delegating/SKILL.md")),
    ("courier-receiving", include_str!("../claude-plugin/skills/courier-receiving/SKILL.md")),
    ("courier-proof", include_str!("../claude-plugin/skills/courier-proof/SKILL.md")),
];
pub const AGENTS: [(&str, &str); 3] = [
    ("courier-planner", include_str!("../claude-plugin/agents/courier-planner.md")),
    ("courier-implementer", include_str!("../claude-plugin/agents/courier-implementer.md")),
    ("courier-reviewer", include_str!("../claude-plugin/agents/courier-reviewer.md")),
];
const SEAL: &str = "Installed by Courier, which leaves it alone once you change it: ";

#[derive(Clone, Copy)]
pub enum Form {
    Markdown,
    Toml,
}

/// A file to install. It ends with the hash of the rest, which is how a user's change is told from an older version.
pub struct Bundled {
    pub path: PathBuf,
    text: String,
    form: Form,
}

pub fn skills(folder: &Path) -> [Bundled; SKILLS.len()] {
    SKILLS.map(|(name, source)| Bundled {
        path: folder.join(name).join(SKILL_FILE),
        text: with_line_feeds(source),
        form: Form::Markdown,
    })
}

pub fn agents(folder: &Path, form: Form) -> [Bundled; AGENTS.len()] {
    AGENTS.map(|(name, source)| {
        let source = with_line_feeds(source);
        let (file, text) = match form {
            Form::Markdown => (format!("{name}.md"), source),
            Form::Toml => (format!("{name}.toml"), as_toml(&source)),
        };
        Bundled { path: folder.join(file), text, form }
    })
}

/// A checkout on Windows may have given the source other line ends.
fn with_line_feeds(source: &str) -> String {
    source.replace("\r\n", "\n")
}

/// Codex has the front matter's fields and the text as keys.
fn as_toml(markdown: &str) -> String {
    let (front_matter, text) = markdown.split_once("\n---\n").unwrap_or_default();
    let fields = front_matter.lines().filter_map(|line| line.split_once(": "));
    let fields = fields.chain([("developer_instructions", text.trim_start())]);
    fields.map(|(key, value)| format!("{key} = {}\n", toml::Value::from(value))).collect()
}

impl Bundled {
    pub fn sealed(&self) -> String {
        self.form.seal(&self.text)
    }

    /// Whether `present` is some version of this file, as Courier wrote it.
    pub fn is_intact(&self, present: &str) -> bool {
        let seal_begins = format!("\n{}{SEAL}", self.form.comment().0);
        present.rsplit_once(&seal_begins).is_some_and(|(text, _)| self.form.seal(text) == present)
    }
}

impl Form {
    /// What opens a comment, and what closes it.
    fn comment(self) -> (&'static str, &'static str) {
        match self {
            Self::Markdown => ("<!-- ", " -->"),
            Self::Toml => ("# ", ""),
        }
    }

    fn seal(self, text: &str) -> String {
        let (opens, closes) = self.comment();
        format!("{text}\n{opens}{SEAL}{}{closes}\n", &digest(text)[..16])
    }
}
