//! The stand-in agents and their scripts.

use std::time::Duration;

use courier_core::{Harness, Result, SessionKey};

pub struct Part {
    pub alias: &'static str,
    pub harness: Harness,
    pub title: &'static str,
    pub tasks: &'static [Task],
}

pub struct Task {
    pub body: &'static str,
    /// `Err` for a task that the stand-in reports as failed.
    pub result: Result<&'static str, &'static str>,
}

/// How a stand-in behaves, beyond doing its tasks.
#[derive(Clone, Copy, Default)]
pub struct Manner {
    /// Its user is typing for this long after the first wake comes, however late that is.
    pub draft: Duration,
    pub work: Duration,
    /// It hangs up on its first wake, which leaves that wake uncertain.
    pub drops_a_wake: bool,
    pub snag: Option<Snag>,
}

/// What stops a stand-in in its first task, until the operator acts.
#[derive(Clone, Copy)]
pub enum Snag {
    /// It needs permission to run this command.
    Permission(&'static str),
    UsageLimit,
    /// It puts this question to the operator.
    Question(&'static str),
}

const fn done(body: &'static str, result: &'static str) -> Task {
    Task { body, result: Ok(result) }
}

pub const LEAD: Part =
    Part { alias: "lead", harness: Harness::Codex, title: "Ship resumable uploads", tasks: &[] };
pub const REVIEWER: Part = Part {
    alias: "reviewer",
    harness: Harness::Kimi,
    title: "Code review",
    tasks: &[
        done(
            "Review the retry logic in src/upload.rs.",
            "One bug: the delay is never reset after a success.",
        ),
        done("Check the chunk index for off-by-one errors.", "The last chunk is counted twice."),
        done("Review the new error messages.", "Clear. Two of them should name the file."),
    ],
};
pub const CODER: Part = Part {
    alias: "coder",
    harness: Harness::Codex,
    title: "Upload client",
    tasks: &[
        done("Reset the retry delay after a success.", "Done, with a test, in src/upload.rs."),
        done("Stream chunks instead of buffering the file.", "Peak memory fell from 2 GB to 9 MB."),
        done("Add a progress bar to the upload command.", "Added. It hides itself in a pipe. 🎉"),
    ],
};
pub const WRITER: Part = Part {
    alias: "writer",
    harness: Harness::Kimi,
    title: "Docs 文档",
    tasks: &[done("Translate the quick start into Chinese (快速开始).", "Done: docs/快速开始.md")],
};
pub const TESTER: Part = Part {
    alias: "tester",
    harness: Harness::Codex,
    title: "Test runs",
    tasks: &[
        Task {
            body: "Run the migration tests against PostgreSQL.",
            result: Err("No database is listening on port 5432."),
        },
        done("Run the upload tests on a slow link.", "All 48 pass."),
        done("Fuzz the chunk parser for a minute.", "No crash in 1.2 million inputs."),
    ],
};
pub const DEPLOYER: Part = Part {
    alias: "deployer",
    harness: Harness::Kimi,
    title: "Staging",
    tasks: &[done("Deploy the upload service to staging.", "Deployed. The health check passes.")],
};
pub const MIGRATOR: Part = Part {
    alias: "migrator",
    harness: Harness::Claude,
    title: "Database",
    tasks: &[done("Add the chunks table.", "Added, in migrations/0007_chunks.sql.")],
};
pub const PROFILER: Part = Part {
    alias: "profiler",
    harness: Harness::Claude,
    title: "Benchmarks",
    tasks: &[done("Profile an upload of 10 GB.", "Hashing takes 61% of the time.")],
};
pub const DESIGNER: Part = Part {
    alias: "designer",
    harness: Harness::Codex,
    title: "Upload API",
    tasks: &[done("Design the call that resumes an upload.", "Written up in docs/resume.md.")],
};
/// The pool that works through plan.toml.
pub const POOL: &str = "builders";
pub const BUILDERS: [Part; 2] = [
    Part {
        alias: "builder-1",
        harness: Harness::Claude,
        title: "A plan's tasks",
        tasks: &[
            done("Store each upload's offset.", "Stored with each chunk's commit."),
            done("Check each chunk's checksum.", "A bad chunk is now asked for again."),
            done("Let the server go on from an offset.", "It answers HEAD with the offset."),
            done("Let the client ask for the offset.", "It asks after each broken connection."),
            done("Cut an upload in half, and resume it.", "The two halves give the same SHA-256."),
        ],
    },
    Part { alias: "builder-2", harness: Harness::Codex, title: "A plan's tasks", tasks: &[] },
];
/// Opens with no alias, for the operator to bind.
pub const SPARE: Part =
    Part { alias: "spare", harness: Harness::Codex, title: "A fresh session", tasks: &[] };

impl Part {
    pub fn session(&self) -> Result<SessionKey> {
        Ok(SessionKey::new(self.harness, format!("stand-in-{}", self.alias).parse()?))
    }
}

/// Any stand-in can do any task, since the operator may move an alias.
pub fn scripted_result(body: &str) -> Result<&'static str, &'static str> {
    let mut tasks = [REVIEWER, CODER, WRITER, TESTER, DEPLOYER, MIGRATOR, PROFILER, DESIGNER]
        .into_iter()
        .chain(BUILDERS)
        .flat_map(|part| part.tasks);
    let unscripted = Ok("This stand-in has no script for that task, and did nothing.");
    tasks.find(|task| task.body == body).map_or(unscripted, |task| task.result)
}
