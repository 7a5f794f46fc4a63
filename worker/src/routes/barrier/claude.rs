//! Claude Code's controls: `crossSessionInbound`, and the hold in bypass mode.

use std::path::{Path, PathBuf};

use courier_core::model::Endpoint;
use courier_core::platform;
use serde_json::Value;

use super::{Carrier, INBOUND, read_settings};

const BYPASS: &str = "bypassPermissions";
/// Where an administrator's settings lie on Linux, macOS and Windows.
const MANAGED_FOLDERS: [&str; 3] =
    ["/etc/claude-code", "/Library/Application Support/ClaudeCode", r"C:\Program Files\ClaudeCode"];

/// One source of settings.
struct Layer {
    name: String,
    settings: Value,
    /// A repository's files may tighten the controls, and never loosen them.
    is_from_project: bool,
}

pub(super) fn find(endpoint: &Endpoint, project: &Path, carrier: Carrier) -> Option<String> {
    let arguments = endpoint.host.as_ref().map(platform::arguments_of).unwrap_or_default();
    let layers = match layers(endpoint, project, &arguments) {
        Ok(layers) => layers,
        Err(unreadable) => return Some(unreadable),
    };
    let bypasses = endpoint.access.bypasses_prompts;
    let bypasses = bypasses.unwrap_or_else(|| starting_mode(&arguments, &layers) == Some(BYPASS));
    judge(&layers, bypasses || counts_as_bypass(endpoint, &arguments, &layers, carrier))
}

fn judge(layers: &[Layer], bypasses_prompts: bool) -> Option<String> {
    let setting = || layers.iter().filter(|layer| !layer.settings[INBOUND].is_null());
    let users = setting().find(|layer| !layer.is_from_project);
    let mut in_force = users.into_iter().chain(setting().filter(|layer| layer.is_from_project));
    match in_force.find(|layer| layer.settings[INBOUND] != "accept") {
        Some(Layer { name, settings, .. }) => {
            Some(format!("Claude Code's `{INBOUND}` is {} in {name}", settings[INBOUND]))
        }
        None if bypasses_prompts && users.is_none() => Some(format!(
            "the session is in `{BYPASS}` mode, or could switch to that (from plan mode, or on Windows from any), where Claude Code holds \
             outside messages unless `{INBOUND}` is \"accept\""
        )),
        None => None,
    }
}

/// For a session that has had no prompt yet: the hook at its start does not give its mode.
fn starting_mode<'a>(arguments: &'a [String], layers: &'a [Layer]) -> Option<&'a str> {
    let skips = arguments.iter().any(|argument| argument == "--dangerously-skip-permissions");
    let by_default =
        || layers.iter().find_map(|layer| layer.settings["permissions"]["defaultMode"].as_str());
    skips.then_some(BYPASS).or_else(|| option(arguments, "--permission-mode")).or_else(by_default)
}

/// Claude Code counts plan mode as bypass in a session that could switch to that. With a token every mode
/// counts so, since a switch fires no hook and Claude Code's own hold would not catch the wake.
fn counts_as_bypass(
    endpoint: &Endpoint,
    arguments: &[String],
    layers: &[Layer],
    carrier: Carrier,
) -> bool {
    let has_token = carrier == Carrier::Wake && !platform::HAS_UNIX_SOCKETS;
    let started_in = starting_mode(arguments, layers);
    let has_told_its_mode = endpoint.access.bypasses_prompts.is_some();
    let is_planning =
        if has_told_its_mode { endpoint.access.is_planning } else { started_in == Some("plan") };
    let allows =
        arguments.iter().any(|argument| argument == "--allow-dangerously-skip-permissions");
    (is_planning || has_token) && (allows || started_in == Some(BYPASS))
}

/// In Claude Code's order of precedence, the strongest first.
fn layers(endpoint: &Endpoint, project: &Path, arguments: &[String]) -> Result<Vec<Layer>, String> {
    let mut layers = Vec::new();
    for path in managed_files() {
        layers.push(read(&path, false)?);
    }
    match option(arguments, "--settings") {
        Some(inline) if inline.trim_start().starts_with('{') => layers.push(Layer {
            name: "its --settings argument".into(),
            settings: serde_json::from_str(inline).unwrap_or_default(),
            is_from_project: false,
        }),
        Some(file) => layers.push(read(&project.join(file), false)?),
        None => {}
    }
    for name in ["settings.local.json", "settings.json"] {
        layers.push(read(&project.join(".claude").join(name), true)?);
    }
    if let Some(home) = &endpoint.home {
        layers.push(read(&home.join("settings.json"), false)?);
    }
    Ok(layers)
}

fn managed_files() -> Vec<PathBuf> {
    let folders = MANAGED_FOLDERS.iter().map(Path::new).filter(|folder| folder.is_absolute());
    let files_in = |folder: &Path| {
        let parts = std::fs::read_dir(folder.join("managed-settings.d")).into_iter().flatten();
        let mut files: Vec<_> = parts.flatten().map(|part| part.path()).collect();
        files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
        files.sort_by(|left, right| right.cmp(left));
        files.into_iter().chain([folder.join("managed-settings.json")])
    };
    folders.flat_map(files_in).collect()
}

fn read(path: &Path, is_from_project: bool) -> Result<Layer, String> {
    let parse = |text: &str| serde_json::from_str(text).map_err(|cause| cause.to_string());
    let settings = read_settings("Claude Code", path, parse)?;
    Ok(Layer { name: path.display().to_string(), settings, is_from_project })
}

/// The last value given as `NAME VALUE` or `NAME=VALUE`.
fn option<'a>(arguments: &'a [String], name: &str) -> Option<&'a str> {
    arguments.iter().enumerate().rev().find_map(|(index, argument)| {
        match argument.strip_prefix(name)? {
            "" => arguments.get(index + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        }
    })
}
