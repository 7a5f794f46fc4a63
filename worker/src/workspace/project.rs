//! A folder that paths cannot leave.
//!
//! A path is resolved first, which lets links within the project work and gives a plain refusal.
//! It is then opened relative to the folder's handle, so a link that is swapped in meanwhile leads nowhere.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};
use courier_core::text::{self, ReadError};
use courier_core::{Error, Result};

use crate::platform;
use crate::programs::OwnFiles;

/// The largest file that is read or patched.
pub const FILE_BYTES: usize = 16 * 1024 * 1024;

pub struct Project {
    pub dir: Dir,
    root: PathBuf,
    off_limits: Option<OwnFiles>,
}

/// A path below the project's folder, with no link and no `..` in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Inside(PathBuf);

impl Inside {
    pub fn path(&self) -> &Path {
        if self.0.as_os_str().is_empty() { Path::new(".") } else { &self.0 }
    }

    pub fn failure(&self, action: &str, cause: impl std::fmt::Display) -> Error {
        Error::file(action, self.path(), cause)
    }
}

impl std::fmt::Display for Inside {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts: Vec<_> = self.path().iter().map(|part| part.to_string_lossy()).collect();
        formatter.write_str(&parts.join("/"))
    }
}

impl Project {
    /// `root` must be canonical.
    pub fn open(root: &Path, off_limits: Option<&OwnFiles>) -> Result<Self> {
        let dir = Dir::open_ambient_dir(root, cap_std::ambient_authority())
            .map_err(|cause| Error::file("open", root, cause))?;
        Ok(Self { dir, root: root.to_owned(), off_limits: off_limits.cloned() })
    }

    pub fn resolve(&self, given: impl AsRef<Path>) -> Result<Inside> {
        let given = given.as_ref();
        let resolved = courier_core::platform::canonical(&self.root.join(given));
        let is_plain =
            |path: &&Path| path.components().all(|part| matches!(part, Component::Normal(_)));
        let Some(inside) = resolved.strip_prefix(&self.root).ok().filter(is_plain) else {
            return Err(Error::refused(format!(
                "{} leads outside the project, {}. Give a path within it.",
                given.display(),
                self.root.display()
            )));
        };
        if self.off_limits.as_ref().is_some_and(|own| own.include(&resolved)) {
            return Err(Error::refused(format!(
                "{} is one of Courier's own files, which no tool may touch. Ask the user.",
                given.display()
            )));
        }
        Ok(Inside(inside.to_owned()))
    }

    pub fn is_link(&self, given: &str) -> bool {
        self.root.join(given).is_symlink()
    }

    /// `None` if there is nothing of that name.
    pub fn open_file(&self, file: &Inside) -> Result<Option<File>> {
        let mut options = OpenOptions::new();
        platform::never_block(options.read(true));
        let not_a_file =
            || Error::invalid(format!("{file} is not a plain file. list_dir shows what it is."));
        match self.dir.open_with(file.path(), &options).map(cap_std::fs::File::into_std) {
            Ok(opened) if opened.metadata().is_ok_and(|facts| facts.is_file()) => Ok(Some(opened)),
            Ok(_) => Err(not_a_file()),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(_) if self.dir.is_dir(file.path()) => Err(not_a_file()),
            Err(cause) => Err(file.failure("read", cause)),
        }
    }

    pub fn read_if_present(&self, file: &Inside) -> Result<Option<Vec<u8>>> {
        let read = self.open_file(file)?.map(|opened| text::read_bounded(opened, FILE_BYTES));
        read.transpose().map_err(|cause| match cause {
            ReadError::TooLarge(_) => Error::invalid(format!(
                "{file} is over the limit of 16 MiB. Work on it with `shell`."
            )),
            cause => file.failure("read", cause),
        })
    }

    pub fn read(&self, file: &Inside) -> Result<Vec<u8>> {
        self.read_if_present(file)?.ok_or_else(|| absent(file))
    }
}

pub fn absent(file: &Inside) -> Error {
    Error::not_found(format!("{file} does not exist. Check its name."))
}
