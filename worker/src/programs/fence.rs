//! What a command may reach under `workspace-write`, and a check under `[checks] confine`. The system enforces it.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use courier_core::config::WorkspaceSettings;
use courier_core::platform::canonical;
use courier_core::{Error, Result};

use super::{OwnFiles, installations};
use crate::platform::Fence;

const SYSTEM: &[&str] = &[
    "/bin",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix",
    "/opt",
    "/proc",
    "/run/systemd/resolve",
    "/sbin",
    "/snap",
    "/sys",
    "/usr",
    "/dev/random",
    "/dev/urandom",
];
/// As many as Linux follows in one path.
const MOST_LINKS: u32 = 40;
const SINKS: &[&str] = &["/dev/full", "/dev/null", "/dev/zero"];
/// Toolchains in the home folder, without the files in which they keep tokens.
const IN_HOME: &[&str] = &[
    ".cargo/bin",
    ".cargo/config.toml",
    ".cargo/git",
    ".cargo/registry",
    ".config/git/attributes",
    ".config/git/config",
    ".config/git/ignore",
    ".gitconfig",
    ".local/lib",
    ".local/share/mise",
    ".local/share/uv/python",
    ".nvm",
    ".pyenv",
    ".rustup",
    "go",
];

/// The fence around a command in `project`, which may also write in `scratch`, and has this PATH.
pub fn around(
    [project, scratch]: [&Path; 2],
    search_path: &OsStr,
    settings: &WorkspaceSettings,
    own: &OwnFiles,
) -> Result<Fence> {
    refuse_own_files(project, own)?;
    let named = settings.shell_readable.iter().map(|folder| canonical(&folder.0));
    if let Some(file) = named.clone().find_map(|folder| own.secret_in(&folder)) {
        return Err(Error::refused(format!(
            "[workspace] shell_readable covers Courier's own {}. The user can name narrower folders.",
            file.display()
        )));
    }
    let usual = usual_places(search_path, [project, scratch])
        .into_iter()
        .filter(|place| own.secret_in(place).is_none());
    Ok(Fence {
        writable: SINKS.iter().map(PathBuf::from).chain([project.into(), scratch.into()]).collect(),
        readable: usual.chain(named).collect(),
        network: settings.shell_network,
    })
}

pub fn refuse_own_files(project: &Path, own: &OwnFiles) -> Result<()> {
    if let Some(file) = own.any_in(project) {
        return Err(Error::refused(format!(
            "the project holds Courier's own {}, with which a command could raise its mode. \
                 The user can move that file, or choose a narrower project.",
            file.display()
        )));
    }
    Ok(())
}

fn usual_places(search_path: &OsStr, writable: [&Path; 2]) -> Vec<PathBuf> {
    let home = canonical(&env::home_dir().unwrap_or_default());
    let on_path = env::split_paths(search_path).collect::<Vec<_>>();
    // A program in a prefix of its own, as Node's or a virtual environment's, keeps its libraries beside bin/.
    let libraries: Vec<_> = on_path.iter().map(|folder| folder.with_file_name("lib")).collect();
    let in_home: Vec<_> = IN_HOME.iter().map(|place| home.join(place)).collect();
    // A link that a command could have made itself must not widen the next one's fence.
    let is_trusted =
        |place: &Path| place.is_absolute() && !leads_through(place, writable, MOST_LINKS);
    let trusted_folders = on_path.iter().filter(|folder| is_trusted(folder));
    let installed: Vec<_> =
        trusted_folders.flat_map(|folder| installations::behind(folder, &is_trusted)).collect();
    let all = SYSTEM
        .iter()
        .map(PathBuf::from)
        .chain(in_home)
        .chain(on_path)
        .chain(libraries)
        .chain(installed);
    let places = all.filter(|place| is_trusted(place)).map(|place| canonical(&place));
    places.filter(|place| !home.starts_with(place)).collect()
}

/// Whether the way to `path` enters one of `folders`, by itself or behind any link on it.
fn leads_through(path: &Path, folders: [&Path; 2], links_left: u32) -> bool {
    let Some(parent) = path.parent() else { return false };
    if leads_through(parent, folders, links_left) {
        return true;
    }
    let Some(name) = path.file_name() else { return false };
    let parent = canonical(parent);
    let here = parent.join(name);
    match here.read_link() {
        Ok(_) if links_left == 0 => true,
        Ok(target) => leads_through(&parent.join(target), folders, links_left - 1),
        Err(_) => folders.iter().any(|folder| here.starts_with(canonical(folder))),
    }
}
