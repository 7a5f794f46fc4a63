//! Saved layouts: which sessions were open, under which aliases, and how they were started.

use std::fs;
use std::path::PathBuf;

use courier_core::agents::{Placement, Recipe, Record, Roster};
use courier_core::mailbox::{Durability, View};
use courier_core::model::Session;
use courier_core::{Error, Result, Setup, Timestamp, limits, platform, text};
use serde::{Deserialize, Serialize};

use super::restart;

#[derive(Serialize, Deserialize)]
pub struct Layout {
    pub name: String,
    pub saved_at: Timestamp,
    pub agents: Vec<Entry>,
    /// The open sessions that Courier did not start. It does not know their arguments, which may limit them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub recipe: Recipe,
    pub placement: Placement,
}

impl Entry {
    /// How to start the agent again in this session of its, under the alias that the session has now.
    pub fn of(view: &View, record: Record, session: Session) -> Result<Self> {
        let aliases: Vec<_> =
            view.bindings_of(&session.key())?.into_iter().map(|it| it.alias).collect();
        let own = record.recipe.alias.clone().filter(|alias| aliases.contains(alias));
        let alias = own.or_else(|| aliases.first().cloned()).or(session.name);
        let placement =
            if record.placement == Placement::Wrapped { Placement::Pane } else { record.placement };
        Ok(Self {
            recipe: restart::again(Recipe {
                alias,
                session_id: Some(session.session_id),
                ..record.recipe
            }),
            placement,
        })
    }
}

/// The session that the agent had open last, which after `/clear` is not its first.
pub fn latest_session(view: &View, record: &Record) -> Result<Option<Session>> {
    record.host.as_ref().map_or(Ok(None), |host| view.latest_session_in(host))
}

impl Layout {
    pub fn of_running(view: &View, name: &str) -> Result<Self> {
        let mut agents = Vec::new();
        for record in view.agents().all()?.into_iter().filter(Record::is_live) {
            if let Some(session) = latest_session(view, &record)?.filter(|session| session.online) {
                agents.push(Entry::of(view, record, session)?);
            }
        }
        let mut left_out = Vec::new();
        for session in
            view.online_sessions()?.into_iter().filter(|session| session.party().is_agent())
        {
            if view.agents().hosting(&session)?.is_none() {
                let bound = view
                    .bindings_of(&session.key())?
                    .into_iter()
                    .next()
                    .map(|binding| binding.alias);
                left_out.push(
                    bound
                        .or(session.name.clone())
                        .map_or_else(|| session.key().to_string(), |alias| alias.to_string()),
                );
            }
        }
        let layout = Self { name: name.to_owned(), saved_at: Timestamp::now(), agents, left_out };
        if layout.agents.is_empty() {
            return Err(Error::refused(format!(
                "there is nothing to save: no agent from `courier spawn` or `courier run` has a session.{}",
                layout.omissions().map(|words| format!(" {words}")).unwrap_or_default()
            )));
        }
        Ok(layout)
    }

    /// What its user must know of the sessions that it leaves out.
    pub fn omissions(&self) -> Option<String> {
        (!self.left_out.is_empty()).then(|| format!(
            "Left out, because they were opened by hand: {}. To have one saved, close it and run `courier run HARNESS --resume ALIAS`.",
            self.left_out.join(", ")
        ))
    }

    pub fn save(&self, setup: &Setup) -> Result<()> {
        let (path, json) = (file(setup, &self.name)?, serde_json::to_vec_pretty(self)?);
        platform::create_private_folder(&folder(setup))
            .and_then(|()| platform::replace_file(&path, &json, Durability::Synced))
            .map_err(|cause| Error::file("write", &path, cause))
    }

    pub fn load(setup: &Setup, name: &str) -> Result<Self> {
        let path = file(setup, name)?;
        if !path.exists() {
            return Err(Error::not_found(format!(
                "there is no layout `{name}`. `courier layout list` shows those that are saved."
            )));
        }
        let json = text::read_file(&path, limits::SETTINGS_FILE_BYTES)
            .map_err(|cause| Error::file("read", &path, cause))?;
        let mut layout: Self = serde_json::from_str(&json).map_err(|cause| {
            let path = path.display();
            Error::invalid(format!("{path} is not a layout: {cause}. Correct it, or remove it."))
        })?;
        // An earlier release saved the arguments of the first start too.
        layout
            .agents
            .iter_mut()
            .for_each(|entry| entry.recipe = restart::again(entry.recipe.clone()));
        Ok(layout)
    }

    /// The newest first. A file that `save` could not have named is passed over.
    pub fn all(setup: &Setup) -> Result<Vec<Self>> {
        let files = fs::read_dir(folder(setup)).into_iter().flatten().flatten();
        let names = files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()))
            .filter(|name| is_name(name));
        let mut all = names.map(|name| Self::load(setup, &name)).collect::<Result<Vec<_>>>()?;
        all.sort_by(|one, other| other.saved_at.0.total_cmp(&one.saved_at.0));
        Ok(all)
    }
}

fn folder(setup: &Setup) -> PathBuf {
    Roster::of(&setup.mailbox).folder().join("layouts")
}

fn is_name(name: &str) -> bool {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    (1..=64).contains(&name.len()) && name.chars().all(allowed)
}

fn file(setup: &Setup, name: &str) -> Result<PathBuf> {
    if !is_name(name) {
        return Err(Error::invalid(
            "a layout's name must be 1 to 64 letters, digits, `_` and `-`.",
        ));
    }
    Ok(folder(setup).join(format!("{name}.json")))
}
