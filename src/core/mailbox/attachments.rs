//! Copying files beside the mailbox, to `<mailbox>.files/<sha256>/<name>`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};

use super::rows::{Json, first};
use super::{Tx, View};
use crate::model::Attachment;
use crate::{Error, MailboxPaths, Result, limits, platform};

/// A synced copy that is deleted again unless a change stores it.
#[derive(Debug)]
pub struct Staged {
    copy: TempPath,
    attachment: Attachment,
}

impl Staged {
    /// Slow, so it runs before the transaction and off the writer's thread.
    pub fn copy_all(mailbox: &MailboxPaths, sources: &[PathBuf]) -> Result<Vec<Self>> {
        if sources.len() > limits::ATTACHMENTS {
            let most = limits::ATTACHMENTS;
            return Err(Error::invalid(format!(
                "a message takes at most {most} attachments. Pack them into an archive."
            )));
        }
        sources.iter().try_for_each(|source| check(source))?;
        sources
            .iter()
            .map(|source| {
                let name = source.file_name().unwrap_or_default().to_string_lossy();
                let copied = File::open(source).and_then(|file| Self::copy(mailbox, &name, file));
                copied.map_err(|cause| Error::file("attach", source, cause))
            })
            .collect()
    }

    /// A file of this name and content. It is slow too.
    pub fn copy(mailbox: &MailboxPaths, name: &str, content: impl Read) -> io::Result<Self> {
        platform::create_private_folder(&mailbox.attachments())?;
        let mut copy = NamedTempFile::new_in(mailbox.attachments())?;
        let (size, sha256) = copy_and_hash(content.take(limits::ATTACHMENT_BYTES + 1), &mut copy)?;
        if size > limits::ATTACHMENT_BYTES {
            return Err(io::Error::other("it grew past the limit of 64 MiB while it was read"));
        }
        copy.as_file().sync_all()?;
        let path = Path::new(&sha256).join(name);
        let attachment = Attachment { path, name: name.to_owned(), size, sha256 };
        Ok(Self { copy: copy.into_temp_path(), attachment })
    }

    /// Name and hash: what makes two attachments the same.
    pub(super) fn identity(&self) -> (&str, &str) {
        (&self.attachment.name, &self.attachment.sha256)
    }
}

fn check(source: &Path) -> Result<()> {
    let metadata = fs::metadata(source).map_err(|cause| Error::file("attach", source, cause))?;
    let problem = match metadata.len() {
        _ if !metadata.is_file() => "it is not a regular file. Pack a folder into an archive",
        size if size > limits::ATTACHMENT_BYTES => {
            "it is over the limit of 64 MiB. Compress it, or name its path in the text"
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("cannot attach {}: {problem}.", source.display())))
}

fn copy_and_hash(mut source: impl Read, copy: &mut impl Write) -> io::Result<(u64, String)> {
    let (mut size, mut hasher, mut buffer) = (0, Sha256::new(), vec![0; 1 << 16]);
    loop {
        let count = source.read(&mut buffer)?;
        if count == 0 {
            return Ok((size, hex::encode(hasher.finalize())));
        }
        hasher.update(&buffer[..count]);
        copy.write_all(&buffer[..count])?;
        size += count as u64;
    }
}

impl View<'_> {
    /// Every copy that a message names, relative to the attachments folder.
    pub(super) fn kept_files(&self) -> Result<BTreeSet<PathBuf>> {
        let sql = "SELECT attachments FROM tasks INDEXED BY tasks_with_files WHERE attachments <> '[]'
                   UNION ALL SELECT attachments FROM reports INDEXED BY reports_with_files WHERE attachments <> '[]'
                   UNION ALL SELECT attachments FROM notices INDEXED BY notices_with_files WHERE attachments <> '[]'";
        let lists: Vec<Json<Vec<Attachment>>> = self.all(sql, [], first)?;
        Ok(lists.into_iter().flat_map(|Json(files)| files).map(|file| file.path).collect())
    }
}

impl Tx<'_> {
    /// Deletes the copies that no message names, and counts them. Copies are put in place on the
    /// writer's thread too, so none can be taken from a message that is being stored.
    pub(super) fn drop_unnamed_files(&self) -> Result<u64> {
        let (root, kept) = (self.paths.attachments(), self.kept_files()?);
        let entries = |folder: &Path| {
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
        };
        let mut dropped = 0;
        for folder in entries(&root) {
            for file in entries(&folder)
                .filter(|file| file.strip_prefix(&root).is_ok_and(|file| !kept.contains(file)))
            {
                fs::remove_file(&file).map_err(|cause| Error::file("remove", &file, cause))?;
                dropped += 1;
            }
            // It fails, rightly, for a folder that still holds a copy.
            let _ = fs::remove_dir(&folder);
        }
        Ok(dropped)
    }

    /// Puts the copies in place before the commit, so that a stored message never lacks its files.
    pub(super) fn keep(&self, staged: Vec<Staged>) -> Result<Vec<Attachment>> {
        let root = self.paths.attachments();
        let keep = |Staged { copy, attachment }| {
            let folder = root.join(&attachment.sha256);
            platform::create_private_folder(&folder)?;
            copy.persist(root.join(&attachment.path))?;
            [&folder, &root, self.paths.folder()]
                .into_iter()
                .try_for_each(platform::sync_folder)?;
            Ok(attachment)
        };
        staged
            .into_iter()
            .map(keep)
            .collect::<io::Result<_>>()
            .map_err(|cause| Error::file("write to", &root, cause))
    }
}
