//! Samples, and the table that they end up in.

use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Times(pub Vec<Duration>);

impl Times {
    /// In milliseconds.
    pub fn percentile(&self, share: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort();
        sorted[(sorted.len() * share).div_ceil(100) - 1].as_secs_f64() * 1e3
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }
}

pub fn timed<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let began = Instant::now();
    let outcome = work();
    (began.elapsed(), outcome)
}

pub fn sample(runs: usize, measure: impl FnMut(usize) -> Duration) -> Times {
    Times((0..runs).map(measure).collect())
}

/// One run of each in turn, so that the machine's moods fall on both alike.
pub fn in_turn<S, const N: usize>(
    runs: usize,
    subjects: [S; N],
    mut measure: impl FnMut(&S, usize) -> Duration,
) -> [Times; N] {
    let mut times = [(); N].map(|()| Times::default());
    for run in 0..runs {
        for index in (run..run + N).map(|turn| turn % N) {
            times[index].0.push(measure(&subjects[index], run));
        }
    }
    times
}

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

impl Target {
    fn verdict(self, value: f64, unit: &str) -> String {
        let (words, bound, is_met) = match self {
            Self::AtMost(bound) => ("at most", bound, value <= bound),
            Self::AtLeast(bound) => ("at least", bound, value >= bound),
        };
        format!("{words} {bound} {unit}: {}", if is_met { "met" } else { "MISSED" })
    }
}

pub fn heading() {
    println!("| Measure | Courier | Compared with | Ratio | Target |\n|---|---|---|---|---|");
}

pub fn compare(name: &str, [ours, other]: [f64; 2], unit: &str, target: impl Into<Option<Target>>) {
    let (ratio, digits) = (ours / other, if unit == "ms" { 2 } else { 0 });
    println!(
        "| {name} | {ours:.digits$} {unit} | {other:.digits$} {unit} | {ratio:.2} x | {} |",
        target.into().map(|target| target.verdict(ratio, "x")).unwrap_or_default()
    );
}

pub fn state(name: &str, value: f64, unit: &str, target: Option<Target>) {
    println!(
        "| {name} | {value:.2} {unit} | | | {} |",
        target.map(|target| target.verdict(value, unit)).unwrap_or_default()
    );
}
