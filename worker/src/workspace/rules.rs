//! The files in which a user and a project state their rules for agents.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use courier_core::{Error, Result, platform, text};

use super::project::{FILE_BYTES, Project};

const RULES_FILE: &str = "AGENTS.md";
/// Of each group, the first file that exists counts.
const AT_THE_TOP: [[&str; 2]; 2] =
    [[".a_harness_mcp/AGENTS.md", RULES_FILE], ["CLAUDE.md", ".claude/CLAUDE.md"]];
/// The search for nested rules ends after this many files and folders, since a client waits for it.
const MOST_ENTRIES: usize = 100_000;

pub struct Rules {
    pub file: String,
    pub text: String,
}

/// A default is written on first use.
pub fn of_user(folder: &Path) -> Result<Rules> {
    let path = folder.join(RULES_FILE);
    let created = platform::create_private_folder(folder)
        .and_then(|()| platform::private_file().write(true).create_new(true).open(&path))
        .and_then(|mut file| file.write_all(include_bytes!("default_agents.md")));
    if let Some(cause) = created.err().filter(|cause| cause.kind() != ErrorKind::AlreadyExists) {
        return Err(Error::file("create", &path, cause));
    }
    let text =
        text::read_file(&path, FILE_BYTES).map_err(|cause| Error::file("read", &path, cause))?;
    Ok(Rules { file: path.display().to_string(), text })
}

/// The rules for the whole project. A CLAUDE.md that only repeats or imports AGENTS.md is left out.
pub fn of_project(project: &Project) -> Vec<Result<Rules>> {
    let first_of = |names: [&str; 2]| {
        names.into_iter().find_map(|name| read(project, Path::new(name)).transpose())
    };
    let [own, claudes] = AT_THE_TOP.map(first_of);
    let repeats = |claudes: &Rules| {
        let said = claudes.text.trim();
        matches!(&own, Some(Ok(own)) if said == own.text.trim() || said == "@AGENTS.md")
    };
    let claudes = claudes.filter(|claudes| !claudes.as_ref().is_ok_and(repeats));
    own.into_iter().chain(claudes).collect()
}

/// The AGENTS.md files below the top, the shallowest first. Hidden folders and those that Git ignores are passed over.
pub fn nested_files(root: &Path) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(root)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != "node_modules")
        .build();
    let found = walk
        .take(MOST_ENTRIES)
        .flatten()
        .filter(|it| it.depth() > 1 && it.file_name() == RULES_FILE);
    let mut files: Vec<_> =
        found.filter_map(|it| Some(it.path().strip_prefix(root).ok()?.to_owned())).collect();
    files.sort_by_key(|file| (file.components().count(), file.clone()));
    files
}

pub fn name_of(file: &Path) -> String {
    file.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

pub fn read(project: &Project, file: &Path) -> Result<Option<Rules>> {
    let Some(bytes) = project.read_if_present(&project.resolve(file)?)? else { return Ok(None) };
    let file = name_of(file);
    let (text, _) =
        text::decode(&bytes).map_err(|cause| Error::invalid(format!("{file}: {cause}.")))?;
    Ok(Some(Rules { file, text }))
}
