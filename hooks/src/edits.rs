//! Which files an edit tool has named. Two sessions that name one file in one folder are told so.
//!
//! Hosts differ in the names of their tools and fields, and no name means one thing here and another
//! there, so one table serves them all. A shell command names no file.

use std::path::Path;

use courier_core::platform;
use serde::Deserialize;

use crate::payload::Payload;

const TOOLS: [&str; 9] = [
    "Write",
    "Edit",
    "MultiEdit",
    "NotebookEdit",
    "write_file",
    "replace",
    "write",
    "edit",
    "apply_patch",
];
/// The lines of Codex's patch format that name a file.
const PATCH_HEADINGS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

#[derive(Deserialize)]
struct Input {
    #[serde(alias = "file_path", alias = "filePath", alias = "notebook_path")]
    path: Option<String>,
    #[serde(alias = "command", alias = "patchText")]
    patch: Option<String>,
}

/// The whole paths of the files that the payload's tool edits, if it is such a tool.
pub fn edited_files(payload: &Payload) -> Vec<String> {
    let is_an_edit = payload.text("tool_name").is_some_and(|tool| TOOLS.contains(&tool.as_str()));
    let Some(Input { path, patch }) = is_an_edit.then(|| payload.get("tool_input")).flatten()
    else {
        return Vec::new();
    };
    let lines = patch.iter().flat_map(|patch| patch.lines());
    let in_patch = lines
        .filter_map(|line| PATCH_HEADINGS.iter().find_map(|heading| line.strip_prefix(heading)));
    let folder = payload.text("cwd").unwrap_or_default();
    let whole =
        path.as_deref().into_iter().chain(in_patch).map(|path| Path::new(&folder).join(path));
    whole
        .filter(|path| path.is_absolute())
        .map(|path| platform::canonical(&path).to_string_lossy().into_owned())
        .collect()
}
