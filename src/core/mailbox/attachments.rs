//! Copying files beside the mailbox, to `<mailbox>.files/<sha256>/<name>`.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};

use super::rows::{Json, first};
use super::{Tx, View};
use crate::disk::{entries, remove_all};
use crate::lock::open_unless_locked;
use crate::model::Attachment;
use crate::{Error, MailboxPaths, Result, limits, platform};

/// How the `tempfile` crate begins its names. No hash does.
const STAGED_PREFIX: &str = ".tmp";

/// A synced copy that is deleted again unless a change stores it.
#[derive(Debug)]
pub struct Staged {
    copy: TempPath,
    attachment: Attachment,
}

impl Staged {
    /// Slow, so it runs before the transaction and off the writer's thread.
    pub fn copy_all(mailbox: &MailboxPaths, sources: &[PathBuf]) -> Result<Vec<Self>> {
        limits::check_attachments(sources.len())?;
        sources.iter().try_for_each(|source| check(source))?;
        sources
            .iter()
            .map(|source| {
                let name = source.file_name().unwrap_or_default().to_string_lossy();
                let copied =
                    open_unless_locked(source).and_then(|file| Self::copy(mailbox, &name, file));
                copied.map_err(|cause| Error::file("attach", source, cause))
            })
            .collect()
    }

    /// A file of this name and content. It is slow too.
    pub fn copy(mailbox: &MailboxPaths, name: &str, content: impl Read) -> io::Result<Self> {
        let mut copy = NamedTempFile::new_in(staging_folder(mailbox)?)?;
        let (size, sha256) = copy_and_hash(content.take(limits::ATTACHMENT_BYTES + 1), &mut copy)?;
        if size > limits::ATTACHMENT_BYTES {
            return Err(io::Error::other("it grew past the limit of 64 MiB while it was read"));
        }
        copy.as_file().sync_all()?;
        let path = Path::new(&sha256).join(name);
        let attachment = Attachment { path, name: name.to_owned(), size, sha256 };
        Ok(Self { copy: copy.into_temp_path(), attachment })
    }

    /// Removes the copies that a killed worker was making. Only for a worker that is starting.
    pub fn clear_leftovers(mailbox: &MailboxPaths) {
        let is_staged = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(STAGED_PREFIX))
        };
        // What cannot be removed now is tried again at the next start.
        entries(&mailbox.attachments()).filter(is_staged).for_each(|path| drop(remove_all(&path)));
    }

    /// How a message names it once it is kept.
    pub fn attachment(&self) -> &Attachment {
        &self.attachment
    }

    /// Name and hash: what makes two attachments the same.
    pub(super) fn identity(&self) -> (&str, &str) {
        (&self.attachment.name, &self.attachment.sha256)
    }
}

/// Where copies lie until they are stored or dropped.
pub(super) fn staging_folder(mailbox: &MailboxPaths) -> io::Result<PathBuf> {
    platform::create_private_folder(&mailbox.attachments()).map(|()| mailbox.attachments())
}

/// `None` for anything but a file.
fn size_of(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok().filter(|it| it.is_file()).map(|it| it.len())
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
    pub fn file_of(&self, attachment: &Attachment) -> PathBuf {
        self.paths.attachments().join(&attachment.path)
    }

    /// Every copy that a message names, relative to the attachments folder.
    pub(super) fn kept_files(&self) -> Result<BTreeSet<PathBuf>> {
        let sql = "SELECT attachments FROM tasks INDEXED BY tasks_with_files WHERE attachments <> '[]'
                   UNION ALL SELECT attachments FROM reports INDEXED BY reports_with_files WHERE attachments <> '[]'
                   UNION ALL SELECT attachments FROM notices INDEXED BY notices_with_files WHERE attachments <> '[]'
                   UNION ALL SELECT files FROM rounds
                   UNION ALL SELECT files FROM letters WHERE files <> '[]' UNION ALL SELECT files FROM trips WHERE files <> '[]'";
        let lists: Vec<Json<Vec<Attachment>>> = self.all(sql, [], first)?;
        Ok(lists.into_iter().flat_map(|Json(files)| files).map(|file| file.path).collect())
    }
}

impl Tx<'_> {
    /// Deletes the copies that no message names, and counts them. Copies are put in place on the
    /// writer's thread too, so none can be taken from a message that is being stored.
    ///
    /// What a receiver has unpacked beside a copy goes with the last copy of that folder.
    pub(super) fn drop_unnamed_files(&self) -> Result<u64> {
        let root = self.paths.attachments();
        let kept: BTreeSet<_> = self.kept_files()?.iter().map(|file| root.join(file)).collect();
        let is_a_hash = |folder: &PathBuf| {
            folder.file_name().is_some_and(|name| hex::decode(name.as_encoded_bytes()).is_ok())
        };
        let mut dropped = 0;
        for folder in entries(&root).filter(is_a_hash) {
            let named_size =
                entries(&folder).filter(|file| kept.contains(file)).find_map(|file| size_of(&file));
            let is_a_spare_copy = |file: &PathBuf| {
                !kept.contains(file)
                    && size_of(file)
                        .is_some_and(|size| named_size.is_none_or(|named| size == named))
            };
            let mut doomed: Vec<_> = entries(&folder).filter(is_a_spare_copy).collect();
            dropped += doomed.len() as u64;
            doomed.extend(named_size.is_none().then_some(folder));
            for path in doomed {
                remove_all(&path).map_err(|cause| Error::file("remove", &path, cause))?;
            }
        }
        Ok(dropped)
    }

    /// Puts the copies in place before the commit, so that a stored message never lacks its files.
    pub(super) fn keep(&self, staged: Vec<Staged>) -> Result<Vec<Attachment>> {
        let root = self.paths.attachments();
        let keep = |Staged { copy, attachment }| {
            let folder = root.join(&attachment.sha256);
            platform::create_private_folder(&folder)?;
            let place = root.join(&attachment.path);
            // Windows replaces no read-only file.
            let _ = platform::set_read_only(&place, false);
            copy.persist(&place)?;
            // Several messages may share it, so no receiver may change it.
            platform::set_read_only(&place, true)?;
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
