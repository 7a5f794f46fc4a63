//! `courier-model FOLDER` runs the search model in that folder, for the worker. It is a program of its own so
//! that nobody who does without the model has its code in memory.

mod bert;

use std::io::{self, BufRead};
use std::path::PathBuf;
use std::process::ExitCode;

use courier_core::protocol::Reply;
use courier_core::{Error, frame};

use self::bert::Bert;

/// Answers each text on stdin, a JSON string to a line, with its meaning. It ends with its input.
fn main() -> ExitCode {
    let Some(folder) = std::env::args_os().nth(1).map(PathBuf::from).filter(|it| it.is_dir())
    else {
        eprintln!("Courier runs this program for itself. See `courier model --help`.");
        return ExitCode::from(2);
    };
    let model = Bert::load(&folder);
    for line in io::stdin().lock().lines().map_while(io::Result::ok) {
        let meaning = (model.as_ref().map_err(Error::clone))
            .and_then(|model| model.read(&serde_json::from_str::<String>(&line)?));
        if frame::write(&mut io::stdout(), &meaning.map_or_else(Reply::Error, Reply::Ok)).is_err() {
            break;
        }
    }
    ExitCode::SUCCESS
}
