//! The optional model that lets a search go by meaning: where it is kept, and what it makes of a text.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, MailboxPaths, Result, platform};

pub const DEFAULT_NAME: &str = "sentence-transformers/all-MiniLM-L6-v2";
pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
const ABOUT: &str = "courier.json";

/// The model that a mailbox uses. Its files lie in a folder beside the mailbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchModel {
    /// Its name on the hub, or the folder that it was copied from.
    pub name: String,
    /// Tells one model's vectors from another's.
    pub digest: String,
}

impl SearchModel {
    pub fn folder(mailbox: &MailboxPaths) -> PathBuf {
        mailbox.beside(".model")
    }

    pub fn of(mailbox: &MailboxPaths) -> Option<Self> {
        serde_json::from_slice(&fs::read(Self::folder(mailbox).join(ABOUT)).ok()?).ok()
    }

    /// An empty folder in which to gather a model's files. What an interrupted try has left there goes.
    pub fn new_draft(mailbox: &MailboxPaths) -> Result<PathBuf> {
        let draft = mailbox.beside(".model-draft");
        let _ = fs::remove_dir_all(&draft);
        platform::create_private_folder(&draft)
            .map_err(|cause| Error::file("create", &draft, cause))?;
        Ok(draft)
    }

    /// Makes the files in `draft` the mailbox's model.
    pub fn install(&self, draft: &Path, mailbox: &MailboxPaths) -> Result<()> {
        let folder = Self::folder(mailbox);
        fs::write(draft.join(ABOUT), serde_json::to_vec(self)?)
            .map_err(|cause| Error::file("write in", draft, cause))?;
        Self::remove(mailbox)?;
        fs::rename(draft, &folder).map_err(|cause| Error::file("write", &folder, cause))
    }

    pub fn remove(mailbox: &MailboxPaths) -> Result<()> {
        let folder = Self::folder(mailbox);
        match fs::remove_dir_all(&folder) {
            Err(cause) if folder.exists() => Err(Error::file("remove", &folder, cause)),
            _ => Ok(()),
        }
    }
}

/// The error for one of a model's files that does not work.
pub fn unusable(file: &str, cause: impl ToString) -> Error {
    // candle adds a backtrace to its errors where RUST_BACKTRACE is set.
    let cause = cause.to_string();
    Error::invalid(format!(
        "the model's {file} cannot be used: {}. Get the model again with `courier model get`.",
        cause.lines().next().unwrap_or_default()
    ))
}

/// A text's meaning: a direction, with one signed byte for each dimension.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Meaning(Vec<u8>);

impl Meaning {
    /// The length of each vector. No dimension of a sentence model takes over half of it, so each fits its byte.
    const LENGTH: f32 = 254.0;

    pub fn from_vector(vector: &[f32]) -> Self {
        let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
        let to_byte = |value: &f32| ((value / length * Self::LENGTH).round() as i8).cast_unsigned();
        Self(vector.iter().map(to_byte).collect())
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The cosine of the angle to a stored vector: 1 for the same meaning, and near 0 for an unrelated one.
    pub(crate) fn likeness_to(&self, stored: &[u8]) -> f64 {
        let product = |(one, other): (&u8, &u8)| {
            i32::from(one.cast_signed()) * i32::from(other.cast_signed())
        };
        f64::from(self.0.iter().zip(stored).map(product).sum::<i32>())
            / f64::from(Self::LENGTH * Self::LENGTH)
    }
}
