//! The tools that read and change files. They block.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use courier_core::platform::canonical;
use courier_core::{Error, Result, limits, text};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Scope, data, texts};
use crate::doors::mcp::Arguments;
use crate::runtime::blocking;
use crate::workspace::edits::{Content, Edits};
use crate::workspace::project::{Inside, Project, absent};
use crate::workspace::{OwnFiles, own_files, patch};

const PAGE_BYTES: usize = 100_000;
const LISTED_ENTRIES: usize = 1_000;
/// 5 MB in base64, the most that model APIs take.
const IMAGE_BYTES: usize = 3_750_000;

pub struct Files {
    pub root: PathBuf,
    pub own: OwnFiles,
}

impl Files {
    pub fn of(scope: &Scope) -> Self {
        Self { root: scope.grant.project.clone(), own: own_files(&scope.worker) }
    }

    fn project(&self) -> Result<Project> {
        Project::open(&self.root, Some(&self.own))
    }

    /// An attachment can be read too: that is how a delegate's diffs and logs come back.
    fn bytes_of(&self, arguments: &Arguments) -> Result<(Inside, Vec<u8>)> {
        let (path, attachments) = (arguments.required::<PathBuf>("path")?, self.own.attachments());
        let folder = match path.starts_with(&attachments) {
            true => Project::open(&canonical(&attachments), None)?,
            false => self.project()?,
        };
        let file = folder.resolve(path)?;
        folder.read(&file).map(|bytes| (file, bytes))
    }

    pub fn read(&self, arguments: &Arguments) -> Result<Value> {
        let (file, bytes) = self.bytes_of(arguments)?;
        let (content, note) = match text::decode(&bytes) {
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
        page(&content, arguments, note)
    }

    pub fn view_image(&self, arguments: &Arguments) -> Result<Value> {
        let (file, bytes) = self.bytes_of(arguments)?;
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

    pub fn list(&self, arguments: &Arguments) -> Result<Value> {
        let project = self.project()?;
        let folder = project.resolve(arguments.optional::<PathBuf>("path")?.unwrap_or_default())?;
        let entries =
            project.dir.read_dir(folder.path()).map_err(|cause| folder.failure("list", cause))?;
        let mut entries: Vec<_> = entries.flatten().collect();
        entries.sort_by_cached_key(cap_std::fs::DirEntry::file_name);
        let shown =
            entries.iter().skip(arguments.count("offset").unwrap_or(0)).take(LISTED_ENTRIES);
        let shown: Vec<_> = shown.map(describe).collect();
        Ok(data(json!({"path": folder.to_string(), "total": entries.len(), "entries": shown})))
    }

    pub fn write(&self, arguments: &Arguments) -> Result<Value> {
        let (project, new) = (self.project()?, arguments.required::<String>("content")?);
        let file = project.resolve(arguments.required::<PathBuf>("path")?)?;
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

    pub fn patch(&self, arguments: &Arguments) -> Result<Value> {
        let changed = patch::apply(&self.project()?, &arguments.required::<String>("patch")?)?;
        Ok(data(json!({"files": changed})))
    }

    /// Each gets a folder of its own, since two may share a name.
    fn copy_into(&self, folder: &Path, path: &str) -> Result<PathBuf> {
        let project = self.project()?;
        let file = project.resolve(path)?;
        let source = project.open_file(&file)?.ok_or_else(|| absent(&file))?;
        let copy = folder.join(file.path().file_name().unwrap_or_default());
        fs::create_dir(folder)
            .and_then(|()| File::create(&copy))
            .and_then(|mut copy| {
                io::copy(&mut source.take(limits::ATTACHMENT_BYTES + 1), &mut copy)
            })
            .map_err(|cause| file.failure("copy", cause))?;
        Ok(copy)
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
pub fn page(content: &str, arguments: &Arguments, note: Option<&str>) -> Result<Value> {
    let (skipped, total) = (arguments.count("offset").unwrap_or(0), content.lines().count());
    if skipped > total {
        return Err(Error::invalid(format!(
            "the file has {total} lines. Give a smaller `offset`."
        )));
    }
    let most = arguments.count("limit").unwrap_or(usize::MAX);
    let (mut shown, mut next) = (String::new(), skipped);
    let mut notes: Vec<_> = note.into_iter().map(str::to_owned).collect();
    for line in content.split_inclusive('\n').skip(skipped).take(most) {
        if shown.len() + line.len() > PAGE_BYTES && next > skipped {
            break;
        }
        shown += &line[..line.floor_char_boundary(PAGE_BYTES)];
        next += 1;
        if line.len() > PAGE_BYTES {
            notes.push(format!("Line {next} is cut at {PAGE_BYTES} bytes."));
        }
    }
    if next < total {
        notes.push(format!("The file has {total} lines. `offset`: {next} reads on."));
    }
    Ok(texts([shown].into_iter().chain(notes.iter().map(|note| format!("\n{note}")))))
}

/// The mailbox opens attachments by path, so it is given copies that no link can redirect. They
/// last as long as the folder that is returned.
pub async fn copy_attachments(
    scope: &Scope,
    paths: Vec<String>,
) -> Result<(TempDir, Vec<PathBuf>)> {
    if paths.len() > limits::ATTACHMENTS {
        return Err(Error::invalid(format!(
            "at most {} files can be attached. Pack them into one.",
            limits::ATTACHMENTS
        )));
    }
    let files = Files::of(scope);
    blocking(move || {
        let folder = super::shell::scratch_folder()?;
        let copy = |(index, path): (usize, &String)| {
            files.copy_into(&folder.path().join(index.to_string()), path)
        };
        let copies = paths.iter().enumerate().map(copy).collect::<Result<_>>()?;
        Ok((folder, copies))
    })
    .await?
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
