//! The copies of a settings file that lie beside it, as `FILE.courier-MICROSECONDS.bak`.

use std::cmp::Reverse;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use courier_core::{Timestamp, platform};

const BEFORE_TIME: &str = ".courier-";
const AFTER_TIME: &str = ".bak";

/// Returns the new copy's path.
pub fn store(file: &Path, content: &[u8]) -> io::Result<PathBuf> {
    let mut backup = file.to_owned().into_os_string();
    backup.push(format!("{BEFORE_TIME}{:.0}{AFTER_TIME}", Timestamp::now().0 * 1e6));
    let mut copy = platform::private_file().write(true).create_new(true).open(&backup)?;
    // Half a copy would later pass for the original.
    let written = copy.write_all(content).and_then(|()| copy.sync_all());
    drop(copy);
    written.inspect_err(|_| drop(fs::remove_file(&backup)))?;
    Ok(backup.into())
}

pub fn newest_first(file: &Path) -> Vec<PathBuf> {
    let prefix = format!("{}{BEFORE_TIME}", file.file_name().unwrap_or_default().display());
    let time_of = |backup: &Path| -> Option<u64> {
        backup.file_name()?.to_str()?.strip_prefix(&prefix)?.strip_suffix(AFTER_TIME)?.parse().ok()
    };
    let entries = file.parent().and_then(|folder| fs::read_dir(folder).ok());
    let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    let mut backups: Vec<_> = paths.filter(|path| time_of(path).is_some()).collect();
    backups.sort_by_key(|backup| Reverse(time_of(backup)));
    backups
}
