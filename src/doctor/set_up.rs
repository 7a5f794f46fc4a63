use courier_core::client::Client;
use courier_core::config::{App, Notify};
use courier_core::hosts::WayIn;
use courier_core::launch::Start;
use courier_core::mailbox::{Reader, Scope};
use courier_core::model::{Contract, MessageState};
use courier_core::platform;
use courier_core::protocol::{Request, Role, WorkerInfo};
use courier_core::workspace::WorkspaceStatus;
use courier_core::{Error, Harness, Result, Setup, client, disk};
use courier_hooks::install::{self, Change, Registration, is_installed_in};
use courier_hooks::{HOSTS, Host};
use courier_launcher::apps::{self, AppState};

use super::{Check, Verdict, hub};

const WORKER_PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

pub fn check_set_up(setup: &Setup, report: &mut impl FnMut(Check)) {
    let mut run = |name: &str, check: Result<Check>| {
        report(check.unwrap_or_else(|error| Check::failed(name, &error)))
    };
    run("config", config(setup));
    run("worker", worker(setup));
    run("mailbox", mailbox(setup));
    if let Some(check) = http(setup) {
        run("http", Ok(check));
    }
    for check in hub::checks(setup) {
        run("hub", Ok(check));
    }
    if let Some(check) = notify(setup) {
        run("notify", Ok(check));
    }
    for &host in HOSTS.iter().filter(|host| host.is_present()) {
        let name = format!("{} registration", host.harness());
        let registration = registration(setup, host, &name);
        let has_plugin = host.home().is_some_and(|home| host.has_our_plugin(&home));
        let is_installed =
            registration.is_ok() && (has_plugin || is_installed_in(host).unwrap_or(false));
        run(&name, registration);
        if is_installed && is_woken_by_typing(setup, host.harness()) {
            let name = format!("{} wakes", host.harness());
            run(&name, Ok(terminal_wakes(setup, host.harness(), &name)));
        }
        if is_installed
            && !platform::HAS_UNIX_SOCKETS
            && host.harness().facts().way_in == WayIn::ClaudeSocket
        {
            let name = format!("{} wakes", host.harness());
            run(&name, Ok(pipe_wakes(setup, &name)));
        }
        for finding in
            host.home().filter(|_| is_installed).map(|home| host.examine(&home)).unwrap_or_default()
        {
            let name = format!("{} {}", host.harness(), finding.name);
            run(
                &name,
                Ok(match finding.remedy {
                    Some(remedy) => Check::bad(Verdict::Fail, &name, finding.detail, remedy),
                    None => Check::ok(&name, finding.detail),
                }),
            );
        }
    }
    let desktop = setup.config().unwrap_or_default().apps;
    for app in desktop.all().into_iter().filter(|app| app.is_wanted()) {
        let name = format!("{} app", app.harness);
        run(&name, desktop_app(app, &name));
    }
    if !HOSTS.iter().any(|host| host.is_present()) {
        run(
            "agents",
            Ok(Check::bad(
                Verdict::Warn,
                "agents",
                "found no agent's settings folder",
                "Start your agent once, then run `courier setup`.",
            )),
        );
    }
}

fn config(setup: &Setup) -> Result<Check> {
    let path = setup.config_path();
    setup.required_config()?;
    Ok(Check::ok(
        "config",
        format!(
            "{}{}",
            path.display(),
            if path.exists() { "" } else { " is absent, so the defaults apply" }
        ),
    ))
}

/// `None` if HTTP is off, or if the worker does not answer, which has a check of its own.
fn http(setup: &Setup) -> Option<Check> {
    let mut client = Client::new(setup, Start::Never);
    let ask = move || client.request::<WorkspaceStatus>(&Request::Workspaces { seen: None }).ok();
    let status = client::ping(setup).and_then(|_| client::within(WORKER_PATIENCE, ask))??;
    match status.http_problem.filter(|_| setup.config().is_ok()) {
        Some(problem) => Some(Check::failed("http", &Error::other(problem))),
        None => status.url.map(|url| Check::ok("http", format!("served at {url}"))),
    }
}

/// `None` if no command is set. It is not run here, since that would call the person.
fn notify(setup: &Setup) -> Option<Check> {
    let settings = setup.config().ok()?.notify;
    let program = settings.command.first()?;
    let bad = |detail, remedy| Some(Check::bad(Verdict::Fail, "notify", detail, remedy));
    let path = settings.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
    if which::which_in(program, path, setup.mailbox.folder()).is_err() {
        return bad(
            format!("cannot find the program `{program}`"),
            "Give its whole path in [notify] command.",
        );
    }
    match std::fs::read_to_string(Notify::failure_file(&setup.mailbox)) {
        Ok(failure) => bad(
            format!("its last run failed {failure}"),
            "Mend [notify] command, or give it the variables that it needs in `env`. Its next good run clears this.",
        ),
        Err(_) => Some(Check::ok(
            "notify",
            format!("`{program}` is run for each new item, and no run has failed"),
        )),
    }
}

/// Whoever has Kimi Code's desktop app is taken to use that, and not its terminal.
fn is_woken_by_typing(setup: &Setup, harness: Harness) -> bool {
    let has_app =
        || setup.config().is_ok_and(|config| config.apps.of(harness).is_some_and(App::is_wanted));
    matches!(harness.facts().way_in, WayIn::Typing | WayIn::KimiServer) && !has_app()
}

/// A config file that is invalid has a check of its own.
fn terminal_wakes(setup: &Setup, harness: Harness, name: &str) -> Check {
    if setup.config().is_ok_and(|config| config.policy.tmux_wake) {
        return Check::ok(name, "`tmux_wake` is on, so a session in tmux is woken");
    }
    Check::bad(
        Verdict::Warn,
        name,
        "`tmux_wake` is off, so an idle terminal session that Courier did not start gets its mail only at its next prompt",
        format!(
            "Start it with `courier run {harness}`. Or run it in tmux, and set `tmux_wake = true` under [policy] in {}.",
            setup.config_path().display()
        ),
    )
}

fn pipe_wakes(setup: &Setup, name: &str) -> Check {
    if setup.config().is_ok_and(|config| config.policy.windows_pipe_wake) {
        return Check::ok(
            name,
            "`windows_pipe_wake` is on, so an idle session is woken by its pipe",
        );
    }
    Check::bad(
        Verdict::Warn,
        name,
        "`windows_pipe_wake` is off, so an idle session gets its mail only at its next prompt",
        format!(
            "Set `windows_pipe_wake = true` under [policy] in {}. The pipe's token gets past Claude Code's own hold on \
             outside messages: Courier then obeys the settings files, but cannot see policy from a server or the registry.",
            setup.config_path().display()
        ),
    )
}

fn worker(setup: &Setup) -> Result<Check> {
    let mut client = Client::new(setup, Start::Typed);
    let Some(worker) =
        client::within(WORKER_PATIENCE, move || client.request::<WorkerInfo>(&Request::Ping))
            .transpose()?
    else {
        return Ok(Check::bad(
            Verdict::Fail,
            "worker",
            "it does not answer",
            "Run `courier worker --stop`, which names its pid if it hangs.",
        ));
    };
    let detail =
        format!("running (pid {}); its log is {}", worker.pid, setup.mailbox.log().display());
    if worker.config == setup.config_path() {
        return Ok(Check::ok("worker", detail));
    }
    let detail = format!("{detail}; it follows {}", worker.config.display());
    Ok(Check::bad(
        Verdict::Warn,
        "worker",
        detail,
        "HTTP and the timers follow the worker's file. To change that, run `courier worker --stop`, then this again.",
    ))
}

fn mailbox(setup: &Setup) -> Result<Check> {
    disk::fullness(&setup.mailbox).map_or(Ok(()), Err)?;
    let mut reader = Reader::open(&setup.mailbox)?;
    reader.check_integrity()?;
    let (messages, needs_you) = reader
        .read(|view| Ok((view.message_counts(Scope::All)?, view.attention(None, 0)?.total)))?;
    let (path, all, open) = (
        setup.mailbox.database().display(),
        messages.of(MessageState::ALL),
        messages.of(&MessageState::OPEN),
    );
    let detail = format!("{path} is intact: {all} message(s), {open} open");
    Ok(match needs_you {
        0 => Check::ok("mailbox", detail),
        count => Check::bad(
            Verdict::Warn,
            "mailbox",
            format!("{detail}; {count} item(s) need you"),
            "`courier attention` lists them.",
        ),
    })
}

fn desktop_app(app: &App, name: &str) -> Result<Check> {
    let launch = format!("`courier launch --app {}`", app.harness);
    Ok(match apps::check(app)? {
        AppState { background_ready: true, .. } => {
            Check::ok(name, format!("{} answers on port {}", app.name, app.port))
        }
        AppState { running: true, .. } => Check::bad(
            Verdict::Warn,
            name,
            format!(
                "{} is running without its debugging port, so its chats cannot be woken",
                app.name
            ),
            format!("Save your work and quit it, from the tray too, then run {launch}."),
        ),
        AppState { .. } => Check::bad(
            Verdict::Warn,
            name,
            format!("{} is not running", app.name),
            format!("Run {launch}."),
        ),
    })
}

/// The files that an install would change, in whichever role would change the fewest.
fn stale_files(
    setup: &Setup,
    host: &dyn Host,
    form: fn(Registration) -> Registration,
) -> Result<Vec<String>> {
    let stale_for = |&role: &Role| {
        let registration = form(Registration::new(setup, host, role, false)?);
        let changes = install::plan(host, Some(&registration))?.into_iter();
        Ok(changes
            .filter(Change::changes_anything)
            .map(|it| it.path.display().to_string())
            .collect())
    };
    let each_role = Role::ALL.iter().map(stale_for).collect::<Result<Vec<Vec<_>>>>()?;
    Ok(each_role.into_iter().min_by_key(Vec::len).unwrap_or_default())
}

/// Registered rightly means that installing again, in whichever role was chosen, would change nothing.
fn registration(setup: &Setup, host: &dyn Host, name: &str) -> Result<Check> {
    let remedy = format!(
        "Run `courier install --harness {} --apply`; --allow-tools also approves the mailbox tools.",
        host.harness()
    );
    let has_plugin = host.home().is_some_and(|home| host.has_our_plugin(&home));
    if has_plugin && !is_installed_in(host)? {
        return Ok(Check::ok(name, "Courier's plugin brings the MCP server and the hooks"));
    }
    if has_plugin {
        let detail = "both the installer's entries and Courier's plugin are there, so the model is offered each tool twice";
        let remedy = format!(
            "Remove the plugin, or run `courier uninstall --harness {} --apply`.",
            host.harness()
        );
        return Ok(Check::bad(Verdict::Warn, name, detail, remedy));
    }
    if !is_installed_in(host)? {
        return Ok(Check::bad(
            Verdict::Warn,
            name,
            format!("Courier is not installed in {}", host.name()),
            remedy,
        ));
    }
    let stale = stale_files(setup, host, |present| present)?;
    if stale.is_empty() {
        let home = install::home_of(host)?;
        return Ok(Check::ok(
            name,
            format!("the MCP server and the hooks are in {}", home.display()),
        ));
    }
    if stale_files(setup, host, Registration::without_client)?.is_empty() {
        let detail = "the MCP server and the hooks are in place. `courier setup` would give it hooks that start faster";
        return Ok(Check::ok(name, detail));
    }
    let is_as = |form| stale_files(setup, host, form).map(|stale| stale.is_empty());
    if is_as(|it| it.with_contract(Contract::Full))?
        || is_as(|it| it.with_contract(Contract::Full).without_client())?
    {
        let detail = "it works, but its MCP server runs without --compact, so each task costs the model several requests";
        return Ok(Check::bad(Verdict::Warn, name, detail, remedy));
    }
    let detail = format!(
        "Courier's entries are missing from {}, or name another program, mailbox or config file",
        stale.join(" and ")
    );
    Ok(Check::bad(Verdict::Fail, name, detail, remedy))
}
