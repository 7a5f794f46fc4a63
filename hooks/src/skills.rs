//! Courier's own skills, and the CLIs that can be given them.
//!
//! An installed file ends with the hash of the rest, which is how a user's change is told from an older version.

use std::path::{Path, PathBuf};

use courier_core::{Error, Harness, Result, absolute, digest, limits, text};
use serde::Serialize;

use crate::settings::change::{Change, SKILL_FILE};

pub const BUNDLED: [(&str, &str); 3] = [
    ("courier-delegating", include_str!("../claude-plugin/skills/courier-delegating/SKILL.md")),
    ("courier-receiving", include_str!("../claude-plugin/skills/courier-receiving/SKILL.md")),
    ("courier-proof", include_str!("../claude-plugin/skills/courier-proof/SKILL.md")),
];
const SEAL: &str = "<!-- Installed by Courier, which leaves it alone once you change it: ";

pub struct Cli {
    pub name: &'static str,
    program: &'static str,
    root: Root,
}

/// The folder that holds a CLI's `skills`.
enum Root {
    OfHost(Harness),
    InHome(&'static str),
}

const fn cli(name: &'static str, root: Root) -> Cli {
    Cli { name, program: name, root }
}

pub const CLIS: [Cli; 10] = [
    cli("antigravity", Root::InHome(".antigravity")),
    cli("claude", Root::OfHost(Harness::Claude)),
    cli("codex", Root::OfHost(Harness::Codex)),
    Cli { program: "cn", ..cli("continue", Root::InHome(".continue")) },
    cli("copilot", Root::OfHost(Harness::Copilot)),
    cli("crush", Root::InHome(".config/crush")),
    cli("cursor", Root::InHome(".cursor")),
    cli("gemini", Root::OfHost(Harness::Gemini)),
    cli("opencode", Root::OfHost(Harness::Opencode)),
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
    /// In the order of [`BUNDLED`].
    skills: [Standing; BUNDLED.len()],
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
            ..Target::at(&root.join("skills"))?
        })
    }
}

impl Target {
    pub fn at(folder: &Path) -> Result<Self> {
        let folder = absolute(folder)?;
        let standing = |(name, skill): (&str, &str)| {
            let file = folder.join(name).join(SKILL_FILE);
            match text::read_file(&file, limits::SETTINGS_FILE_BYTES) {
                Ok(present) => Standing::of(&present.replace("\r\n", "\n"), skill),
                Err(_) if file.exists() => Standing::Changed,
                Err(_) => Standing::Absent,
            }
        };
        Ok(Self {
            name: "folder",
            detected: folder.is_dir(),
            skills: BUNDLED.map(standing),
            folder,
        })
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
    pub fn plan(&self, wish: Wish) -> Result<Vec<(Step, Option<Change>)>> {
        let mut planned = Vec::new();
        for ((name, skill), standing) in BUNDLED.into_iter().zip(self.skills) {
            let action = match (standing, wish) {
                (Standing::Absent, Wish::Uninstall) => continue,
                (Standing::Changed, _) => Action::Keep,
                (_, Wish::Uninstall) => Action::Remove,
                (Standing::Absent, Wish::Install) => Action::Create,
                (Standing::Outdated, Wish::Install) => Action::Update,
                (Standing::Installed, Wish::Install) => Action::Unchanged,
            };
            let path = self.folder.join(name).join(SKILL_FILE);
            let edit = |present: &str| match (Standing::of(present, skill), wish) {
                (Standing::Changed, _) => Ok(present.to_owned()),
                (_, Wish::Install) => Ok(sealed(skill)),
                (_, Wish::Uninstall) => Ok(String::new()),
            };
            let change =
                (action != Action::Keep).then(|| Change::plan("skill", path.clone(), false, edit));
            planned.push((Step { path, action }, change.transpose()?));
        }
        Ok(planned)
    }
}

impl Standing {
    fn of(present: &str, skill: &str) -> Self {
        let is_intact = present
            .rsplit_once(&format!("\n{SEAL}"))
            .is_some_and(|(body, _)| sealed(body) == present);
        match present {
            "" => Self::Absent,
            _ if present == sealed(skill) => Self::Installed,
            _ if is_intact => Self::Outdated,
            _ => Self::Changed,
        }
    }
}

fn sealed(skill: &str) -> String {
    // A checkout on Windows may have given the source other line ends.
    let skill = skill.replace("\r\n", "\n");
    format!("{skill}\n{SEAL}{} -->\n", &digest(&skill)[..16])
}
