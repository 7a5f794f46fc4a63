//! What scripts rely on in every command: refusals as JSON, and durations.

use serde_json::Value;

use crate::support::{Sandbox, assert_contains, text};

#[test]
fn with_json_a_refusal_ends_stderr_with_its_code_and_message() {
    let sandbox = Sandbox::joined();
    let task = sandbox.send("eng", "task");
    let long = "x".repeat(6_001);
    for (arguments, exit, code, words) in [
        (&["send", "nobody", "task"][..], 1, "not_found", "nobody"),
        (&["send", "eng", &long], 1, "invalid_input", "6000"),
        (&["send", "eng", "task", "--deadline", "soon"], 2, "invalid_input", "10m"),
        (&["sned"], 2, "invalid_input", "sned"),
        (&["wait", &task, "--timeout", "50ms"], 3, "timed_out", ""),
    ] {
        let run = sandbox.run(&[arguments, &["--json"]].concat());
        let last: Value = serde_json::from_str(run.stderr.lines().last().unwrap_or_default())
            .unwrap_or_else(|_| panic!("{run:?}"));
        assert_eq!((run.code, last["error"]["code"].as_str()), (Some(exit), Some(code)), "{run:?}");
        assert_contains(&text(&last["error"]["message"]), &[words]);
        assert!(!sandbox.run(arguments).stderr.contains("{\"error\""));
    }
}

#[test]
fn a_duration_is_as_good_as_its_seconds() {
    let sandbox = Sandbox::joined();
    for (duration, seconds) in [("90", 90.0), ("10m", 600.0), ("12h", 43_200.0), ("1h30m", 5_400.0)]
    {
        let status = sandbox.status(&sandbox.ok(&["send", "eng", "task", "--deadline", duration]));
        let time = |field: &str| status[field].as_f64().unwrap();
        assert!((time("deadline") - time("created_at") - seconds).abs() < 1.0, "{status}");
    }
    for wrong in ["-5m", "10 fortnights", "inf", "NaN", ""] {
        let run = sandbox.run(&["send", "eng", "task", &format!("--deadline={wrong}")]);
        assert_eq!(run.code, Some(2), "{run:?}");
    }
    assert_eq!(sandbox.message_count(), 4);
}

#[test]
fn the_config_takes_durations_too() {
    let sandbox = Sandbox::joined();
    sandbox.configure("[dispatch]\nstall_seconds = \"10m\"\nretry_seconds = [2, \"1m\"]\n[checks]\ntimeout_seconds = \"1h\"");
    sandbox.send("eng", "task");
    sandbox.configure("[dispatch]\nstall_seconds = \"later\"");
    assert_contains(&sandbox.refused(&["send", "eng", "task"]), &["line 2", "\"10m\""]);
}

#[test]
fn a_command_that_prints_its_findings_and_fails_ends_with_json_too() {
    let sandbox = Sandbox::joined();
    sandbox.configure("nonsense");
    let errors = sandbox.refused(&["workspace", "--json"]);
    assert!(errors.lines().last().unwrap().starts_with("{\"error\":"), "{errors}");
}
