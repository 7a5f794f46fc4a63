//! The `courier` binary.

mod cli;
mod demo;
mod doctor;

fn main() -> std::process::ExitCode {
    cli::main()
}
