//! The tools that read and change files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use courier_core::platform::canonical;
use courier_core::workspace::PermissionMode;
use courier_core::{Error, Result, limits, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Tool, data, texts};
use crate::ops::arguments::Count;
use crate::programs::OwnFiles;
use crate::runtime::blocking;
use crate::workspace::edits::{Content, Edits};
use crate::workspace::project::{Inside, Project, absent};
use crate::workspace::{Scope, patch};

const PAGE_BYTES: usize = 100_000;
const LISTED_ENTRIES: usize = 1_000;
/// 5 MB in base64, the most that model APIs take.
const IMAGE_BYTES: usize = 3_750_000;

/// List a folder of the project, 1000 entries at a time.
#[derive(Deserialize, JsonSchema)]
pub struct ListDir {
    /// The project's own folder if absent
    path: Option<PathBuf>,
    /// Entries to skip
    #[serde(default)]
    offset: Count,
}

impl Tool for ListDir {
    async fn run(self, scope: &Scope) -> Result<Value> {
        Files::work_in(scope, move |files| files.list(self.path.unwrap_or_default(), self.offset.0))
            .await
    }
}

/// Read a text file of the project, or a message's attachment. A long one comes in pages.
#[derive(Deserialize, JsonSchema)]
pub struct ReadFile {
    /// Relative to the project
    path: PathBuf,
    /// Lines to skip
    #[serde(default)]
    offset: Count,
    /// Most lines to return
    limit: Option<Count>,
}

impl Tool for ReadFile {
    async fn run(self, scope: &Scope) -> Result<Value> {
        let lines =
            Lines { skipped: self.offset.0, most: self.limit.map_or(usize::MAX, |limit| limit.0) };
        Files::work_in(scope, move |files| files.read(self.path, lines)).await
    }
}

/// Look at a PNG, JPEG, GIF or WebP file.
#[derive(Deserialize, JsonSchema)]
pub struct ViewImage {
    /// Relative to the project
    path: PathBuf,
}

impl Tool for ViewImage {
    async fn run(self, scope: &Scope) -> Result<Value> {
        Files::work_in(scope, move |files| files.view_image(self.path)).await
    }
}

/// Create a file and its folders, or replace a file whole. Refused in the read-only mode.
#[derive(Deserialize, JsonSchema)]
pub struct WriteFile {
    /// Relative to the project
    path: PathBuf,
    content: String,
}

impl Tool for WriteFile {
    async fn run(self, scope: &Scope) -> Result<Value> {
        scope.require(PermissionMode::WorkspaceWrite, "writing a file")?;
        Files::work_in(scope, move |files| files.write(self.path, self.content)).await
    }
}

/// Add, change, move and delete files, all or nothing. Refused in the read-only mode.
#[derive(Deserialize, JsonSchema)]
pub struct ApplyPatch {
    /// A unified diff, or a Codex patch (*** Begin Patch)
    patch: String,
}

impl Tool for ApplyPatch {
    const IS_REPEATABLE: bool = false;

    async fn run(self, scope: &Scope) -> Result<Value> {
        scope.require(PermissionMode::WorkspaceWrite, "a patch")?;
        let changed =
            Files::work_in(scope, move |files| patch::apply(&files.project()?, &self.patch));
        Ok(data(json!({"files": changed.await?})))
    }
}

/// The part of a text to show.
pub struct Lines {
    pub skipped: usize,
    pub most: usize,
}

/// A project's files. Its methods block.
pub struct Files {
    pub root: PathBuf,
    pub own: OwnFiles,
}

impl Files {
    /// Does the work off the thread that serves clients.
    pub async fn work_in<T: Send + 'static>(
        scope: &Scope,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let files = Self { root: scope.grant.project.clone(), own: scope.own_files() };
        blocking(move || work(&files)).await?
    }

    fn project(&self) -> Result<Project> {
        Project::open(&self.root, Some(&self.own))
    }

    /// An attachment can be read too: that is how a delegate's diffs and logs come back.
    fn bytes_of(&self, path: PathBuf) -> Result<(Inside, Vec<u8>)> {
        let attachments = self.own.attachments();
        let folder = match path.starts_with(&attachments) {
            true => Project::open(&canonical(&attachments), None)?,
            false => self.project()?,
        };
        let file = folder.resolve(path)?;
        folder.read(&file).map(|bytes| (file, bytes))
    }

    fn read(&self, path: PathBuf, lines: Lines) -> Result<Value> {
        let (file, bytes) = self.bytes_of(path)?;
        let (content, remark) = match text::decode(&bytes) {
            Ok((content, _)) => (content, None),
            Err(_) => (
                String::from_utf8_lossy(&bytes).into_owned(),
                Some(
                    "The file is not UTF-8: \u{fffd} stands for bytes that writing it back would lose.",
                ),
            ),
        };
        if content.contains('\0') {
            return Err(Error::invalid(format!(
                "{file} is not text. Use view_image for a picture, or `shell`."
            )));
        }
        page(&content, lines, remark)
    }

    fn view_image(&self, path: PathBuf) -> Result<Value> {
        let (file, bytes) = self.bytes_of(path)?;
        let kind = match bytes.as_slice() {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xFF, 0xD8, 0xFF, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            _ => {
                return Err(Error::invalid(format!(
                    "{file} is not a PNG, JPEG, GIF or WebP image. Convert it first."
                )));
            }
        };
        if bytes.len() > IMAGE_BYTES {
            return Err(Error::invalid(format!(
                "{file} is over the limit of {IMAGE_BYTES} bytes. Scale it down first."
            )));
        }
        let image =
            json!({"type": "image", "mimeType": kind, "data": BASE64_STANDARD.encode(bytes)});
        Ok(json!({"content": [image], "isError": false}))
    }

    fn list(&self, path: PathBuf, skipped: usize) -> Result<Value> {
        let project = self.project()?;
        let folder = project.resolve(path)?;
        let entries =
            project.dir.read_dir(folder.path()).map_err(|cause| folder.failure("list", cause))?;
        let mut entries: Vec<_> = entries.flatten().collect();
        entries.sort_by_cached_key(cap_std::fs::DirEntry::file_name);
        let shown = entries.iter().skip(skipped).take(LISTED_ENTRIES);
        let shown: Vec<_> = shown.map(describe).collect();
        Ok(data(json!({"path": folder.to_string(), "total": entries.len(), "entries": shown})))
    }

    fn write(&self, path: PathBuf, new: String) -> Result<Value> {
        let project = self.project()?;
        let file = project.resolve(path)?;
        let mut edits = Edits::new(&project);
        let content = edits.content(&file)?;
        let created = content.is_none();
        let content = content.get_or_insert(Content { bytes: Vec::new(), permissions: None });
        let new = with_line_breaks_of(&content.bytes, new);
        // The caller was never shown the byte-order mark, so it could not have kept it.
        content.bytes = text::encode_like(&content.bytes, &new);
        let written =
            json!({"path": file.to_string(), "bytes": content.bytes.len(), "created": created});
        edits.commit().map(|()| data(written))
    }

    /// Adds a copy of the file, in a folder of its own since two may share a name.
    fn copy_into(&self, copies: &mut Copies, path: &str) -> Result<()> {
        let project = self.project()?;
        let file = project.resolve(path)?;
        let folder = copies.folder.path().join(copies.paths.len().to_string());
        let copy = folder.join(file.path().file_name().unwrap_or_default());
        copies.paths.push(copy.clone());
        let Some(source) = project.open_file(&file)? else {
            copies.absent.get_or_insert(absent(&file));
            return Ok(());
        };
        fs::create_dir(folder)
            .and_then(|()| File::create(&copy))
            .and_then(|mut copy| {
                io::copy(&mut source.take(limits::ATTACHMENT_BYTES + 1), &mut copy)
            })
            .map_err(|cause| file.failure("copy", cause))?;
        Ok(())
    }
}

fn describe(entry: &cap_std::fs::DirEntry) -> Value {
    let name = entry.file_name().to_string_lossy().into_owned();
    match entry.metadata() {
        Ok(facts) if facts.is_symlink() => json!({"name": name, "type": "link"}),
        Ok(facts) if facts.is_dir() => json!({"name": name, "type": "directory"}),
        Ok(facts) if facts.is_file() => json!({"name": name, "type": "file", "bytes": facts.len()}),
        _ => json!({"name": name, "type": "other"}),
    }
}

/// The lines that were asked for, as they are, and in a second block what was left out.
pub fn page(content: &str, lines: Lines, remark: Option<&str>) -> Result<Value> {
    let Lines { skipped, most } = lines;
    let total = content.lines().count();
    if skipped > total {
        return Err(Error::invalid(format!(
            "the file has {total} lines. Give a smaller `offset`."
        )));
    }
    let mut shown = String::new();
    let mut next = skipped;
    let mut remarks: Vec<_> = remark.into_iter().map(str::to_owned).collect();
    for line in content.split_inclusive('\n').skip(skipped).take(most) {
        if shown.len() + line.len() > PAGE_BYTES && next > skipped {
            break;
        }
        shown += &line[..line.floor_char_boundary(PAGE_BYTES)];
        next += 1;
        if line.len() > PAGE_BYTES {
            remarks.push(format!("Line {next} is cut at {PAGE_BYTES} bytes."));
        }
    }
    if next < total {
        remarks.push(format!("The file has {total} lines. `offset`: {next} reads on."));
    }
    Ok(texts([shown].into_iter().chain(remarks.iter().map(|remark| format!("\n{remark}")))))
}

/// Copies of a project's files, which last as long as this does.
pub struct Copies {
    pub paths: Vec<PathBuf>,
    /// The refusal for the first file that is not there, and so has no copy at its path. That is
    /// no error in a repeat, for which the mailbox has a copy already.
    pub absent: Option<Error>,
    folder: TempDir,
}

/// The mailbox opens attachments by path, so it is given copies that no link can redirect.
pub async fn copy_attachments(scope: &Scope, paths: Vec<String>) -> Result<Copies> {
    if paths.len() > limits::ATTACHMENTS {
        return Err(Error::invalid(format!(
            "at most {} files can be attached. Pack them into one.",
            limits::ATTACHMENTS
        )));
    }
    Files::work_in(scope, move |files| {
        let folder = super::shell::scratch_folder()?;
        let mut copies = Copies { paths: Vec::new(), absent: None, folder };
        paths.iter().try_for_each(|path| files.copy_into(&mut copies, path))?;
        Ok(copies)
    })
    .await
}

/// Models write LF whatever they have read. Content with a CR in it has made its own choice.
fn with_line_breaks_of(saved: &[u8], new: String) -> String {
    if new.contains('\r') {
        return new;
    }
    let old =
        text::decode(saved).map_or_else(|_| String::from_utf8_lossy(saved), |(old, _)| old.into());
    new.replace('\n', text::usual_line_break(&old))
}
