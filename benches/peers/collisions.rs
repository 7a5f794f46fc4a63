//! What the search for collisions costs in a large repository, while all of its agents are at work.

use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::json;

use crate::idle::nanoseconds_run;
use crate::report::Target::AtMost;
use crate::report::state;
use crate::support::{Shop, git};

const FILES: usize = 50_000;
const AGENTS: usize = 8;
const WATCHED: Duration = Duration::from_secs(300);

pub fn measure() {
    let shop = Shop::with(&[]);
    // Otherwise the commit starts a `gc` of its own, in the background.
    git(&shop, "shop", "config gc.auto 0");
    for number in 0..FILES {
        shop.write(
            format!("shop/part-{}/file-{number}", number / 100),
            format!("line {number}\n").repeat(20),
        );
    }
    shop.commit("shop", "shared", "");
    git(&shop, "shop", "gc --quiet");
    let names: Vec<_> = (0..AGENTS).map(|number| format!("agent-{number}")).collect();
    names.iter().for_each(|name| shop.add_worktree(name));
    // Until its index is refreshed, git reads each file again that was checked out in the index's own second.
    thread::sleep(Duration::from_secs(2));
    names.iter().for_each(|name| drop(git(&shop, name, "status --short")));
    shop.start_worker();

    let worker = shop.worker_pid().unwrap() as u32;
    let (began, before) = (Instant::now(), nanoseconds_run(worker, true));
    let mut told_at = Vec::new();
    for turn in (0..).take_while(|_| began.elapsed() < WATCHED) {
        for (number, name) in names.iter().enumerate() {
            let folder = shop.home.join(name);
            fs::write(
                folder.join(format!("part-{number}/file-{}", number * 100 + turn % 20)),
                format!("{turn}\n"),
            )
            .unwrap();
            if number < 2 {
                fs::write(folder.join(format!("clash-{turn:04}")), name).unwrap();
            }
            let told = shop.hook("codex", name, "PostToolUse", json!({"cwd": folder})).stdout;
            assert!(told.is_empty() || (number < 2 && told.contains("clash-")), "{told}");
            told_at.extend((number == 0 && !told.is_empty()).then(|| began.elapsed()));
        }
        thread::sleep(Duration::from_secs(4));
    }
    let share =
        (nanoseconds_run(worker, true) - before) as f64 / began.elapsed().as_nanos() as f64 * 100.0;
    state(
        "50,000 files, 8 busy worktrees: CPU of the worker and its `git`",
        share,
        "%",
        Some(AtMost(5.0)),
    );
    let longest = told_at
        .windows(2)
        .map(|pair| pair[1] - pair[0])
        .max()
        .expect("two passes have found clashes");
    state(
        "50,000 files, 8 busy worktrees: longest time between two searches",
        longest.as_secs_f64(),
        "s",
        None,
    );
}
