use std::path::PathBuf;
use std::process::ExitCode;
use std::slice;

use courier_core::mailbox::{Imported, LegacyFiles};
use courier_core::protocol::Request;
use courier_core::{Error, Result, absolute};
use courier_hooks::install::{self, Adoption};
use serde_json::json;

use super::{Context, ticker};

const DIFFERENCES: &[&str] = &[
    "`courier setup` replaces harness-courier's server and hooks. Do not leave both installed.",
    "One worker stays running and starts itself; `courier launch` replaces harness-courier-start.",
    "A wake held for a draft goes out by itself once the draft clears. There is no 600 s window.",
    "Priority no longer cancels a running ZCode turn, unless [policy] allow_interrupt is set.",
    "force_priority now lives in apps.toml, under [policy]; delivery-policy.json is not read again.",
    "A message is `delivered` only once its whole body was flushed to the host, and a fetch may hold fewer than ten.",
    "Where the host shows who is calling, a wrong caller_session_id is refused.",
    "A result wakes its sender, and a receiver that stops with a task unfinished is reminded once, of an imported task too.",
    "`courier call` sends through the outbox, so it returns before the wake goes out.",
    "`courier retry --force` replaces dispatch_background.py --recover-unreceived.",
];

#[derive(clap::Args)]
pub struct Args {
    /// harness-courier's bridge.sqlite3, or its whole folder
    path: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let files = LegacyFiles::locate(&absolute(&self.path)?)?;
        // The settings go first: they say where the imported wakes must go.
        let mut settings = install::adopt_settings(&context.setup.config_path(), &files)?;
        install::apply(slice::from_mut(&mut settings.change))?;
        let written = settings.change.changes_anything().then_some(&settings.change.path);
        let import = || context.client().request(&Request::Import(files.clone()));
        let imported: Imported =
            ticker::during("Importing", import).map_err(|error| match written {
                Some(path) => Error::new(
                    error.code,
                    format!("{error}\nOnly its settings were written, to {}.", path.display()),
                ),
                None => error,
            })?;
        let notes = notes(&files, &imported, &settings);
        let report = json!({
            "source": files, "imported": imported, "config_written": written,
            "kept_settings": settings.kept, "notes": notes, "differences": DIFFERENCES,
        });
        context.show(&report, || {
            let mut text = format!("From {}, which is unchanged:\n", files.database.display());
            text += &summary(&imported);
            text.extend(written.map(|path| format!("  its settings, now in {}\n", path.display())));
            text.extend(notes.iter().map(|note| format!("{note}\n")));
            text += "\nWhat now behaves differently:\n";
            text.extend(DIFFERENCES.iter().map(|line| format!("  - {line}\n")));
            text
        })
    }
}

/// What did not come along.
fn notes(files: &LegacyFiles, imported: &Imported, settings: &Adoption) -> Vec<String> {
    let aliases = imported.kept_aliases.iter();
    let mut notes: Vec<_> = aliases
        .map(|alias| format!("Kept: the alias `{alias}` differs here, and stays as it is."))
        .collect();
    for name in &settings.kept {
        notes.push(format!("Kept: {name} differs in your apps.toml, and stays as it is."));
    }
    if settings.policy_left_out {
        notes.push(format!(
            "Left out: force_priority, because Courier's config file is harness-courier's own. Once you no longer run \
             that, add `force_priority = true` under [policy] in {}.",
            settings.change.path.display()
        ));
    }
    if files.journals.is_none() && imported.messages > 0 {
        notes.push(
            "No background-delivery folder lies beside it. If there is one elsewhere, a wake that was typed there is unknown here."
                .into(),
        );
    }
    notes
}

fn summary(imported: &Imported) -> String {
    let Imported { sessions, bindings, messages, advanced, jobs, journals, .. } = imported;
    let advanced = if *advanced > 0 {
        format!("  {advanced} earlier messages brought up to date\n")
    } else {
        String::new()
    };
    format!(
        "  {sessions} new sessions, {bindings} bindings, {messages} messages, {jobs} jobs, {journals} journals\n{advanced}"
    )
}
