//! The whole command line with its help: an overview that fits a screen, and each command's examples.

use clap::CommandFactory;

use super::commands::{self, Command, GROUPS, HIDDEN, MAIN_JOB};
use super::parse::Globals;

pub fn command_line() -> clap::Command {
    let hidden = HIDDEN.iter().map(|command| explained(command).hide(true));
    public_command_line().subcommands(hidden).override_help(overview())
}

pub fn public_command_line() -> clap::Command {
    Globals::command().subcommands(commands::public().map(explained))
}

fn overview() -> String {
    let main_job: String = MAIN_JOB
        .iter()
        .map(|Command { name, summary, .. }| format!("  {name:10}{summary}\n"))
        .collect();
    let groups: String = GROUPS
        .iter()
        .map(|group| {
            let names: Vec<_> = group.commands.iter().map(|command| command.name).collect();
            format!("{:17}{}\n", format!("{}:", group.title), names.join(" "))
        })
        .collect();
    format!(
        "Hands a task from one coding agent to one exact session of another.\n\n\
         Usage: courier [COMMAND] [--db FILE] [--apps FILE] [--json] | --version\n\n\
         Hand over a task:\n{main_job}\n{groups}\n\
         `courier COMMAND --help` has flags and examples. A TIME is like 90, 10m or 12h."
    )
}

fn explained(command: &Command) -> clap::Command {
    // The summary is set last: a flattened struct's own comment would take its place.
    let defined = (command.add_arguments)(clap::Command::new(command.name));
    defined.about(command.summary).after_help(examples(command, "")).mut_subcommands(|verb| {
        let start = format!("{} {}", command.name, verb.get_name());
        verb.after_help(examples(command, &start))
    })
}

fn examples(command: &Command, start: &str) -> String {
    let chosen = command.examples.iter().filter(|example| example.starts_with(start));
    chosen.fold("Examples:".to_owned(), |text, example| format!("{text}\n  courier {example}"))
}

#[test]
fn every_example_parses() {
    for example in commands::public().flat_map(|command| command.examples) {
        let words = shlex::split(&format!("courier {example}")).unwrap();
        if let Err(usage) = command_line().try_get_matches_from(words) {
            panic!("{example}: {usage}");
        }
    }
}

#[test]
fn every_command_has_an_example_and_every_argument_a_description() {
    let whole = public_command_line();
    let commands = whole.get_subcommands();
    for command in commands.flat_map(|command| command.get_subcommands().chain([command])) {
        let name = command.get_name();
        assert!(command.get_after_help().unwrap().to_string().contains("courier "), "{name}");
        for argument in command.get_arguments() {
            assert!(argument.get_help().is_some(), "{name} {}", argument.get_id());
        }
    }
}
