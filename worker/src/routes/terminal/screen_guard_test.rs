//! The screens are cut down from captures of Gemini CLI 0.72.0, Kimi Code 2.1.0 and Copilot CLI 1.0.102.

use super::*;

const WIDTH: usize = 60;
const HINT: &str = "\x1b[7m \x1b[27m Type your message or @path/to/file";

fn read(layout: Layout, title: &str, rows: &str) -> Sight {
    let mut parser = vt100::Parser::new(24, 80, 0);
    parser.process(rows.replace('\n', "\r\n").as_bytes());
    layout.read(parser.screen(), title)
}

fn gemini_box(line: &str) -> String {
    format!("{}\n {line}\n{}\n", "▄".repeat(WIDTH), "▀".repeat(WIDTH))
}

fn gemini(above: &str, composer: &str) -> String {
    let status = format!("  ? for shortcuts\n{}\n Shift+Tab to accept edits", "─".repeat(WIDTH));
    format!("{above}\n\n{status}\n{} workspace\n ~/project", gemini_box(composer))
}

fn kimi(above: &str, lines: &[&str]) -> String {
    let edge = "─".repeat(WIDTH);
    let lines: String = lines.iter().map(|line| format!(" │ {line}\x1b[m\x1b[63G│\n")).collect();
    format!("{above}\n ╭{edge}╮\n{lines} ╰{edge}╯\n mock  ~/project\n     context: 1%")
}

fn in_kimi(above: &str, lines: &[&str]) -> Sight {
    read(Layout::Kimi, "", &kimi(above, lines))
}

fn in_gemini(above: &str, composer: &str) -> Sight {
    read(Layout::Gemini, "◇  Ready (project)", &gemini(above, composer))
}

#[test]
fn an_empty_composer_may_hold_a_hint_and_follow_a_banner() {
    assert_eq!(in_gemini("✦ done", &format!("> {HINT}")), Sight::Empty);
    assert_eq!(in_gemini("An update is available!", &format!("* {HINT}")), Sight::Empty);
    assert_eq!(in_kimi(" ● done\n", &["> \x1b[7m "]), Sight::Empty);
    assert_eq!(in_kimi("", &["> \x1b[2mTry \"fix the tests\""]), Sight::Empty);
    assert_eq!(in_kimi("", &["> \x1b[7mT\x1b[27;2mry this"]), Sight::Empty);
}

#[test]
fn whatever_was_typed_is_a_draft() {
    assert_eq!(in_gemini("", "> fix the 登录 bu"), Sight::Text("fix the 登录 bu".into()));
    assert_eq!(in_kimi("", &["> fix the 登录 bu"]), Sight::Text("fix the 登录 bu".into()));
    for lines in [&[">    \x1b[7m "][..], &[">", ""], &["> \x1b[7mx"], &["> gi\x1b[2mt status"]] {
        assert!(matches!(in_kimi("", lines), Sight::Text(_)), "{lines:?}");
    }
}

#[test]
fn a_busy_host_shows_the_same_empty_composer() {
    assert_eq!(in_kimi("  ⠧ Pondering…", &[">"]), Sight::Busy);
    assert_eq!(in_kimi("   ↑ to edit · ctrl-s to steer immediately", &[">"]), Sight::Busy);
    let idle = gemini("", &format!("> {HINT}"));
    assert_eq!(read(Layout::Gemini, "✦  Working… (project)", &idle), Sight::Busy);
    let untitled = idle.replace("? for shortcuts", "Thinking... (esc to cancel, 1s)");
    assert_eq!(read(Layout::Gemini, "", &untitled), Sight::Busy);
}

#[test]
fn a_dialog_is_not_taken_for_the_prompt_above_it() {
    let edge = "─".repeat(WIDTH);
    let approval =
        format!("{}╭{edge}╮\n│ Action Required\n│ ● 1. Allow once\n╰{edge}╯", gemini_box(">"));
    assert_eq!(read(Layout::Gemini, "", &approval), Sight::Dialog(Topic::Other));
    let trust =
        format!(" {edge}\n  Trust this folder?\n  ↑↓ navigate · Enter select\n   ❯ Trust\n {edge}");
    assert_eq!(read(Layout::Kimi, "", &trust), Sight::Dialog(Topic::Other));
}

#[test]
fn any_other_screen_is_unknown() {
    let after_quitting = format!("{}\nBye!\n$ ", kimi("", &[">"]));
    for sight in [
        read(Layout::Kimi, "", ""),
        read(Layout::Kimi, "", &after_quitting),
        read(Layout::Kimi, "", &gemini("", ">")),
        in_kimi("", &["! "]),
        in_gemini("", "!   Type your shell command"),
    ] {
        assert!(matches!(sight, Sight::Unknown(_)), "{sight:?}");
    }
}

#[test]
fn a_wake_is_recognised_across_wrapped_lines_and_only_alone() {
    let wrapped = in_kimi("", &["> wake up, there is", "  mail"]);
    assert!(wrapped.shows("wake up, there is mail"));
    assert!(!wrapped.shows("there is mail") && wrapped.includes("there is mail"));
}

#[test]
fn a_composer_may_be_only_a_block_of_colour() {
    let block = |lines: &[&str]| {
        let rows = [&[""], lines, &[""]].concat();
        let rows: String =
            rows.iter().map(|row| format!("\x1b[100m\x1b[K {row}\x1b[m\n")).collect();
        read(
            Layout::Gemini,
            "",
            &format!(" Shift+Tab to accept edits\n{rows} workspace\n ~/project"),
        )
    };
    assert_eq!(block(&[&format!("> {HINT}")]), Sight::Empty);
    assert!(matches!(block(&["> a draft", "", "  > "]), Sight::Text(_)));
    assert!(matches!(block(&["! ls"]), Sight::Unknown(_)));
}

#[test]
fn copilot_is_idle_only_if_its_footer_says_so() {
    let edge = "─".repeat(WIDTH);
    let copilot = |line: &str, footer: &str| {
        read(Layout::Copilot, "", &format!(" ~/project\n{edge}\n{line}\n{edge}\n {footer}"))
    };
    assert_eq!(copilot("❯", "Interactive · / commands · ? help"), Sight::Empty);
    assert_eq!(copilot("❯ hi", "Interactive · @ files · # issues"), Sight::Text("hi".into()));
    assert_eq!(copilot("❯  ", "Interactive · @ files · # issues"), Sight::Text(String::new()));
    assert_eq!(copilot("❯", "◎ Working esc esc edit prompt"), Sight::Busy);
    assert!(matches!(copilot("❯", "something new"), Sight::Unknown(_)));
}
