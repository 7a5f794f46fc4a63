//! The changes that `setup`, `install` and `uninstall` would make to the agents' settings, and how they are shown.

use std::path::Path;

use courier_core::Result;
use courier_hooks::install::{self, Change};
use serde_json::{Value, json};

use super::output;

#[derive(Default)]
pub struct Edits {
    pub changes: Vec<Change>,
    /// What Courier cannot do for the user.
    pub steps: Vec<String>,
    /// The product that each of the changes is for.
    products: Vec<&'static str>,
    is_applied: bool,
}

impl Edits {
    pub fn add(&mut self, product: &'static str, changes: Vec<Change>) {
        self.products.extend(changes.iter().map(|_| product));
        self.changes.extend(changes);
    }

    pub fn change_anything(&self) -> bool {
        self.changes.iter().any(Change::changes_anything)
    }

    pub fn apply(&mut self) -> Result<()> {
        install::apply(&mut self.changes).map(|()| self.is_applied = true)
    }

    pub fn record(&self) -> Value {
        let record = |change: &Change| {
            json!({
                "part": change.part,
                "path": change.path,
                "changed": change.changes_anything(),
                "backup_path": change.backup,
                "diff": change.difference,
            })
        };
        json!({
            "applied": self.is_applied,
            "configuration": self.changes.iter().map(record).collect::<Vec<_>>(),
            "next_steps": self.steps,
        })
    }

    /// One line for each product, so that it fits a screen with all of them.
    pub fn summary(&self) -> String {
        let all: Vec<_> = self.products.iter().zip(&self.changes).collect();
        let row = |own: &[(&&str, &Change)]| {
            let changed = own.iter().filter(|(_, change)| change.changes_anything());
            let files: Vec<_> = changed.map(|(_, change)| from_home(&change.path)).collect();
            [
                own[0].0.to_string(),
                if files.is_empty() { "nothing to change".into() } else { files.join(", ") },
            ]
        };
        let rows = all.chunk_by(|one, other| one.0 == other.0).map(row);
        let mut summary = output::table(["AGENT", "WOULD CHANGE"], rows);
        if self.changes.iter().any(|change| change.replaces_harness_courier) {
            summary += "harness-courier's server and hooks would be taken out. Only the backups bring them back.\n";
        }
        summary
    }

    pub fn differences(&self) -> String {
        let changed = self.changes.iter().filter(|change| change.changes_anything());
        changed
            .map(|it| {
                format!("Would write  {}{}\n{}\n", it.path.display(), encoding(it), it.difference)
            })
            .collect()
    }

    /// What has become of each file.
    pub fn outcome(&self) -> String {
        let line = |change: &Change| {
            let path = change.path.display();
            let backup = change.backup.as_ref().and_then(|backup| backup.file_name());
            match backup.map(|name| format!(" (backup: {})", name.display())) {
                _ if !change.changes_anything() => format!("Unchanged  {path}\n"),
                backup if change.removes_file() => {
                    format!("Removed    {path}{}\n", backup.unwrap_or_default())
                }
                Some(backup) => format!("Wrote      {path}{}{backup}\n", encoding(change)),
                None => format!("Created    {path}\n"),
            }
        };
        self.changes.iter().map(line).collect()
    }

    pub fn steps_left(&self) -> String {
        let numbered =
            self.steps.iter().zip(1..).map(|(step, number)| format!("  {number}. {step}\n"));
        format!("Left for you to do:\n{}", numbered.collect::<String>())
    }
}

fn encoding(change: &Change) -> &'static str {
    if change.reencoded { ", as UTF-8 with no byte-order mark, which its host needs" } else { "" }
}

fn from_home(path: &Path) -> String {
    let inside = std::env::home_dir()
        .and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    inside.as_deref().unwrap_or(path).display().to_string()
}
