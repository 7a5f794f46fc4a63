use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use courier_core::{Error, Result, platform};
use courier_hooks::skills::{self, CLIS, Target};
use courier_hooks::{bundle, install};
use courier_worker::Skills;
use serde_json::json;

use super::context::{Project, own_files};
use super::{Context, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show which CLIs are here, which have Courier's skills, and a workspace's own skills
    List {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        project: Project,
    },
    /// Give Courier's skills to the CLIs that you name
    Install {
        #[command(flatten)]
        change: ChangeArgs,
        /// Also the definitions of a planner, an implementer and a reviewer, where a CLI loads such files
        #[arg(long, conflicts_with = "path")]
        agents: bool,
    },
    /// Remove Courier's skills and agent definitions [default: from every CLI]
    Uninstall(ChangeArgs),
}

#[derive(clap::Args)]
struct Selection {
    /// This CLI (may be repeated)
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(CLIS.iter().map(|cli| cli.name)))]
    cli: Vec<String>,
    /// This folder of skills, instead of a CLI's own
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
}

#[derive(clap::Args)]
struct ChangeArgs {
    #[command(flatten)]
    selection: Selection,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        match self.action {
            Action::List { selection, project } => list(context, &selection.targets()?, &project),
            Action::Install { change: ChangeArgs { selection, .. }, .. }
                if selection.cli.is_empty() && selection.path.is_none() =>
            {
                let found: Vec<_> =
                    CLIS.iter().filter(|cli| cli.is_present()).map(|cli| cli.name).collect();
                let found = if found.is_empty() { "none".to_owned() } else { found.join(", ") };
                Err(Error::invalid(format!(
                    "skills are installed only where you ask. Name each CLI with --cli (found here: {found}), or a folder with --path."
                )))
            }
            Action::Install { change, agents } => {
                change.carry_out(context, skills::Wish::Install, agents)
            }
            Action::Uninstall(order) => order.carry_out(context, skills::Wish::Uninstall, true),
        }
    }
}

impl Selection {
    fn targets(&self) -> Result<Vec<Target>> {
        match &self.path {
            Some(_) if self.cli.len() > 1 => {
                Err(Error::invalid("--path is one folder. Give it one --cli, or none."))
            }
            Some(path) => Ok(vec![Target::at(path)?]),
            None => {
                let is_chosen = |name: &str| {
                    self.cli.is_empty() || self.cli.iter().any(|chosen| chosen == name)
                };
                CLIS.iter().filter(|cli| is_chosen(cli.name)).map(skills::Cli::target).collect()
            }
        }
    }
}

impl ChangeArgs {
    fn carry_out(
        &self,
        context: &Context,
        wish: skills::Wish,
        with_agents: bool,
    ) -> Result<ExitCode> {
        let (mut steps, mut changes) = (Vec::new(), Vec::new());
        let mut seen = HashSet::new();
        for target in self.selection.targets()? {
            if wish == skills::Wish::Install && with_agents && !target.takes_agents() {
                output::note(&format!("Courier has no agent definitions for {}.", target.name));
            }
            // Several CLIs' folders may be links to one.
            let planned = target.plan(wish, with_agents)?.into_iter();
            for (step, change) in
                planned.filter(|(step, _)| seen.insert(platform::canonical(&step.path)))
            {
                steps.push(step);
                changes.extend(change);
            }
        }
        if !self.dry_run {
            install::apply(&mut changes)?;
        }
        context.show(&json!({"applied": !self.dry_run, "files": steps}), || {
            let lines: String = steps
                .iter()
                .map(|step| format!("{:10} {}\n", step.action.word(), step.path.display()))
                .collect();
            let kept = steps.iter().any(|step| step.action == skills::Action::Keep);
            let notes = [
                (steps.is_empty(), "None of Courier's skills is installed there.\n"),
                (kept, "A file that you changed is kept as it is. Delete it to have Courier's again.\n"),
                (self.dry_run, "This was a dry run; nothing was written.\n"),
            ];
            lines
                + &notes
                    .iter()
                    .filter(|(applies, _)| *applies)
                    .map(|(_, note)| *note)
                    .collect::<String>()
        })
    }
}

fn list(context: &Context, targets: &[Target], project: &Project) -> Result<ExitCode> {
    let root = project.grant(context)?.project;
    let own = Skills::find(&root, &own_files(context))?;
    own.problems.iter().for_each(|problem| output::note(problem));
    let bundled: Vec<_> = bundle::SKILLS.iter().map(|(name, _)| *name).collect();
    context.show(&json!({"bundled": bundled, "clis": targets, "workspace": own}), || {
        let clis = targets.iter().map(|target| {
            let found = if target.detected { "yes" } else { "no" };
            [
                target.name.to_owned(),
                found.to_owned(),
                target.summary(),
                target.folder.display().to_string(),
            ]
        });
        let skills = own.found.iter().map(|skill| {
            [
                skill.name.clone(),
                output::brief(&skill.description),
                skill.folder.display().to_string(),
            ]
        });
        let skills = match own.found.as_slice() {
            [] => "none\n".to_owned(),
            _ => output::table(["SKILL", "DESCRIPTION", "FOLDER"], skills),
        };
        let clis = output::table(["CLI", "FOUND", "COURIER'S SKILLS", "FOLDER"], clis);
        format!(
            "Courier's skills: {}\n{clis}\nSkills of a workspace in {}:\n{skills}",
            bundled.join(", "),
            root.display()
        )
    })
}
