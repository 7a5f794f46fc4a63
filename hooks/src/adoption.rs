//! Taking over harness-courier's settings into Courier's config file.

use std::path::Path;

use courier_core::config::Config;
use courier_core::mailbox::LegacyFiles;
use courier_core::{Error, Result, limits, platform, text};
use serde_json::Value;
use toml_edit::{Item, TableLike};

use crate::settings::change::Change;
use crate::settings::toml_file;

/// What becomes of harness-courier's settings.
pub struct Adoption {
    pub change: Change,
    /// Settings that differ in our config file, and stay as they are there.
    pub kept: Vec<String>,
    /// The priority policy was left out, because our config file is harness-courier's own. That must
    /// stay untouched, and harness-courier would reject a `[policy]` table in it.
    pub policy_left_out: bool,
}

/// Plans to add its apps.toml and delivery policy to our config file.
pub fn adopt_settings(config: &Path, files: &LegacyFiles) -> Result<Adoption> {
    let forces_priority = files.policy.as_deref().map(force_priority).transpose()?;
    if files.config.as_deref().map(platform::canonical) == Some(platform::canonical(config)) {
        return Ok(Adoption {
            change: Change::plan("config", config.to_owned(), false, |text| Ok(text.to_owned()))?,
            kept: Vec::new(),
            policy_left_out: forces_priority == Some(true)
                && !Config::load(config)?.policy.force_priority,
        });
    }
    let mut theirs = toml_file::parse(
        &files.config.as_deref().map(read_config).transpose()?.unwrap_or_default(),
    )?;
    if let Some(forces) = forces_priority {
        toml_file::set(
            toml_file::table(theirs.as_table_mut(), "policy")?,
            "force_priority",
            forces,
        );
    }
    let mut kept = Vec::new();
    let change = Change::plan("config", config.to_owned(), false, |text| {
        if text.trim().is_empty() {
            return Ok(if theirs.is_empty() { text.to_owned() } else { theirs.to_string() });
        }
        let mut ours = toml_file::parse(text)?;
        add_missing(ours.as_table_mut(), theirs.as_table(), "", &mut kept)?;
        let merged = toml_file::render(text, &ours)?;
        Config::parse(&merged).map(|_| merged).map_err(|cause| {
            Error::invalid(format!("harness-courier's settings do not fit with it: {cause}"))
        })
    })?;
    Ok(Adoption { change, kept, policy_left_out: false })
}

fn read_config(path: &Path) -> Result<String> {
    Config::load(path)?;
    Ok(text::read_file(path, limits::SETTINGS_FILE_BYTES)
        .map_err(|cause| Error::file("read", path, cause))?
        .replace("\r\n", "\n"))
}

fn force_priority(path: &Path) -> Result<bool> {
    let policy = text::read_file(path, limits::SETTINGS_FILE_BYTES)
        .map_err(|cause| Error::file("read", path, cause))?;
    serde_json::from_str::<Value>(&policy)
        .ok()
        .and_then(|policy| policy["force_priority"].as_bool())
        .ok_or_else(|| {
            Error::invalid(format!(
                "{} must hold {{\"force_priority\": true}} or false. Correct or remove it; nothing was imported.",
                path.display()
            ))
        })
}

fn add_missing(
    ours: &mut dyn TableLike,
    theirs: &dyn TableLike,
    prefix: &str,
    kept: &mut Vec<String>,
) -> Result<()> {
    for (name, item) in theirs.iter() {
        match (item.as_table_like(), item.as_value(), ours.get(name).and_then(Item::as_value)) {
            (Some(table), ..) => add_missing(
                toml_file::table(ours, name)?,
                table,
                &format!("{prefix}{name}."),
                kept,
            )?,
            (_, Some(value), None) => toml_file::set(ours, name, value.clone()),
            (_, Some(value), Some(present)) if !toml_file::same(value, present) => {
                kept.push(format!("{prefix}{name}"))
            }
            _ => {}
        }
    }
    Ok(())
}
