//! Replacing a file, so that a reader finds the old content or the new and never a part.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::{private_file, sync_folder};
use crate::mailbox::Durability;

/// The folder must exist. The file keeps its permissions, and a new one is private.
pub fn replace_file(path: &Path, content: &[u8], durability: Durability) -> io::Result<()> {
    let (folder, syncs) = (path.parent().unwrap_or(path), matches!(durability, Durability::Synced));
    // A file that tempfile opened itself would stay marked as temporary on Windows.
    let create = |path: &Path| private_file().write(true).create_new(true).open(path);
    let (mut file, draft) = tempfile::Builder::new().make_in(folder, create)?.into_parts();
    file.write_all(content)?;
    if let Ok(existing) = fs::metadata(path) {
        file.set_permissions(existing.permissions())?;
    }
    if syncs {
        file.sync_all()?;
    }
    drop(file);
    // Unlike tempfile's `persist`, this works on Windows while a reader has the file open.
    fs::rename(&draft, path)?;
    if syncs { sync_folder(folder) } else { Ok(()) }
}
