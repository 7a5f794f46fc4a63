//! `courier proof`, against a script that plays Codex's app-server.

use serde_json::{Value, json};

use crate::support::Staffed;

/// Each answer has the word SECRET, which no report may repeat.
const CODEX: &str = r#"
account='{"type": "chatgpt", "email": "SECRET"}' config='{}' first=completed second=completed word=Ada
resumed=SECRET
CHANGE
while read -r line; do
    [[ $line =~ ^\{\"id\":([0-9]+),\"method\":\"([a-z/]+) ]] || continue
    reply() { echo "{\"id\": ${BASH_REMATCH[1]}, \"result\": $1}"; }
    case ${BASH_REMATCH[2]} in
        account/read) reply "{\"account\": $account, \"requiresOpenaiAuth\": true}" ;;
        config/read) reply "{\"config\": $config}" ;;
        thread/start) status=$first word=world; reply '{"thread": {"id": "SECRET"}}' ;;
        thread/resume) status=$second; reply "{\"thread\": {\"id\": \"$resumed\"}}" ;;
        turn/start)
            echo "hello $word" > proof.txt
            echo SECRET >&2
            reply '{}'
            turn="{\"status\": \"$status\", \"error\": {\"message\": \"SECRET\"}}"
            [ $status = hangs ] || echo "{\"method\": \"turn/completed\", \"params\": {\"threadId\": \"SECRET\", \"turn\": $turn}}"
            ;;
        *) reply '{}' ;;
    esac
done
"#;
const PROOF: [&str; 5] = ["proof", "codex", "--model=m1", "--name=Ada", "--json"];

fn prove(change: &str, flags: &[&str]) -> Value {
    let sandbox = Staffed::with("codex", &CODEX.replace("CHANGE", change));
    let run = sandbox.run(&[&PROOF, flags].concat());
    assert!(!format!("{run:?}").contains("SECRET"), "{run:?}");
    let files = std::fs::read_dir(&sandbox.home).unwrap().flatten();
    assert!(
        files.into_iter().all(|it| !it.file_name().to_string_lossy().contains("courier-proof"))
    );
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(run.code, Some((report["status"] != "passed").into()), "{run:?}");
    assert_eq!(report["remedy"].is_string(), report["status"] != "passed");
    report
}

#[test]
fn a_proof_that_passes_reports_only_what_is_safe_to_publish() {
    let target = format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH);
    let expected = json!({
        "status": "passed", "provider": "codex", "target": target, "adapter_version": env!("CARGO_PKG_VERSION"),
        "model": "m1", "turns_completed": 2, "content_checks": ["passed", "passed"], "cleanup": "passed",
    });
    assert_eq!(prove("", &[]), expected);
}

#[test]
fn each_failure_has_its_category_and_a_failed_second_turn_is_partial() {
    let custom = r#"config='{"model_provider": "other"}'"#;
    for (change, flags, outcome) in [
        (
            r#"account='{"type": "apiKey"}'"#,
            &["--allow-custom-provider"][..],
            json!(["failed", "api_key_account", 0]),
        ),
        ("account=null", &[], json!(["failed", "not_signed_in", 0])),
        (custom, &[], json!(["failed", "custom_provider", 0])),
        (custom, &["--allow-custom-provider"], json!(["passed", null, 2])),
        ("exit 1", &[], json!(["failed", "codex_failed", 0])),
        ("first=failed", &[], json!(["failed", "turn_failed", 0])),
        ("first=hangs", &["--turn-timeout=0.2"], json!(["failed", "turn_timed_out", 0])),
        ("second=failed", &[], json!(["partial", "turn_failed", 1])),
        ("resumed=another", &[], json!(["partial", "resume_failed", 1])),
        ("word=Bo", &[], json!(["partial", "wrong_content", 2])),
    ] {
        let report = prove(change, flags);
        assert_eq!(
            json!([report["status"], report["category"], report["turns_completed"]]),
            outcome
        );
    }
}

#[test]
fn a_failed_cleanup_shows() {
    let sandbox = Staffed::with(
        "codex",
        &CODEX.replace("CHANGE", r#"trap '/bin/mv "$PWD" ~/moved; : > "$PWD"' EXIT"#),
    );
    let report: Value = serde_json::from_str(&sandbox.run(&PROOF).stdout).unwrap();
    assert_eq!([&report["status"], &report["cleanup"]], ["failed", "failed"]);
}

#[test]
fn a_name_that_could_change_the_prompt_is_wrong_usage() {
    let sandbox = Staffed::with("codex", "");
    for name in ["", "two words", "é", &"x".repeat(33)] {
        assert_eq!(sandbox.run(&["proof", "codex", "--model=m1", "--name", name]).code, Some(2));
    }
}
