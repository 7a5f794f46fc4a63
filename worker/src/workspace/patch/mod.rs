//! Patches in the unified and the Codex format. Models miscount lines, so a hunk is placed by its
//! text, and a line number only chooses among equal places.

mod codex;
mod hunk;
mod spelling;
mod unified;

use courier_core::{Error, Result, text};
use serde::Serialize;

use self::hunk::Hunk;
use super::edits::{Content, Edits};
use super::project::{Inside, Project, absent};
use crate::platform;

/// One file's part of a patch.
enum Step {
    Add {
        path: String,
        hunks: Vec<Hunk>,
    },
    /// The hunks, if there are any, must remove all that the file holds.
    Delete {
        path: String,
        hunks: Vec<Hunk>,
    },
    Update {
        path: String,
        moves_to: Option<String>,
        hunks: Vec<Hunk>,
    },
    /// Follows the step that adds or changes the same file, if there is one.
    SetMode {
        path: String,
        is_executable: bool,
    },
}

#[derive(Serialize)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum Changed {
    Added { path: String },
    Deleted { path: String },
    Updated { path: String },
    Moved { path: String, from: String },
}

pub fn apply(project: &Project, patch: &str) -> Result<Vec<Changed>> {
    let mut edits = Edits::new(project);
    let planned = parse(patch)
        .and_then(|steps| steps.into_iter().map(|step| step.plan(project, &mut edits)).collect());
    let mut files: Vec<Changed> =
        planned.map_err(|cause| Error::new(cause.code, format!("{cause} Nothing was changed.")))?;
    // A new mode is no second change of its file.
    files.dedup_by(
        |later, earlier| matches!(later, Changed::Updated { path } if path == earlier.path()),
    );
    edits.commit().map(|()| files)
}

impl Changed {
    fn path(&self) -> &str {
        let (Self::Added { path }
        | Self::Deleted { path }
        | Self::Updated { path }
        | Self::Moved { path, .. }) = self;
        path
    }
}

fn parse(patch: &str) -> Result<Vec<Step>> {
    // A CR stays on its line, since a new file keeps it.
    let lines: Vec<_> = patch.trim_start_matches('\u{feff}').split_terminator('\n').collect();
    let steps = match lines.iter().position(|line| line.trim_end() == codex::BEGIN) {
        Some(begin) => codex::parse(&lines[..begin], &lines[begin + 1..])?,
        None => unified::parse(&lines)?,
    };
    if steps.is_empty() {
        return Err(Error::invalid(
            "the patch changes no file. Give a unified diff (---, +++, @@), or a Codex patch from `*** Begin Patch` to `*** End Patch`.",
        ));
    }
    Ok(steps)
}

fn without_cr(line: &str) -> &str {
    line.strip_suffix('\r').unwrap_or(line)
}

fn stray(line: &str, remedy: &str) -> Error {
    Error::invalid(format!(
        "cannot read the patch at {:?}. {remedy}",
        text::cut(without_cr(line), 80)
    ))
}

impl Step {
    fn plan(self, project: &Project, edits: &mut Edits) -> Result<Changed> {
        match self {
            Self::Add { path, hunks } => {
                let file = project.resolve(&path)?;
                let empty = Content { bytes: Vec::new(), permissions: None };
                create(edits, &file, patched(&file, empty, &hunks)?)?;
                Ok(Changed::Added { path })
            }
            Self::Delete { path, hunks } => {
                let (file, content) = take(project, edits, &path)?;
                let is_blank = |left: Content| {
                    text::decode(&left.bytes).is_ok_and(|(left, _)| left.is_empty())
                };
                if !hunks.is_empty() && !is_blank(patched(&file, content, &hunks)?) {
                    return Err(Error::invalid(format!(
                        "{file} holds more than the patch deletes. Read it again."
                    )));
                }
                Ok(Changed::Deleted { path })
            }
            Self::SetMode { path, is_executable } => {
                let file = project.resolve(&path)?;
                let content = edits.content(&file)?.as_mut().ok_or_else(|| absent(&file))?;
                content.permissions =
                    platform::with_execute(content.permissions.take(), is_executable);
                Ok(Changed::Updated { path })
            }
            Self::Update { path, moves_to: Some(target), hunks } => {
                let (file, content) = take(project, edits, &path)?;
                let moved = project.resolve(&target)?;
                let edit = if moved == file { changed } else { patched };
                create(edits, &moved, edit(&file, content, &hunks)?)?;
                Ok(Changed::Moved { path: target, from: path })
            }
            Self::Update { path, moves_to: None, hunks } => {
                if hunks.is_empty() {
                    return Err(Error::invalid(format!(
                        "the patch has no hunk for {path}. Begin one with @@."
                    )));
                }
                let file = project.resolve(&path)?;
                let content = edits.content(&file)?;
                *content =
                    Some(changed(&file, content.take().ok_or_else(|| absent(&file))?, &hunks)?);
                Ok(Changed::Updated { path })
            }
        }
    }
}

fn create(edits: &mut Edits, file: &Inside, content: Content) -> Result<()> {
    match edits.content(file)?.replace(content) {
        None => Ok(()),
        Some(_) => {
            Err(Error::invalid(format!("{file} already exists. Update it, or delete it first.")))
        }
    }
}

fn take(project: &Project, edits: &mut Edits, path: &str) -> Result<(Inside, Content)> {
    let file = project.resolve(path)?;
    // It would be the link's target that went.
    if project.is_link(path) {
        return Err(Error::invalid(format!("{path} is a link. Move or delete it with `shell`.")));
    }
    let content = edits.content(&file)?.take().ok_or_else(|| absent(&file))?;
    Ok((file, content))
}

fn changed(file: &Inside, content: Content, hunks: &[Hunk]) -> Result<Content> {
    let new = patched(file, content.clone(), hunks)?;
    if new.bytes == content.bytes {
        return Err(Error::invalid(format!(
            "the patch leaves {file} as it is. Line ends and a byte-order mark stay: to change them, delete the file and add it."
        )));
    }
    Ok(new)
}

fn patched(file: &Inside, content: Content, hunks: &[Hunk]) -> Result<Content> {
    if hunks.is_empty() {
        return Ok(content);
    }
    let in_file = |cause: &dyn std::fmt::Display| Error::invalid(format!("{file}: {cause}."));
    let (old, _) = text::decode(&content.bytes).map_err(|cause| in_file(&cause))?;
    let new = hunk::apply_all(&old, hunks).map_err(|cause| in_file(&cause))?;
    Ok(Content { bytes: text::encode_like(&content.bytes, &new), ..content })
}
