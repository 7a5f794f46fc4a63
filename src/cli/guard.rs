#[derive(clap::Args)]
pub struct Args {
    job: String,
}

impl Args {
    /// It exits by itself, since a code on Windows does not fit an `ExitCode`.
    pub fn run(self) -> ! {
        std::process::exit(courier_worker::guard(&self.job))
    }
}
