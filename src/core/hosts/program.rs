//! The facts of a host's command line. A list of options is one text, with spaces between its words.

pub struct Program {
    pub resume: Resume,
    pub greeting: Greeting,
    pub grammar: Grammar,
    /// The words that have it answer one prompt and exit.
    pub one_prompt: &'static str,
    /// The words that let it work without asking, and an example. `None` if it does so by default.
    pub granting: Option<(&'static str, &'static str)>,
    /// The variables that tell it where its settings and its sessions are.
    pub state_variables: &'static [&'static str],
    /// What the first of those names.
    pub home_variable: HomeVariable,
    /// The variables by which it tells its children of itself.
    pub session_variables: &'static [&'static str],
}

/// How it is told to open a session again.
#[derive(Clone, Copy)]
pub enum Resume {
    Option(&'static str),
    /// `resume`, and the id after the options.
    Subcommand,
}

/// How a host that has no session until its first prompt gets that prompt.
#[derive(Clone, Copy, PartialEq)]
pub enum Greeting {
    NotNeeded,
    LastWord,
    Option(&'static str),
    /// It takes none when it resumes, and has no event for that, so its plugin is told the session.
    OptionUnlessResumed(&'static str),
    Typed,
}

pub struct Grammar {
    /// The options that give a first prompt or choose a session.
    pub first_start: &'static str,
    /// The options that take no value. One that is not known is taken to have a value, if a word follows it.
    pub switches: &'static str,
    /// The options that take every word up to the next option.
    pub lists: &'static str,
    /// Whether a word that belongs to no option is a prompt.
    pub takes_prompt: bool,
    /// Whether it understands `--option=value`.
    pub takes_equals: bool,
}

#[derive(Clone, Copy)]
pub enum HomeVariable {
    SettingsFolder,
    /// The folder that holds the settings folder.
    FolderAbove,
    /// Its settings folder does not tell where its sessions are.
    Unrelated,
}

/// How an agent is started for the Agent Client Protocol.
#[derive(Clone, Copy)]
pub struct Acp {
    pub arguments: &'static [&'static str],
    /// The mode in which it asks before it runs a command, if it starts in another.
    pub mode: Option<&'static str>,
}
