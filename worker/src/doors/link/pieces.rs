//! Files on their way between machines. A piece is not synced: a letter that lacks one gets no receipt, and comes
//! again with all of them.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use courier_core::disk::entries;
use courier_core::link::{self, File, PIECE_BYTES, Sha256};
use courier_core::mailbox::Staged;
use courier_core::{Error, MachineName, MailboxPaths, Result, limits, platform};

/// Twice the files of the largest letter. A machine that sends more without their letters loses them all.
const MOST_KEPT: usize = 2 * (link::FILES_BYTES / PIECE_BYTES) as usize;

/// Adds a piece of the file to `message`.
pub fn append(path: &Path, index: u64, mut message: Vec<u8>) -> Result<Vec<u8>> {
    let mut read = || {
        let mut file = fs::File::open(path)?;
        file.seek(SeekFrom::Start(index * PIECE_BYTES))?;
        file.take(PIECE_BYTES).read_to_end(&mut message)
    };
    read().map_err(|cause| Error::file("read", path, cause))?;
    Ok(message)
}

/// What has come from one machine.
pub struct Pieces {
    mailbox: MailboxPaths,
    folder: PathBuf,
}

impl Pieces {
    pub fn of(mailbox: &MailboxPaths, machine: &MachineName) -> Self {
        // With the prefix, no machine's name is one that Windows reserves.
        Self {
            mailbox: mailbox.clone(),
            folder: mailbox.incoming().join(format!("from-{machine}")),
        }
    }

    /// Removes the pieces whose letter has not come in all this time.
    pub fn clear_old(mailbox: &MailboxPaths, age: Duration) {
        let is_old = |piece: &PathBuf| {
            piece
                .metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|it| it > age))
        };
        for folder in entries(&mailbox.incoming()) {
            entries(&folder).filter(is_old).for_each(|piece| drop(fs::remove_file(piece)));
        }
    }

    pub fn keep(&self, sha256: &Sha256, index: u64, bytes: &[u8]) -> Result<()> {
        if bytes.len() as u64 > PIECE_BYTES || index >= limits::ATTACHMENT_BYTES / PIECE_BYTES {
            return Err(Error::invalid("a piece of a file is past the limits, and is dropped"));
        }
        if entries(&self.folder).count() >= MOST_KEPT {
            let _ = fs::remove_dir_all(&self.folder);
        }
        platform::create_private_folder(&self.folder)
            .and_then(|()| fs::write(self.path(sha256, index), bytes))
            .map_err(|cause| Error::file("write to", &self.folder, cause))
    }

    /// Puts the files together, and removes their pieces. It refuses a file that is not what its letter says.
    pub fn assemble(&self, files: &[File]) -> Result<Vec<Staged>> {
        if !files.iter().all(|file| self.has_all_of(file)) {
            return Err(Error::other("not all pieces of its files are here"));
        }
        let staged = files.iter().map(|file| self.stage(file)).collect();
        files
            .iter()
            .flat_map(|file| self.paths_of(file))
            .for_each(|piece| drop(fs::remove_file(piece)));
        staged
    }

    fn has_all_of(&self, file: &File) -> bool {
        let sizes = self.paths_of(file).map(|piece| piece.metadata().ok().map(|it| it.len()));
        sizes.sum::<Option<u64>>().is_some_and(|size| size >= file.size)
    }

    fn stage(&self, file: &File) -> Result<Staged> {
        let copy = || {
            let mut whole: Box<dyn Read> = Box::new(io::empty());
            for piece in self.paths_of(file) {
                whole = Box::new(whole.chain(fs::File::open(piece)?));
            }
            Staged::copy(&self.mailbox, &file.safe_name(), whole)
        };
        let staged =
            copy().map_err(|cause| Error::file("write to", &self.mailbox.attachments(), cause))?;
        if staged.attachment().sha256 != file.sha256.as_str() {
            return Err(Error::invalid("an attachment does not match its digest"));
        }
        Ok(staged)
    }

    fn paths_of(&self, file: &File) -> impl Iterator<Item = PathBuf> {
        (0..file.pieces()).map(|index| self.path(&file.sha256, index))
    }

    fn path(&self, sha256: &Sha256, index: u64) -> PathBuf {
        self.folder.join(format!("{sha256}.{index}"))
    }
}
