//! Unified diffs, as `diff -u` and git write them.

use courier_core::{Error, Result};

use super::hunk::Hunk;
use super::{Step, stray, without_cr};

const GIT_HEADER: &str = "diff --git ";
const BINARY: &str = "Binary files ";
const NO_FILE: &str = "/dev/null";
/// What git can say of a file that is no change to its lines.
const UNSUPPORTED: [&str; 8] = [
    "GIT binary patch",
    BINARY,
    "copy from ",
    "old mode 12",
    "new mode 12",
    "new file mode 12",
    "new file mode 16",
    "deleted file mode 16",
];

/// One file's headers and hunks.
#[derive(Default)]
struct Section {
    old: Option<String>,
    new: Option<String>,
    /// Without the a/ and b/ of the other headers.
    renamed: [Option<String>; 2],
    has_names: bool,
    /// Whether git's header shows a folder that is no part of the path, as `i/` and `w/` are.
    has_git_prefixes: bool,
    /// Set if the patch gives the file a mode.
    is_executable: Option<bool>,
    hunks: Vec<Hunk>,
}

pub fn parse(lines: &[&str]) -> Result<Vec<Step>> {
    let mut sections: Vec<Section> = Vec::new();
    let mut rest = lines;
    while let [raw, after @ ..] = rest {
        rest = after;
        let line = without_cr(raw);
        if let Some(names) = line.strip_prefix(GIT_HEADER) {
            sections.push(Section::of_git(names));
        } else if let Some((old, new)) = names(line, after, sections.last()) {
            if sections.last().is_none_or(|section| section.has_names || !section.hunks.is_empty())
            {
                sections.push(Section::default());
            }
            sections.last_mut().into_iter().for_each(|section| section.name(old, new));
            rest = &after[1..];
        } else if let Some(section) = sections.last_mut() {
            section.take(raw, after)?;
        } else if line.starts_with(BINARY) && line.ends_with(" differ") {
            return Err(unsupported(line));
        }
    }
    if sections.last().and_then(|section| section.hunks.last()).is_some_and(Hunk::is_short) {
        return Err(Error::invalid(
            "the last hunk has fewer lines than its @@ line states, so the patch may be cut short. Send all of it, or correct the counts.",
        ));
    }
    let steps = sections.into_iter().map(Section::steps).collect::<Result<Vec<_>>>()?;
    Ok(steps.into_iter().flatten().collect())
}

/// The `---` and `+++` lines. A hunk that changes `-- a` to `++ b` looks the same, and has no `@@` next.
fn names<'a>(
    line: &'a str,
    after: &[&'a str],
    open: Option<&Section>,
) -> Option<(&'a str, &'a str)> {
    let (old, new) = (line.strip_prefix("--- ")?, without_cr(after.first()?).strip_prefix("+++ ")?);
    let is_in_hunk = open.is_some_and(|section| section.old_lines_due() == Some(1));
    let looks_like_paths = old.starts_with("a/") || old.starts_with(NO_FILE) || old == new;
    (after.get(1)?.starts_with("@@") && (looks_like_paths || !is_in_hunk)).then_some((old, new))
}

fn unsupported(line: &str) -> Error {
    stray(line, "Change binary files and links with `shell`.")
}

impl Section {
    /// Only an empty file has no other header, and its two names are equally long.
    fn of_git(names: &str) -> Self {
        let halves = names.split_at_checked(names.len() / 2);
        let (old, new) =
            halves.map(|(old, new)| (path(old), path(new.trim_start()))).unwrap_or_default();
        let has_git_prefixes = differ_in_prefix(old.as_deref(), new.as_deref());
        Self { old, new, has_git_prefixes, ..Self::default() }
    }

    fn name(&mut self, old: &str, new: &str) {
        (self.old, self.new, self.has_names) = (path(old), path(new), true);
    }

    fn old_lines_due(&self) -> Option<usize> {
        self.hunks.last()?.old_lines_due()
    }

    fn take(&mut self, raw: &str, after: &[&str]) -> Result<()> {
        let line = without_cr(raw);
        if line.starts_with("@@") {
            let mut hunk = Hunk::default();
            hunk.take_header(line);
            self.hunks.push(hunk);
            return Ok(());
        }
        if UNSUPPORTED.iter().any(|start| line.starts_with(start)) {
            return Err(unsupported(line));
        }
        // `git format-patch` ends with a signature.
        let is_signature = line == "-- " && self.old_lines_due() == Some(0);
        let Some(hunk) = self.hunks.last_mut() else {
            self.take_header(line);
            return Ok(());
        };
        let hunk_goes_on = || {
            after.first().is_some_and(|next| {
                next.starts_with([' ', '+', '-', '@']) && !next.starts_with("--- ")
            })
        };
        let is_between_files = ["diff ", "Index: ", "====", "Only in ", "```"]
            .iter()
            .any(|start| line.starts_with(start));
        if is_signature
            || hunk.take(raw)
            || is_between_files && !hunk_goes_on()
            || is_version(line, after)
        {
            return Ok(());
        }
        Err(stray(line, "Every line of a hunk starts with a space, - or +."))
    }

    fn take_header(&mut self, line: &str) {
        if let Some(mode) = line.strip_prefix("new file mode ") {
            self.old = None;
            self.is_executable = mode.starts_with("1007").then_some(true);
        } else if let Some(mode) = line.strip_prefix("new mode ") {
            self.is_executable = Some(mode.starts_with("1007"));
        } else if line.starts_with("deleted file mode ") {
            self.new = None;
        } else if let Some(name) = line.strip_prefix("rename from ") {
            self.renamed[0] = path(name);
        } else if let Some(name) = line.strip_prefix("rename to ") {
            self.renamed[1] = path(name);
        }
    }

    fn steps(self) -> Result<Vec<Step>> {
        let Some(is_executable) = self.is_executable else { return Ok(vec![self.step()?]) };
        let set_mode = |path: &String| Step::SetMode { path: path.clone(), is_executable };
        let step = self.step()?;
        Ok(match &step {
            Step::Update { path, moves_to: None, hunks } if hunks.is_empty() => {
                vec![set_mode(path)]
            }
            Step::Update { moves_to: Some(path), .. }
            | Step::Update { path, .. }
            | Step::Add { path, .. } => {
                let mode = set_mode(path);
                vec![step, mode]
            }
            _ => vec![step],
        })
    }

    fn step(self) -> Result<Step> {
        let Self { old, new, renamed, hunks, has_git_prefixes, .. } = self;
        if let [Some(path), moves_to @ Some(_)] = renamed {
            return Ok(Step::Update { path, moves_to, hunks });
        }
        let has_usual_prefixes = old.iter().all(|old| old.starts_with("a/"))
            && new.iter().all(|new| new.starts_with("b/"));
        let has_prefixes = has_usual_prefixes
            || has_git_prefixes
            || differ_in_prefix(old.as_deref(), new.as_deref());
        let bare = |path: String| match path.split_once('/') {
            Some((prefix, rest)) if has_prefixes && prefix.len() == 1 => rest.to_owned(),
            _ => path,
        };
        match (old.map(bare), new.map(bare)) {
            (None, Some(path)) => Ok(Step::Add { path, hunks }),
            // With no hunk, git means an empty file. An empty hunk has that checked.
            (Some(path), None) if hunks.is_empty() => {
                Ok(Step::Delete { path, hunks: vec![Hunk::default()] })
            }
            (Some(path), None) => Ok(Step::Delete { path, hunks }),
            // As in `diff -u x.orig x`, two names are no rename.
            (Some(_), Some(path)) => Ok(Step::Update { path, moves_to: None, hunks }),
            (None, None) => {
                Err(Error::invalid("a part of the patch names no file. Name it after --- and +++."))
            }
        }
    }
}

/// Whether the two name one file under two of the prefixes that `diff.mnemonicPrefix` gives.
fn differ_in_prefix(old: Option<&str>, new: Option<&str>) -> bool {
    const PREFIXES: [&str; 8] = ["a", "b", "c", "i", "o", "w", "1", "2"];
    let split =
        [old, new].map(|name| name?.split_once('/').filter(|(it, _)| PREFIXES.contains(it)));
    matches!(split, [Some(old), Some(new)] if old.0 != new.0 && old.1 == new.1)
}

/// The last line of `git format-patch`.
fn is_version(line: &str, after: &[&str]) -> bool {
    line.starts_with(|first: char| first.is_ascii_digit())
        && line.contains('.')
        && after.iter().all(|rest| without_cr(rest).is_empty())
}

/// Without the time that `diff` adds, and the quoting that git gives to anything but ASCII.
fn path(header: &str) -> Option<String> {
    let name = header.split('\t').next().unwrap_or(header).trim_end();
    let quoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    Some(quoted.map_or_else(|| name.to_owned(), unquote)).filter(|name| name != NO_FILE)
}

fn unquote(quoted: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = quoted.as_bytes();
    loop {
        let (byte, after) = match rest {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', after @ ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), after)
            }
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = after;
    }
}
