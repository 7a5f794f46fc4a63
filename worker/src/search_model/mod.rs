//! The search model itself. It is fetched by a command and runs in a process of its own, never in the worker.

mod bert;
mod fetching;

use std::io::{self, BufRead};
use std::path::Path;

use courier_core::protocol::Reply;
use courier_core::{Error, Result, frame};

use self::bert::Bert;
pub use self::fetching::{ModelSource, get};

/// Answers each text on stdin, a JSON string to a line, with its meaning. It ends with its input.
pub fn serve(folder: &Path) -> Result<()> {
    let model = Bert::load(folder);
    for line in io::stdin().lock().lines().map_while(io::Result::ok) {
        let text: String = serde_json::from_str(&line)?;
        let meaning = model.as_ref().map_err(Error::clone).and_then(|model| model.read(&text));
        if frame::write(&mut io::stdout(), &meaning.map_or_else(Reply::Error, Reply::Ok)).is_err() {
            break;
        }
    }
    Ok(())
}
