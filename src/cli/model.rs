use std::path::PathBuf;
use std::process::ExitCode;

use courier_core::protocol::Request;
use courier_core::search_model::{DEFAULT_NAME, Meaning, SearchModel};
use courier_core::{Result, absolute, platform};
use courier_worker::search_model::{self, ModelSource};
use serde_json::json;

use super::{Context, output, ticker};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Fetch a sentence model from the model hub, or copy one from a folder, and search with it
    Get {
        /// Its name on the hub. HF_ENDPOINT names a mirror
        #[arg(default_value = DEFAULT_NAME)]
        name: String,
        /// A folder with config.json, tokenizer.json and model.safetensors. Nothing is then downloaded
        #[arg(long, value_name = "DIR", conflicts_with = "name")]
        folder: Option<PathBuf>,
    },
    /// Show the model, and how many records it has read
    Status,
    /// Delete the model, and search by words alone
    Remove,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        match self.verb {
            Verb::Get { name, folder: None } => get(context, &ModelSource::Hub(name))?,
            Verb::Get { folder: Some(folder), .. } => {
                get(context, &ModelSource::Folder(platform::canonical(&absolute(&folder)?)))?
            }
            Verb::Remove => {
                SearchModel::remove(&context.setup.mailbox)?;
                tell_worker(context)?
            }
            Verb::Status => {}
        }
        show(context)
    }
}

fn get(context: &Context, source: &ModelSource) -> Result<()> {
    let mut announced = String::new();
    let mut show_progress = |file: &str, bytes: u64, size: Option<u64>| {
        let of_size =
            size.map(|size| format!(" of {}", size.div_ceil(1_000_000))).unwrap_or_default();
        let has_line =
            ticker::relabel(format!("Getting {file}: {}{of_size} MB", bytes.div_ceil(1_000_000)));
        if !has_line && std::mem::replace(&mut announced, file.to_owned()) != file {
            output::note(&format!("Getting {file}"));
        }
    };
    ticker::during("Getting the model", || {
        search_model::get(&context.setup, source, &mut show_progress)?;
        tell_worker(context)
    })
}

/// The worker looks at the model whenever it is asked for a meaning.
fn tell_worker(context: &Context) -> Result<()> {
    context.client().request::<Option<Meaning>>(&Request::Meaning { text: String::new() }).map(drop)
}

fn show(context: &Context) -> Result<ExitCode> {
    let Some(model) = SearchModel::of(&context.setup.mailbox) else {
        return context.show(&json!({"model": null}), || {
            "There is no model, so search goes by words. `courier model get` fetches one of 90 MB.".into()
        });
    };
    let coverage = context.read(|view| view.coverage(&model))?;
    let folder = SearchModel::folder(&context.setup.mailbox);
    let report = json!({
        "model": model.name,
        "folder": folder.to_string_lossy(),
        "records": coverage.records,
        "unread": coverage.unread,
    });
    context.show(&report, || {
        let rest = if coverage.unread > 0 {
            " The worker has it read the rest in the background."
        } else {
            ""
        };
        format!(
            "Search uses {}, which has read {} of {} records.{rest}",
            model.name,
            coverage.records.saturating_sub(coverage.unread),
            coverage.records
        )
    })
}
