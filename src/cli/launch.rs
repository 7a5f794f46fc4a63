use std::fs::File;
use std::io::Write;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use courier_core::config::{App, Config};
use courier_core::{Error, Harness, Result, Setup, Timestamp, limits, platform};
use courier_launcher::apps::{self, AppState};
use courier_launcher::supervisor::{self, Supervisor};
use serde_json::json;

use super::{Context, input, output, ticker};

#[derive(clap::Args)]
pub struct Args {
    /// Which desktop apps to start
    #[arg(long, value_enum, default_value = "all")]
    app: Apps,
    /// Only report whether each app is ready
    #[arg(long)]
    check: bool,
    /// For a login item: wait first, and write to startup.log beside the mailbox
    #[arg(long)]
    autostart: bool,
    /// How long --autostart waits
    #[arg(long, value_name = "TIME", default_value = "15", value_parser = input::seconds)]
    delay: f64,
    /// Supervise the worker from this process, as a service manager expects
    #[arg(long, conflicts_with = "check")]
    foreground: bool,
    /// How the detached supervisor is started
    #[arg(long, hide = true)]
    supervise: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Apps {
    All,
    Kimi,
    Zcode,
    None,
}

impl Apps {
    fn includes(self, app: &App) -> bool {
        matches!(
            (self, app.harness),
            (Self::All, _) | (Self::Kimi, Harness::Kimi) | (Self::Zcode, Harness::Zcode)
        )
    }
}

/// Where the report goes. Scripts written for harness-courier's launcher read its `READY:` and `ERROR:` lines.
enum Report {
    Terminal,
    Json,
    Log(File),
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        if self.supervise {
            return Supervisor::claim(&context.setup)
                .map(Supervisor::run)
                .map(|()| ExitCode::SUCCESS);
        }
        let mut report = match (self.autostart, context.json) {
            (true, _) => Report::log(&context.setup)?,
            (_, true) => Report::Json,
            _ => Report::Terminal,
        };
        if self.autostart && !self.check {
            thread::sleep(Duration::from_secs_f64(self.delay));
        }
        Ok(self
            .launch(&context.setup, &mut report)
            .map_or_else(|error| report.fail(&error), |()| ExitCode::SUCCESS))
    }

    fn launch(&self, setup: &Setup, report: &mut Report) -> Result<()> {
        let config = setup.required_config()?;
        let checked = self.check_apps(&config, report)?;
        if self.check {
            return report.data(
                &json!({"apps": checked.iter().map(|(_, state)| state).collect::<Vec<_>>()}),
            );
        }
        supervisor::clear_the_way(setup);
        let supervising = match self.foreground {
            true => Some(
                Supervisor::claim(setup).map(|supervisor| thread::spawn(|| supervisor.run()))?,
            ),
            false => supervisor::start_detached(setup).map(|()| None)?,
        };
        let worker = ticker::during("Starting the worker", || {
            let worker = supervisor::await_worker(setup)?;
            ticker::relabel("Waiting for the apps".into());
            apps::start(&checked).map(|()| worker)
        })?;
        let names: String = checked
            .iter()
            .map(|(app, _)| format!("; {} takes wakes in the background", app.name))
            .collect();
        report.line(&format!("READY: the worker (pid {}) is supervised{names}.", worker.pid))?;
        let ready = checked.iter().map(|(app, _)| AppState {
            app: app.harness,
            running: true,
            background_ready: true,
        });
        report.data(&json!({"apps": ready.collect::<Vec<_>>(), "worker_pid": worker.pid}))?;
        supervising.map_or(Ok(()), |thread| {
            thread.join().map_err(|_| Error::other("the supervisor hit a bug"))
        })
    }

    /// One app's fault does not hide the state of the other.
    fn check_apps<'a>(
        &self,
        config: &'a Config,
        report: &mut Report,
    ) -> Result<Vec<(&'a App, AppState)>> {
        let (mut checked, mut faults) = (Vec::new(), Vec::new());
        for app in config.apps.all().into_iter().filter(|app| self.app.includes(app)) {
            match apps::check(app) {
                Ok(state) => {
                    report.line(&describe(&state))?;
                    checked.push((app, state));
                }
                Err(fault) => faults.push(fault.message),
            }
        }
        if faults.is_empty() { Ok(checked) } else { Err(Error::refused(faults.join("\nERROR: "))) }
    }
}

/// The flags are spelt as harness-courier printed them.
fn describe(AppState { app, running, background_ready }: &AppState) -> String {
    let spell = |flag: &bool| if *flag { "True" } else { "False" };
    format!(
        "{app}: executable OK; running={}; background_ready={}",
        spell(running),
        spell(background_ready)
    )
}

impl Report {
    fn log(setup: &Setup) -> Result<Self> {
        let path = setup.mailbox.folder().join("startup.log");
        let is_full = path.metadata().is_ok_and(|log| log.len() > limits::LOG_BYTES);
        let opened = platform::create_private_folder(setup.mailbox.folder()).and_then(|()| {
            platform::private_file()
                .create(true)
                .write(true)
                .append(!is_full)
                .truncate(is_full)
                .open(&path)
        });
        let mut report = Self::Log(opened.map_err(|cause| Error::file("open", &path, cause))?);
        report.line(&format!("--- {}", Timestamp::now())).map(|()| report)
    }

    fn line(&mut self, text: &str) -> Result<()> {
        match self {
            Self::Terminal => output::print(&output::shown(text)),
            Self::Json => Ok(()),
            Self::Log(file) => writeln!(file, "{}", output::shown(text))
                .map_err(|cause| Error::other(format!("cannot write startup.log: {cause}"))),
        }
    }

    fn data(&self, value: &serde_json::Value) -> Result<()> {
        if matches!(self, Self::Json) {
            output::print_json(&serde_json::to_string_pretty(value)?)
        } else {
            Ok(())
        }
    }

    fn fail(&mut self, error: &Error) -> ExitCode {
        let line = format!("ERROR: {error}");
        if !matches!(self, Self::Log(_)) || self.line(&line).is_err() {
            output::note(&line);
        }
        output::refuse_for_script(error);
        ExitCode::FAILURE
    }
}
