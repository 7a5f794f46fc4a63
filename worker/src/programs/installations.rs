//! Where the programs of a folder on PATH really lie. pipx, `uv tool` and their like put only a link or a
//! launcher there.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use courier_core::platform::canonical;

const ENVIRONMENT_MARK: &str = "pyvenv.cfg";
/// Not its whole folder, which after `python -m venv .` is somebody's project.
const ENVIRONMENT_PARTS: [&str; 4] = [ENVIRONMENT_MARK, "bin", "lib64", "share"];
const FIRST_LINE_BYTES: u64 = 256;
/// The system's own programs lie in folders that every fence has. There are thousands, so they are not looked at.
const SYSTEMS_OWN: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// What a command must be able to read, to run the programs in `folder`. Only paths that `is_trusted` are followed.
pub fn behind(folder: &Path, is_trusted: &impl Fn(&Path) -> bool) -> BTreeSet<PathBuf> {
    if SYSTEMS_OWN.iter().any(|own| folder == Path::new(own)) {
        return BTreeSet::new();
    }
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let files = entries.filter(|entry| is_trusted(entry)).map(|entry| canonical(&entry));
    let programs = files.filter(|file| which::which(file).is_ok());
    let with_interpreters = programs.flat_map(|program| {
        interpreter_of(&program).filter(|it| is_trusted(it)).into_iter().chain([program])
    });
    with_interpreters.flat_map(|program| needs_of(&program, is_trusted)).collect()
}

/// The program that a script's first line names.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(FIRST_LINE_BYTES).read_to_end(&mut start).ok()?;
    let first_line = String::from_utf8_lossy(start.strip_prefix(b"#!")?).into_owned();
    first_line.split_whitespace().next().map(PathBuf::from).filter(|it| which::which(it).is_ok())
}

/// The program itself, the libraries beside its `bin`, and for a virtual environment its other parts and its Python.
fn needs_of(program: &Path, is_trusted: &impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut needs = vec![program.to_owned()];
    let Some(prefix) = prefix_of(program) else { return needs };
    needs.push(prefix.join("lib"));
    let python = prefix.join("bin").join("python");
    if prefix.join(ENVIRONMENT_MARK).is_file() && is_trusted(&python) {
        needs.extend(prefix_of(&canonical(&python)).map(|its_prefix| its_prefix.join("lib")));
        needs.extend(ENVIRONMENT_PARTS.map(|part| prefix.join(part)));
        needs.push(python);
    }
    needs
}

fn prefix_of(program: &Path) -> Option<&Path> {
    program.parent().filter(|folder| folder.ends_with("bin"))?.parent()
}
