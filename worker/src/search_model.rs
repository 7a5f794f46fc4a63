//! Getting a search model's files, from the model hub or from a folder.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use courier_core::search_model::{CONFIG, SearchModel, TOKENIZER, WEIGHTS, unusable};
use courier_core::{Error, Result, Setup, digest, variable};
use serde_json::Value;

use crate::runtime::{embedder, web};

const HUB: &str = "https://huggingface.co";
/// Four times the multilingual MiniLM.
const MOST_FILE_BYTES: u64 = 2_000_000_000;

pub enum ModelSource {
    /// A name such as `sentence-transformers/all-MiniLM-L6-v2`.
    Hub(String),
    Folder(PathBuf),
}

/// Is told a file's name, how many of its bytes have come, and how many it has.
type Progress<'a> = &'a mut dyn FnMut(&str, u64, Option<u64>);

/// The mailbox's present model stays until the new one has proved to work.
pub fn get(setup: &Setup, source: &ModelSource, progress: Progress) -> Result<SearchModel> {
    let mailbox = &setup.mailbox;
    let program = embedder::program_beside(&setup.program)?;
    let draft = SearchModel::new_draft(mailbox)?;
    let model = gather(&program, source, &draft, progress)
        .and_then(|model| model.install(&draft, mailbox).map(|()| model));
    model.inspect_err(|_| drop(fs::remove_dir_all(&draft)))
}

fn gather(
    program: &Path,
    source: &ModelSource,
    draft: &Path,
    progress: Progress,
) -> Result<SearchModel> {
    let name = source.name();
    let of_model = |cause: Error| Error::new(cause.code, format!("{name}: {cause}"));
    source.copy(CONFIG, draft, progress).map_err(of_model)?;
    // A model of another family is refused before its weights are fetched.
    check_family(draft).map_err(of_model)?;
    source.copy(TOKENIZER, draft, progress).map_err(of_model)?;
    source.copy(WEIGHTS, draft, progress).map_err(of_model)?;
    embedder::try_out(program, draft).map_err(of_model)?;
    let weights =
        fs::read(draft.join(WEIGHTS)).map_err(|cause| Error::file("read", draft, cause))?;
    Ok(SearchModel { name, digest: digest(weights) })
}

fn check_family(folder: &Path) -> Result<()> {
    let config = fs::read(folder.join(CONFIG)).map_err(|cause| unusable(CONFIG, cause))?;
    let config: Value = serde_json::from_slice(&config).map_err(|cause| unusable(CONFIG, cause))?;
    if config["model_type"] == "bert" {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "its model_type is {}, and Courier runs sentence models of the type \"bert\". One for many languages is \
         sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2.",
        config["model_type"]
    )))
}

impl ModelSource {
    fn name(&self) -> String {
        match self {
            Self::Hub(name) => name.clone(),
            Self::Folder(folder) => folder.display().to_string(),
        }
    }

    fn copy(&self, file: &str, draft: &Path, progress: Progress) -> Result<()> {
        let (content, size) = match self {
            Self::Hub(name) => download(name, file)?,
            Self::Folder(folder) => open(&folder.join(file))?,
        };
        if size.is_some_and(|size| size > MOST_FILE_BYTES) {
            return Err(Error::invalid(format!(
                "{file} is over the limit of 2 GB. Choose a smaller model."
            )));
        }
        File::create(draft.join(file))
            .and_then(|copy| {
                pour(content.take(MOST_FILE_BYTES), copy, |bytes| progress(file, bytes, size))
            })
            .map_err(|cause| {
                Error::other(format!(
                    "cannot copy {file}: {cause}. Nothing was changed; try again."
                ))
            })
    }
}

fn pour(mut from: impl Read, mut to: File, mut progress: impl FnMut(u64)) -> io::Result<()> {
    const STEP_BYTES: u64 = 1 << 20;
    let mut poured = 0;
    while let count @ 1.. = io::copy(&mut from.by_ref().take(STEP_BYTES), &mut to)? {
        poured += count;
        progress(poured);
    }
    to.flush().and_then(|()| to.sync_all())
}

fn open(path: &Path) -> Result<(Box<dyn Read>, Option<u64>)> {
    let file = File::open(path).map_err(|cause| {
        Error::invalid(format!(
            "cannot read {}: {cause}. A model's folder has {CONFIG}, {TOKENIZER} and {WEIGHTS}.",
            path.display()
        ))
    })?;
    let size = file.metadata().ok().map(|facts| facts.len());
    Ok((Box::new(file), size))
}

fn download(name: &str, file: &str) -> Result<(Box<dyn Read>, Option<u64>)> {
    let hub = variable("HF_ENDPOINT").unwrap_or_else(|| HUB.to_owned());
    let url = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'));
    let response = web::downloader().get(url).call().map_err(|cause| match cause {
        ureq::Error::StatusCode(status @ (401 | 403 | 404)) => Error::not_found(format!(
            "the hub has no public {file} under that name (HTTP {status}). A name has the form OWNER/MODEL; \
             for a folder, give --folder."
        )),
        cause => Error::other(format!(
            "cannot fetch {file}: {cause}. Check the network, or download the model yourself and give --folder."
        )),
    })?;
    let size = response.body().content_length();
    Ok((Box::new(response.into_body().into_reader()), size))
}
