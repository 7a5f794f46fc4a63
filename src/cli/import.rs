use std::path::PathBuf;
use std::process::ExitCode;

use courier_core::mailbox::{Imported, LegacyFiles};
use courier_core::protocol::Request;
use courier_core::{Error, Result};
use courier_hooks::install;
use serde_json::json;

use super::Context;

const DIFFERENCES: &[&str] = &[
    "`courier install --apply` replaces harness-courier's server and hooks. Do not leave both installed.",
    "One worker stays running and starts itself; `courier launch` replaces harness-courier-start.",
    "A wake held for a draft goes out by itself once the draft clears. There is no 600 s window.",
    "Priority no longer cancels a running ZCode turn, unless [policy] allow_interrupt is set.",
    "force_priority now lives in apps.toml, under [policy]; delivery-policy.json is not read again.",
    "A message is `delivered` only once its whole body was flushed to the host, and a fetch may hold fewer than ten.",
    "Where the host shows who is calling, a wrong caller_session_id is refused.",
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
        let files = LegacyFiles::locate(
            &std::path::absolute(&self.path)
                .map_err(|cause| Error::file("find", &self.path, cause))?,
        )?;
        let mut client = context.client()?;
        // The settings go first: they say where the imported wakes must go.
        let (config, kept_settings) =
            install::adopt_settings(&context.setup.config_path(), &files)?;
        let mut config = [config];
        install::apply(&mut config)?;
        let imported: Imported = client.request(&Request::Import(files.clone()))?;
        let config_path = config[0].changes_anything().then_some(&config[0].path);
        let report = json!({"source": files, "imported": imported, "config_written": config_path, "kept_settings": kept_settings, "differences": DIFFERENCES});
        context.show(&report, || {
            let mut text = format!("From {}, which is unchanged:\n{}", files.database.display(), summary(&imported));
            text.extend(config_path.map(|path| format!("  its settings, now in {}\n", path.display())));
            text.extend(imported.kept_aliases.iter().map(|alias| format!("Kept: the alias `{alias}` differs here, and stays as it is.\n")));
            text.extend(kept_settings.iter().map(|name| format!("Kept: {name} differs in your apps.toml, and stays as it is.\n")));
            if files.journals.is_none() {
                text += "No background-delivery folder lies beside it. If there is one elsewhere, a wake that was typed there is unknown here.\n";
            }
            text + "\nWhat now behaves differently:\n" + &DIFFERENCES.iter().map(|line| format!("  - {line}\n")).collect::<String>()
        })
    }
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
