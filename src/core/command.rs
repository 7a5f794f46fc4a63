//! Starting programs without passing on an agent's environment.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Setup, limits, platform, text};

/// Courier with this mailbox and config, and nothing of the caller's environment that it does not need.
pub fn own_command(setup: &Setup) -> Command {
    let mut command = clean_command(&setup.program);
    command.arg("--db").arg(setup.mailbox.database()).arg("--apps").arg(setup.config_path());
    // Paths in the config file may name variables of the user's own, on Windows in either case.
    let config = text::read_file(&setup.config_path(), limits::SETTINGS_FILE_BYTES);
    let config = config.unwrap_or_default().to_lowercase();
    let is_named = |name: &str| {
        let name = name.to_lowercase();
        [format!("%{name}%"), format!("${name}"), format!("${{{name}}}")]
            .iter()
            .any(|written| config.contains(written))
    };
    command.envs(env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_named)));
    command
}

/// An agent's environment holds keys, so a program that Courier starts gets only a few variables.
pub fn clean_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    let kept = platform::KEPT_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?)));
    command.env_clear().envs(kept).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    platform::hide_window(&mut command);
    command
}
