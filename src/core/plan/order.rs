//! The order of a plan's steps: which can run together, and which never could.

use std::collections::{HashMap, HashSet};

use super::Entry;
use super::table::Source;

/// Gives each step its wave. `declared` has every id in the file, also of tasks that have a mistake.
pub(super) fn arrange(source: &Source, entries: &mut [Entry], declared: HashSet<&str>) {
    let earlier = links(source, entries, &declared);
    let waves = waves(&earlier);
    for cycle in cycles(&earlier, &waves) {
        let ids: Vec<_> = cycle
            .iter()
            .chain(cycle.first())
            .map(|&index| format!("`{}`", entries[index].step.id))
            .collect();
        let text = format!(
            "these tasks wait for each other: {}. Take one out of `after`.",
            ids.join(" after ")
        );
        source.object(entries[cycle[0]].lines.after, text);
    }
    entries.iter_mut().zip(waves).for_each(|(entry, wave)| entry.wave = wave);
}

/// For each step, the indexes of those that it comes after.
fn links(source: &Source, entries: &[Entry], declared: &HashSet<&str>) -> Vec<Vec<usize>> {
    let mut indexes = HashMap::new();
    for (index, Entry { step, lines, .. }) in entries.iter().enumerate() {
        let first = *indexes.entry(&step.id).or_insert(index);
        if first != index {
            source.object(
                lines.id,
                format!(
                    "`{}` is already the id of the task at line {}.",
                    step.id, entries[first].lines.id
                ),
            );
        }
    }
    let link = |Entry { step, lines, .. }: &Entry| {
        for unknown in step.after.iter().filter(|id| !declared.contains(id.as_str())) {
            let hint = source
                .suggestion(unknown.as_str(), entries.iter().map(|entry| entry.step.id.as_str()));
            source.object(lines.after, format!("no task has the id `{unknown}`.{hint}"));
        }
        step.after.iter().filter_map(|id| indexes.get(id).copied()).collect()
    };
    entries.iter().map(link).collect()
}

/// 0 for a step that is in a cycle, or comes after one.
fn waves(earlier: &[Vec<usize>]) -> Vec<u32> {
    let mut followers = vec![Vec::new(); earlier.len()];
    for (step, its_earlier) in earlier.iter().enumerate() {
        its_earlier.iter().for_each(|&one| followers[one].push(step));
    }
    let mut awaited: Vec<_> = earlier.iter().map(Vec::len).collect();
    let mut ready: Vec<_> = (0..earlier.len()).filter(|&step| awaited[step] == 0).collect();
    let mut waves = vec![0; earlier.len()];
    while let Some(step) = ready.pop() {
        waves[step] = earlier[step].iter().map(|&one| waves[one]).max().unwrap_or(0) + 1;
        for &follower in &followers[step] {
            awaited[follower] -= 1;
            if awaited[follower] == 0 {
                ready.push(follower);
            }
        }
    }
    waves
}

/// A step with no wave comes after another with none, so a walk back from it must come round.
fn cycles(earlier: &[Vec<usize>], waves: &[u32]) -> Vec<Vec<usize>> {
    let (mut seen, mut cycles) = (vec![false; earlier.len()], Vec::new());
    for start in (0..earlier.len()).filter(|&step| waves[step] == 0) {
        let (mut path, mut next) = (Vec::new(), Some(start));
        while let Some(step) = next.filter(|&step| !seen[step]) {
            seen[step] = true;
            path.push(step);
            next = earlier[step].iter().copied().find(|&one| waves[one] == 0);
        }
        cycles.extend(
            path.iter().position(|&step| Some(step) == next).map(|first| path.split_off(first)),
        );
    }
    cycles
}
