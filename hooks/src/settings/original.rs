//! A settings file as it was before Courier was installed, which an uninstall gives back.
//!
//! The installed file does not show whether an empty list was the user's, or how a line was laid out
//! before an entry joined it. The install's backup does.

use std::path::Path;

use courier_core::{Result, limits, text};
use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices};

use super::{backups, json_file};

/// How Courier goes into one kind of file, and comes out again. All texts have `\n` for a line end.
pub trait Reversal {
    /// Takes Courier out of `text`, and leaves whatever `original` had too.
    fn uninstall(&self, text: &str, original: &str) -> Result<String>;

    /// What an install makes of `text`, for each option that changes where it writes.
    fn installs(&self, text: &str) -> Vec<String>;
}

pub struct Original {
    /// With its own line ends.
    pub saved: String,
    pub text: String,
}

impl Original {
    /// The newest backup that does not hold Courier. `None` if the install created the file, or if
    /// the user has deleted the backup.
    pub fn find(file: &Path, reversal: &dyn Reversal) -> Option<Self> {
        backups::newest_first(file).iter().find_map(|backup| {
            let saved = text::read_file(backup, limits::SETTINGS_FILE_BYTES).ok()?;
            let text = saved.replace("\r\n", "\n");
            (reversal.uninstall(&text, &text).ok()? == text).then_some(Self { saved, text })
        })
    }

    /// Gives `uninstalled` the original's layout again, except where the user has edited it since.
    ///
    /// Installing and uninstalling the original shows what that alone does to its lines. Any other
    /// difference in `uninstalled` is the user's, so a three-way merge can tell the two apart.
    pub fn restore_layout(&self, uninstalled: String, reversal: &dyn Reversal) -> String {
        let round_trips: Vec<_> = (reversal.installs(&self.text).iter())
            .filter_map(|installed| reversal.uninstall(installed, &self.text).ok())
            .collect();
        let restored = match round_trips.last() {
            _ if round_trips.contains(&uninstalled) => self.text.clone(),
            Some(base) => merge(base, &self.text, &uninstalled),
            None => return uninstalled,
        };
        // A merge of lines can break the syntax, and harness-courier's entries must not come back.
        if means_the_same(&restored, &uninstalled) { restored } else { uninstalled }
    }
}

/// Changes `edited` as `original` differs from `base`, but only in lines that it shares with `base`.
/// Unlike git's merge, this sees no conflict in a change next to an edit.
fn merge(base: &str, original: &str, edited: &str) -> String {
    let [base, original, mut merged] =
        [base, original, edited].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut changes = capture_diff_slices(Algorithm::Myers, &base, &original);
    changes.retain(|step| step.tag() != DiffTag::Equal);
    if changes.is_empty() {
        return edited.to_owned();
    }
    let mut shared = capture_diff_slices(Algorithm::Myers, &base, &merged);
    shared.retain(|step| step.tag() == DiffTag::Equal);
    // From the end, so that the earlier lines keep their numbers.
    for change in changes.iter().rev() {
        let lines = change.old_range();
        let covers = |run: &&DiffOp| {
            run.old_range().start <= lines.start && lines.end <= run.old_range().end
        };
        if let Some(run) = shared.iter().find(covers) {
            let start = run.new_range().start + (lines.start - run.old_range().start);
            merged.splice(start..start + lines.len(), original[change.new_range()].iter().copied());
        }
    }
    merged.concat()
}

fn means_the_same(one: &str, other: &str) -> bool {
    settings_in(one).is_some_and(|settings| Some(settings) == settings_in(other))
}

/// The data in a JSON or TOML text. A blank text is an empty table in both.
fn settings_in(text: &str) -> Option<Value> {
    json_file::parse(text).or_else(|| toml::from_str(text).ok())
}

/// Whether the text has no setting and no comment.
pub fn is_blank(text: &str) -> bool {
    matches!(text.split_whitespace().collect::<String>().as_str(), "" | "{}")
}
