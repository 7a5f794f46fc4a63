//! A clash: two live sessions have made changes that do not go together.

use super::Party;
use crate::{Alias, text};

/// As one of the two sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct Clash {
    pub other: Party,
    pub other_name: Alias,
    pub kind: ClashKind,
    pub paths: Vec<String>,
}

text_enum! {
    ClashKind {
        /// Both sessions' edit tools have named one file. Its path is absolute.
        SameFile,
        /// They work in two worktrees, and a merge would conflict. A path is one within the repository.
        Merge,
    }
}

impl Clash {
    /// For the model.
    pub fn advice(&self) -> String {
        let (other, paths) = (&self.other_name, text::listed(&self.paths));
        match self.kind {
            ClashKind::SameFile => format!(
                "The session `{other}` has also edited {paths}. Read it again before you change it, so that neither undoes the other's work."
            ),
            ClashKind::Merge => {
                format!(
                    "Your changes would conflict with those of the session `{other}`, in its own worktree, at {paths}."
                )
            }
        }
    }

    /// For the person.
    pub fn describe(&self) -> String {
        let how = match self.kind {
            ClashKind::SameFile => "both have edited",
            ClashKind::Merge => "a merge would conflict at",
        };
        format!("with {}: {how} {}", self.other_name, text::listed(&self.paths))
    }
}
