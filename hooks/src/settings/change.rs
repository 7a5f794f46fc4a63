//! One settings file, before and after: reading it as it was saved, and replacing it safely.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use courier_core::mailbox::Durability;
use courier_core::text::{self, Encoding, ReadError};
use courier_core::{Error, Result, limits, platform};
use similar::{ChangeTag, TextDiff};

use super::backups;
use super::original::{self, Original, Reversal};
use crate::bundle::AGENTS;

pub const SKILL_FILE: &str = "SKILL.md";

/// From this length on, a preview does not list a file that is all Courier's.
const LONG_FILE_LINES: usize = 50;

pub struct Change {
    pub part: &'static str,
    pub path: PathBuf,
    /// Set once the change has been applied to a file that existed.
    pub backup: Option<PathBuf>,
    /// The file had a byte-order mark or was UTF-16, which hosts do not load, and becomes plain UTF-8.
    pub reencoded: bool,
    pub replaces_harness_courier: bool,
    /// The lines that Courier adds, and a count of the others that change.
    pub difference: String,
    before: Option<Vec<u8>>,
    after: After,
}

/// What becomes of the file.
enum After {
    Unchanged,
    Written(Vec<u8>),
    Removed,
}

impl Change {
    pub(crate) fn plan(
        part: &'static str,
        path: PathBuf,
        installing: bool,
        mut edit: impl FnMut(&str) -> Result<String>,
    ) -> Result<Self> {
        let refusal = |cause: &dyn std::fmt::Display| {
            Error::refused(format!(
                "{}: {cause}. Nothing was changed; mend the file and run this again.",
                path.display()
            ))
        };
        let before = read(&path).map_err(|cause| refusal(&cause))?;
        let (saved, encoding) =
            text::decode(before.as_deref().unwrap_or_default()).map_err(|cause| refusal(&cause))?;
        let old = saved.replace("\r\n", "\n");
        let new = edit(&old).map_err(|cause| refusal(&cause))?;
        let reencoded = encoding != Encoding::Utf8 && (installing || new != old);
        let after = match new.as_str() {
            _ if new == old && !reencoded => After::Unchanged,
            "" if is_all_ours(&path) => After::Removed,
            _ => After::Written(with_line_ends_of(&saved, &new).into_bytes()),
        };
        let difference = match new.lines().count() {
            _ if new == old => String::new(),
            0 if is_all_ours(&path) => "(Courier's own file goes)\n".to_owned(),
            lines @ LONG_FILE_LINES.. if is_all_ours(&path) => {
                format!("(Courier's own file, of {lines} lines)\n")
            }
            _ => describe(&old, &new, &edit("")?),
        };
        let replaces_harness_courier = ["receiver_hook", "bridge.py"]
            .iter()
            .any(|mark| old.contains(mark) && !new.contains(mark));
        Ok(Self {
            part,
            path,
            backup: None,
            reencoded,
            replaces_harness_courier,
            difference,
            before,
            after,
        })
    }

    /// Plans to take Courier out of a file. But for the user's own edits, that gives back the file
    /// as it was before the install.
    pub(crate) fn plan_uninstall(
        part: &'static str,
        path: PathBuf,
        reversal: &dyn Reversal,
    ) -> Result<Self> {
        let original = Original::find(&path, reversal);
        let mut change = Self::plan(part, path, false, |text| {
            let Some(original) = &original else { return reversal.uninstall(text, "") };
            let uninstalled = reversal.uninstall(text, &original.text)?;
            if uninstalled == text {
                return Ok(uninstalled);
            }
            Ok(original.restore_layout(uninstalled, reversal))
        })?;
        if let After::Written(bytes) = &change.after {
            let text = String::from_utf8_lossy(bytes);
            match original {
                // The install created it. A link is the user's, whatever it leads to.
                None if original::is_blank(&text) && !change.path.is_symlink() => {
                    change.after = After::Removed
                }
                // A line that the install touched lost its own ending, unless that was the usual one.
                Some(Original { saved, .. })
                    if text::usual_line_break(&saved) == text::usual_line_break(&text) =>
                {
                    let restored = with_line_ends_of(&saved, &text.replace("\r\n", "\n"));
                    change.after = After::Written(restored.into_bytes())
                }
                _ => {}
            }
        }
        Ok(change)
    }

    pub fn changes_anything(&self) -> bool {
        !matches!(self.after, After::Unchanged)
    }

    pub fn removes_file(&self) -> bool {
        matches!(self.after, After::Removed)
    }

    fn write(&mut self) -> io::Result<()> {
        if !self.changes_anything() {
            return Ok(());
        }
        if read(&self.path).map_err(io::Error::other)? != self.before {
            return Err(io::Error::other("another program changed it meanwhile"));
        }
        let needs_no_backup =
            is_a_skill(&self.path) || self.removes_file() && is_all_ours(&self.path);
        if let Some(before) = self.before.as_ref().filter(|_| !needs_no_backup) {
            self.backup = Some(backups::store(&self.path, before)?);
        }
        match &self.after {
            After::Written(content) => replace(&self.path, content),
            After::Removed => remove(&self.path),
            After::Unchanged => Ok(()),
        }
    }

    /// A link into a store that is read-only, as Nix and other dotfile managers make, is not Courier's to write through.
    fn check_target(&self) -> Result<()> {
        let target = platform::canonical(&self.path);
        let is_read_only =
            |path: &Path| path.metadata().is_ok_and(|it| it.permissions().readonly());
        let is_stored = is_read_only(&target) || target.parent().is_some_and(is_read_only);
        if !(self.changes_anything() && self.is_linked() && is_stored) {
            return Ok(());
        }
        Err(Error::refused(format!(
            "{} leads to {}, which is read-only. Nothing was changed. With --diff in place of --apply, this shows the lines to put into \
             whatever makes that file.",
            self.path.display(),
            target.display()
        )))
    }

    /// Whether the file, or the folder that holds it, is a link.
    fn is_linked(&self) -> bool {
        self.path.is_symlink() || self.path.parent().is_some_and(Path::is_symlink)
    }

    fn undo(&mut self) -> io::Result<()> {
        match &self.before {
            _ if !self.changes_anything() => {}
            Some(before) => replace(&self.path, before)?,
            None => fs::remove_file(platform::canonical(&self.path))?,
        }
        self.drop_backup();
        Ok(())
    }

    /// For a file that is as it was.
    fn drop_backup(&mut self) {
        let _ = self.backup.take().map(fs::remove_file);
    }
}

/// Applies every change, or puts back those that it had made.
pub fn apply(changes: &mut [Change]) -> Result<()> {
    changes.iter().try_for_each(Change::check_target)?;
    for index in 0..changes.len() {
        if let Err(cause) = changes[index].write() {
            changes[index].drop_backup();
            let stuck: Vec<_> = changes[..index]
                .iter_mut()
                .filter_map(|change| {
                    change.undo().is_err().then(|| change.path.display().to_string())
                })
                .collect();
            let state = if stuck.is_empty() {
                "Nothing was changed.".into()
            } else {
                format!("Restore {} from the .bak beside it.", stuck.join(" and "))
            };
            let failure = Error::file("write", &platform::canonical(&changes[index].path), cause);
            return Err(Error::other(format!("{failure} {state}")));
        }
    }
    Ok(())
}

/// Whether the file is one that Courier adds to a host, rather than one of the host's own.
fn is_all_ours(path: &Path) -> bool {
    let is_our_name =
        |stem: &OsStr| stem == "courier" || AGENTS.iter().any(|(name, _)| stem == *name);
    path.file_stem().is_some_and(is_our_name) || is_a_skill(path)
}

fn is_a_skill(path: &Path) -> bool {
    path.ends_with(SKILL_FILE)
}

/// A skill's folder goes with it, unless the user has put more there.
fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)?;
    let _ = path.parent().filter(|_| is_a_skill(path)).map(fs::remove_dir);
    Ok(())
}

fn read(path: &Path) -> Result<Option<Vec<u8>>, ReadError> {
    match File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        file => text::read_bounded(file?, limits::SETTINGS_FILE_BYTES).map(Some),
    }
}

/// The preview of a change. Settings files hold keys, so a line is shown only if Courier would also write it into an empty file.
fn describe(old: &str, new: &str, in_an_empty_file: &str) -> String {
    let bare = |line: &str| line.trim().trim_end_matches(',').to_owned();
    let ours: HashSet<_> = in_an_empty_file.lines().map(bare).collect();
    let (mut text, mut others) = (String::new(), 0);
    for change in TextDiff::from_lines(old, new).iter_all_changes() {
        match change.tag() {
            ChangeTag::Equal => {}
            ChangeTag::Insert if ours.contains(&bare(change.value())) => {
                text += &format!("+{}\n", change.value().trim_end())
            }
            _ => others += 1,
        }
    }
    if others > 0 { format!("{text}({others} other line(s) come or go)\n") } else { text }
}

/// `new`, in which the lines of `saved` have their own ending again, and the others its usual one.
fn with_line_ends_of(saved: &str, new: &str) -> String {
    let old = saved.replace("\r\n", "\n");
    let saved_lines: Vec<_> = saved.split_inclusive('\n').collect();
    let usual = text::usual_line_break(saved);
    let old_lines: Vec<_> = old.split_inclusive('\n').collect();
    let new_lines: Vec<_> = new.split_inclusive('\n').collect();
    let steps = similar::capture_diff_slices(similar::Algorithm::Myers, &old_lines, &new_lines);
    let text_of = |step: &similar::DiffOp| match step.tag() {
        similar::DiffTag::Equal => saved_lines[step.old_range()].concat(),
        _ => new_lines[step.new_range()].concat().replace('\n', usual),
    };
    steps.iter().map(text_of).collect()
}

/// Writes through a link, as dotfile managers expect.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let target = platform::canonical(path);
    platform::create_private_folder(target.parent().unwrap_or(&target))?;
    platform::replace_file(&target, content, Durability::Synced)
}
