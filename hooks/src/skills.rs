//! The CLIs that can be given Courier's skills and agent definitions, and what installing them would change.

use std::path::{Path, PathBuf};

use courier_core::{Error, Harness, Result, absolute, limits, text};
use serde::Serialize;

use crate::bundle::{self, Bundled, Form, SKILLS};
use crate::settings::change::Change;

pub struct Cli {
    pub name: &'static str,
    program: &'static str,
    root: Root,
    /// The form of the definitions in its `agents` folder, if it loads any.
    agents: Option<Form>,
}

/// The folder that holds a CLI's `skills`.
enum Root {
    OfHost(Harness),
    InHome(&'static str),
}

const fn cli(name: &'static str, root: Root) -> Cli {
    Cli { name, program: name, root, agents: None }
}

const fn with_agents(name: &'static str, harness: Harness, form: Form) -> Cli {
    Cli { agents: Some(form), ..cli(name, Root::OfHost(harness)) }
}

pub const CLIS: [Cli; 10] = [
    cli("antigravity", Root::InHome(".antigravity")),
    with_agents("claude", Harness::Claude, Form::Markdown),
    with_agents("codex", Harness::Codex, Form::Toml),
    Cli { program: "cn", ..cli("continue", Root::InHome(".continue")) },
    with_agents("copilot", Harness::Copilot, Form::Markdown),
    cli("crush", Root::InHome(".config/crush")),
    cli("cursor", Root::InHome(".cursor")),
    with_agents("gemini", Harness::Gemini, Form::Markdown),
    with_agents("opencode", Harness::Opencode, Form::Markdown),
    cli("pi", Root::OfHost(Harness::Pi)),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Wish {
    Install,
    Uninstall,
}

/// A folder of skills, and how Courier's stand in it.
#[derive(Serialize)]
pub struct Target {
    pub name: &'static str,
    pub detected: bool,
    pub folder: PathBuf,
    /// In the order of [`SKILLS`].
    skills: [Standing; SKILLS.len()],
    /// Where its agent definitions go, and in which form.
    #[serde(skip)]
    agents: Option<(PathBuf, Form)>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Standing {
    Absent,
    Installed,
    Outdated,
    /// Or written by someone else.
    Changed,
}

#[derive(Serialize)]
pub struct Step {
    pub path: PathBuf,
    pub action: Action,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Create,
    Update,
    Remove,
    Unchanged,
    Keep,
}

impl Action {
    pub fn word(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Remove => "remove",
            Self::Unchanged => "unchanged",
            Self::Keep => "keep",
        }
    }
}

impl Cli {
    fn root(&self) -> Option<PathBuf> {
        match self.root {
            Root::OfHost(harness) => crate::host(harness).ok()?.home(),
            Root::InHome(folder) => Some(std::env::home_dir()?.join(folder)),
        }
    }

    pub fn is_present(&self) -> bool {
        self.root().is_some_and(|root| root.is_dir()) || which::which(self.program).is_ok()
    }

    pub fn target(&self) -> Result<Target> {
        let root = self.root().ok_or_else(|| {
            Error::invalid("cannot find a home folder. Set HOME, or give --path.")
        })?;
        Ok(Target {
            name: self.name,
            detected: self.is_present(),
            agents: self.agents.map(|form| (root.join("agents"), form)),
            ..Target::at(&root.join("skills"))?
        })
    }
}

impl Target {
    pub fn at(folder: &Path) -> Result<Self> {
        let folder = absolute(folder)?;
        let skills = bundle::skills(&folder).map(|skill| Standing::on_disk(&skill));
        Ok(Self { name: "folder", detected: folder.is_dir(), skills, agents: None, folder })
    }

    pub fn takes_agents(&self) -> bool {
        self.agents.is_some()
    }

    pub fn summary(&self) -> String {
        let words = [
            (Standing::Installed, "installed"),
            (Standing::Outdated, "outdated"),
            (Standing::Changed, "changed by you"),
        ];
        let count =
            |(standing, word)| match self.skills.iter().filter(|skill| **skill == standing).count()
            {
                0 => None,
                count => Some(format!("{count} {word}")),
            };
        let counts: Vec<_> = words.into_iter().filter_map(count).collect();
        if counts.is_empty() { "none".into() } else { counts.join(", ") }
    }

    /// Writes nothing.
    pub fn plan(&self, wish: Wish, with_agents: bool) -> Result<Vec<(Step, Option<Change>)>> {
        let agents = self.agents.iter().filter(|_| with_agents);
        let agents = agents.flat_map(|(folder, form)| bundle::agents(folder, *form));
        let files = bundle::skills(&self.folder).into_iter().chain(agents);
        files.filter_map(|file| plan_file(&file, wish).transpose()).collect()
    }
}

/// `None` if there is nothing to say of the file.
fn plan_file(file: &Bundled, wish: Wish) -> Result<Option<(Step, Option<Change>)>> {
    let action = match (Standing::on_disk(file), wish) {
        (Standing::Absent, Wish::Uninstall) => return Ok(None),
        (Standing::Changed, _) => Action::Keep,
        (_, Wish::Uninstall) => Action::Remove,
        (Standing::Absent, Wish::Install) => Action::Create,
        (Standing::Outdated, Wish::Install) => Action::Update,
        (Standing::Installed, Wish::Install) => Action::Unchanged,
    };
    let edit = |present: &str| match (Standing::of(present, file), wish) {
        (Standing::Changed, _) => Ok(present.to_owned()),
        (_, Wish::Install) => Ok(file.sealed()),
        (_, Wish::Uninstall) => Ok(String::new()),
    };
    let change =
        (action != Action::Keep).then(|| Change::plan("skill", file.path.clone(), false, edit));
    Ok(Some((Step { path: file.path.clone(), action }, change.transpose()?)))
}

impl Standing {
    fn on_disk(file: &Bundled) -> Self {
        match text::read_file(&file.path, limits::SETTINGS_FILE_BYTES) {
            Ok(present) => Self::of(&present.replace("\r\n", "\n"), file),
            Err(_) if file.path.exists() => Self::Changed,
            Err(_) => Self::Absent,
        }
    }

    fn of(present: &str, file: &Bundled) -> Self {
        match present {
            "" => Self::Absent,
            _ if present == file.sealed() => Self::Installed,
            _ if file.is_intact(present) => Self::Outdated,
            _ => Self::Changed,
        }
    }
}
