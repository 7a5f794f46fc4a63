//! Changes to a project's files, which take effect together or not at all.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use cap_std::fs::{OpenOptions, Permissions};
use courier_core::{Error, RequestKey, Result, locked};

use super::project::{Inside, Project};
use crate::platform;

/// Two clients that edit one file must not both start from the same text.
static EDITING: Mutex<()> = Mutex::new(());

#[derive(Clone)]
pub struct Content {
    pub bytes: Vec<u8>,
    /// `None` for a new file, which gets the user's usual ones.
    pub permissions: Option<Permissions>,
}

struct Edit {
    before: Option<Content>,
    after: Option<Content>,
}

pub struct Edits<'a> {
    project: &'a Project,
    planned: BTreeMap<Inside, Edit>,
    made_folders: Vec<PathBuf>,
    _turn: MutexGuard<'static, ()>,
}

impl<'a> Edits<'a> {
    pub fn new(project: &'a Project) -> Self {
        let _turn = locked(&EDITING);
        Self { project, planned: BTreeMap::new(), made_folders: Vec::new(), _turn }
    }

    /// What the file will hold, to be read or replaced. `None` means that it will not exist.
    pub fn content(&mut self, file: &Inside) -> Result<&mut Option<Content>> {
        let edit = match self.planned.remove(file) {
            Some(edit) => edit,
            None => self.on_disk(file).map(|before| Edit { after: before.clone(), before })?,
        };
        Ok(&mut self.planned.entry(file.clone()).or_insert(edit).after)
    }

    fn on_disk(&self, file: &Inside) -> Result<Option<Content>> {
        let Some(bytes) = self.project.read_if_present(file)? else { return Ok(None) };
        let facts = self.project.dir.metadata(file.path());
        let permissions = facts.map_err(|cause| file.failure("read", cause))?.permissions();
        // Replacing it would succeed, against its owner's wish.
        if permissions.readonly() {
            return Err(Error::refused(format!(
                "{file} is marked read-only. Ask the user to change that."
            )));
        }
        Ok(Some(Content { bytes, permissions: Some(permissions) }))
    }

    pub fn commit(mut self) -> Result<()> {
        let mut planned: Vec<_> = std::mem::take(&mut self.planned).into_iter().collect();
        // Removals come last, so that a crash in between leaves a moved file in two places, not in none.
        planned.sort_by_key(|(_, edit)| edit.after.is_none());
        for (index, (file, edit)) in planned.iter().enumerate() {
            if let Err(cause) = self.put(file.path(), edit.after.as_ref()) {
                let state = self.undo(&planned[..index]);
                return Err(Error::other(format!("{} {state}", file.failure("write", cause))));
            }
        }
        Ok(())
    }

    /// Says how things stand afterwards.
    fn undo(&mut self, done: &[(Inside, Edit)]) -> String {
        let stuck =
            done.iter().filter(|(file, edit)| self.put(file.path(), edit.before.as_ref()).is_err());
        let stuck: Vec<_> = stuck.map(|(file, _)| file.to_string()).collect();
        for folder in self.made_folders.iter().rev() {
            let _ = self.project.dir.remove_dir(folder);
        }
        match stuck.as_slice() {
            [] => "Nothing was changed.".to_owned(),
            _ => format!("These were changed and could not be put back: {}.", stuck.join(", ")),
        }
    }

    /// Replaces the file rather than writing into it, which also spares a hard link's other names.
    fn put(&mut self, path: &Path, content: Option<&Content>) -> io::Result<()> {
        let dir = &self.project.dir;
        let Some(content) = content else {
            return if dir.exists(path) { dir.remove_file(path) } else { Ok(()) };
        };
        self.make_folders_for(path)?;
        let draft = path.with_file_name(format!(".courier-{}", RequestKey::generate().as_str()));
        let mut file = dir.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
        let permissions = content.permissions.clone().or_else(platform::usual_file_permissions);
        let written = file
            .write_all(&content.bytes)
            .and_then(|()| {
                permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))
            })
            .and_then(|()| file.sync_all());
        drop(file);
        written
            .and_then(|()| dir.rename(&draft, dir, path))
            .inspect_err(|_| drop(dir.remove_file(&draft)))
    }

    fn make_folders_for(&mut self, path: &Path) -> io::Result<()> {
        let dir = &self.project.dir;
        let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !dir.exists(folder);
        let missing: Vec<_> = path.ancestors().skip(1).take_while(is_missing).collect();
        for folder in missing.into_iter().rev() {
            dir.create_dir(folder)?;
            self.made_folders.push(folder.to_owned());
            if let Some(permissions) = platform::usual_folder_permissions() {
                dir.set_permissions(folder, permissions)?;
            }
        }
        Ok(())
    }
}
