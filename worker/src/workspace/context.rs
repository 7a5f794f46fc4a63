//! A workspace's instructions: our guidelines, the user's rules, the project's, and an index of skills.
//!
//! Instructions are in every request to the model, so each part has a bound.

use std::path::Path;

use courier_core::workspace::Grant;
use courier_core::{Result, text};
use serde::Serialize;

use super::Skills;
use super::project::Project;
use super::rules::{self, Rules};
use crate::programs::OwnFiles;

/// For each file at the top, and for all nested ones together.
const RULES_CHARS: usize = 32_000;
const MOST_FILES_NAMED: usize = 100;
const MOST_PROBLEMS_SHOWN: usize = 20;

#[derive(Serialize)]
pub struct Context {
    pub text: String,
    /// What was left out, and why. The text ends with the first of them.
    pub problems: Vec<String>,
}

impl Context {
    /// A layer that cannot be read is reported and left out, so that the client still connects.
    pub fn read(grant: &Grant, own: &OwnFiles) -> Self {
        let Grant { project, mode } = grant;
        let text = include_str!("base_guidelines.md").to_owned();
        let mut context = Self { text, problems: Vec::new() };
        context.add("Project", &format!("{}\nMode: {mode}. {}", project.display(), mode.meaning()));
        context.add_rules("The user's rules", rules::of_user(own.user_folder()));
        if let Err(cause) = context.add_project(project, own) {
            context.problems.push(cause.message);
        }
        let shown = context.problems.iter().take(MOST_PROBLEMS_SHOWN);
        let mut problems: String = shown.map(|it| format!("- {}\n", text::one_line(it))).collect();
        if context.problems.len() > MOST_PROBLEMS_SHOWN {
            problems += "- More, which `courier context --json` lists.";
        }
        context.add("Problems to tell the user of", &problems);
        context
    }

    fn add_project(&mut self, root: &Path, own: &OwnFiles) -> Result<()> {
        let project = Project::open(root, Some(own))?;
        for rules in rules::of_project(&project) {
            self.add_rules("The project's rules", rules);
        }
        self.add_nested_rules(&project, root);
        let skills = Skills::find(root, own)?;
        self.add(
            "Skills (when one fits the task, read it first with `get_skill`)",
            &skills.index(),
        );
        self.problems.extend(skills.problems);
        Ok(())
    }

    fn add(&mut self, heading: &str, body: &str) {
        if !body.trim().is_empty() {
            self.text += &format!("\n# {heading}\n\n{}\n", body.replace("\r\n", "\n").trim());
        }
    }

    fn add_rules(&mut self, heading: &str, rules: Result<Rules>) {
        let Ok(Rules { file, text }) = rules.map_err(|cause| self.problems.push(cause.message))
        else {
            return;
        };
        let kept = text::cut(&text, RULES_CHARS);
        if kept.len() < text.len() {
            self.problems.push(format!(
                "only the first {RULES_CHARS} characters of {file} are shown. Shorten it."
            ));
        }
        self.add(&format!("{heading} ({})", text::one_line(&file)), kept);
    }

    /// Those that do not fit are named, for the client to read.
    fn add_nested_rules(&mut self, project: &Project, root: &Path) {
        let mut room = RULES_CHARS;
        let mut left_out = Vec::new();
        for file in rules::nested_files(root) {
            let Some(read) = rules::read(project, &file).transpose() else { continue };
            let length = read.as_ref().map_or(0, |it| it.file.len() + it.text.chars().count());
            if let Some(left) = room.checked_sub(length) {
                room = left;
                self.add_rules("Rules for one folder, which win there", read);
            } else {
                left_out.push(format!("- {}\n", text::one_line(&rules::name_of(&file))));
            }
        }
        if left_out.len() > MOST_FILES_NAMED {
            left_out.splice(MOST_FILES_NAMED.., ["- Any other AGENTS.md.".to_owned()]);
        }
        self.add("More rules (read each before you work in its folder)", &left_out.concat());
    }
}
