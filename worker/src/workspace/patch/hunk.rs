//! Placing hunks in a text. Lines that stay keep their own spelling and ending.

use std::cmp::Reverse;
use std::ops::Range;

use courier_core::text;

use super::spelling::Spelling;
use super::without_cr;

/// Each one costs a search, and no diff has more context than this by default.
const MOST_BLANKS_TRIED: usize = 3;

#[derive(Default)]
pub struct Hunk {
    stated: Option<Stated>,
    /// Lines that it comes after, as its headers name them.
    landmarks: Vec<String>,
    pub is_at_end: bool,
    /// Set if the patch says whether the file ends with a line break.
    pub final_break: Option<bool>,
    pub lines: Vec<(Sign, String)>,
    /// How many of the last lines were empty in the patch, and may only be spacing.
    blanks: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Keep,
    Remove,
    Add,
}

/// What `@@ -12,3 +12,4 @@` says.
#[derive(Clone, Copy)]
struct Stated {
    /// The index of the first line.
    start: usize,
    old_lines: usize,
    new_lines: usize,
}

impl Stated {
    fn read(ranges: &str) -> Option<Self> {
        let range = |range: &str| -> Option<(usize, usize)> {
            let (start, length) = range.split_once(',').unwrap_or((range, "1"));
            Some((start.parse().ok()?, length.parse().ok()?))
        };
        let mut words = ranges.split_whitespace();
        let (line, old_lines) = range(words.next()?.strip_prefix('-')?)?;
        let new_lines = words.next().and_then(range).map_or(0, |(_, length)| length);
        // An empty range names the line before it.
        let start = if old_lines == 0 { line } else { line.saturating_sub(1) };
        Some(Self { start, old_lines, new_lines })
    }
}

impl Hunk {
    /// Models mix the two formats, so either may have line numbers or a landmark after `@@`.
    pub fn take_header(&mut self, line: &str) {
        let rest = line.strip_prefix("@@").unwrap_or(line).trim();
        let (ranges, after) = rest.split_once("@@").unwrap_or((rest, ""));
        if let Some(stated) = Stated::read(ranges) {
            self.stated = Some(stated);
            return;
        }
        let is_placeholder = ranges.trim_matches(['.', ' ']).is_empty()
            || ranges.starts_with('-') && ranges.contains(" +");
        let landmark = if is_placeholder { after } else { rest.trim_end_matches("@@") }.trim();
        if !landmark.is_empty() {
            self.landmarks.push(landmark.to_owned());
        }
    }

    fn count_without(&self, left_out: Sign) -> usize {
        self.lines.iter().filter(|(sign, _)| *sign != left_out).count()
    }

    pub fn old_lines_due(&self) -> Option<usize> {
        self.stated?.old_lines.checked_sub(self.count_without(Sign::Add))
    }

    /// Falling short of one count alone is taken for a miscount.
    pub fn is_short(&self) -> bool {
        self.stated.is_some_and(|stated| {
            self.count_without(Sign::Add) < stated.old_lines
                && self.count_without(Sign::Remove) < stated.new_lines
        })
    }

    /// Returns false for a line that cannot be part of a hunk.
    pub fn take(&mut self, line: &str) -> bool {
        let first = without_cr(line).chars().next();
        let sign = match first {
            // Editors and models drop the space before an empty line.
            Some(' ') | None => Sign::Keep,
            Some('-') => Sign::Remove,
            Some('+') => Sign::Add,
            Some('\\') => {
                self.final_break = Some(matches!(self.lines.last(), Some((Sign::Remove, _))));
                return true;
            }
            Some(_) => return false,
        };
        self.blanks = if first.is_none() { self.blanks + 1 } else { 0 };
        self.lines.push((sign, line[first.map_or(0, char::len_utf8)..].to_owned()));
        true
    }

    fn body(&self) -> &[(Sign, String)] {
        &self.lines[..self.lines.len() - self.blanks]
    }

    fn past_landmarks(&self, lines: &[&str], mut from: usize) -> Result<usize, String> {
        for landmark in &self.landmarks {
            let after = |likeness: fn(&str, &str) -> bool| {
                (from..lines.len()).find(|&index| likeness(lines[index].trim(), landmark))
            };
            from = after(|line, landmark| line == landmark)
                .or_else(|| after(|line, landmark| line.starts_with(landmark)))
                .ok_or_else(|| format!("there is no line {:?}", text::cut(landmark, 80)))?;
        }
        Ok(from)
    }

    /// Its old lines, with the last blank ones as context and then without.
    fn readings(&self) -> Vec<Vec<&str>> {
        let old = self.lines.iter().filter(|(sign, _)| *sign != Sign::Add);
        let old: Vec<_> = old.map(|(_, line)| line.as_str()).collect();
        let least = old.len().saturating_sub(self.blanks);
        // Blank lines beyond the stated count are only spacing.
        let most = self.stated.map_or(old.len(), |stated| stated.old_lines.clamp(least, old.len()));
        let lengths = least..=most.min(least + MOST_BLANKS_TRIED);
        lengths.rev().map(|length| old[..length].to_vec()).collect()
    }

    /// Where its old lines begin, at `from` or later.
    fn place(&self, lines: &[&str], from: usize) -> Result<usize, String> {
        let from = self.past_landmarks(lines, from)?;
        let readings = self.readings();
        let starts = self.best_starts(lines, &readings, from);
        let first = readings.last().and_then(|old| old.first());
        let quoted = format!("{:?}", text::cut(first.map_or("", |line| without_cr(line)), 80));
        if starts.len() > 1 && self.stated.is_none() && self.landmarks.is_empty() {
            return Err(format!(
                "the lines from {quoted} on are in {} places, so it needs more context or a line number",
                starts.len()
            ));
        }
        let wanted = self.stated.map_or(0, |stated| stated.start);
        match starts.into_iter().min_by_key(|start| start.abs_diff(wanted)) {
            Some(start) => Ok(start),
            None if first.is_none() => self.place_insertion(lines.len(), from),
            None if self.is_at_end => {
                Err(format!("the lines from {quoted} on do not end the file"))
            }
            None => {
                let old = readings.last().map_or(&[][..], Vec::as_slice);
                let difference = nearest_difference(lines, old, from, wanted).unwrap_or_default();
                Err(format!("the lines from {quoted} on are not there{difference}"))
            }
        }
    }

    /// Where it fits best: strictly before loosely, and each at its stated line before anywhere else.
    fn best_starts(&self, lines: &[&str], readings: &[Vec<&str>], from: usize) -> Vec<usize> {
        let stated = self.stated.map(|stated| stated.start).filter(|start| *start >= from);
        let at_stated = stated.map_or(0..0, |start| start..start.saturating_add(1));
        let tries = [Spelling::STRICT, Spelling::LOOSE].into_iter().flat_map(|spellings| {
            [at_stated.clone(), from..lines.len()].map(|starts| (spellings, starts))
        });
        let mut found =
            tries.map(|(spellings, starts)| self.matches(lines, readings, spellings, starts));
        found.find(|starts| !starts.is_empty()).unwrap_or_default()
    }

    /// Those of `starts` that fit the first reading and spelling that any of them fits.
    fn matches(
        &self,
        lines: &[&str],
        readings: &[Vec<&str>],
        spellings: [Spelling; 2],
        starts: Range<usize>,
    ) -> Vec<usize> {
        let readings = readings.iter().filter(|old| !old.is_empty());
        let tries = readings.flat_map(|old| spellings.map(|spelling| (old, spelling)));
        let mut found = tries.map(|(old, spelling)| {
            let fits = |start: &usize| {
                let rest = lines.get(*start..).unwrap_or_default();
                (rest.len() == old.len() || rest.len() > old.len() && !self.is_at_end)
                    && rest.iter().zip(old).all(|(line, wanted)| spelling.equates(line, wanted))
            };
            starts.clone().filter(fits).collect::<Vec<_>>()
        });
        found.find(|starts| !starts.is_empty()).unwrap_or_default()
    }

    fn place_insertion(&self, length: usize, from: usize) -> Result<usize, String> {
        match self.stated.map(|stated| stated.start) {
            _ if self.is_at_end => Ok(length),
            Some(start) if (from..=length).contains(&start) => Ok(start),
            Some(start) => Err(format!("it cannot add lines after line {start}")),
            None if self.landmarks.is_empty() => Ok(length),
            None => Ok(from + 1),
        }
    }
}

/// Names the first line that differs, at the place where the most of `old` fits.
fn nearest_difference(lines: &[&str], old: &[&str], from: usize, wanted: usize) -> Option<String> {
    /// Enough to find the place, and it bounds the work.
    const LINES_COMPARED: usize = 20;
    let is_same = |(line, wanted): &(&&str, &&str)| Spelling::AnyPunctuation.equates(line, wanted);
    let pairs = |start: usize| lines[start..].iter().zip(old);
    let fitting = |start| {
        pairs(start)
            .take(LINES_COMPARED)
            .filter(|pair| is_same(pair) && !pair.1.trim().is_empty())
            .count()
    };
    let best = (from..lines.len())
        .map(|start| (fitting(start), Reverse(start.abs_diff(wanted)), start))
        .max();
    let (_, _, start) = best.filter(|(fitting, ..)| *fitting > 0)?;
    let quoted = |line: &str| format!("{:?}", text::cut(line.trim_end(), 120));
    Some(match pairs(start).position(|pair| !is_same(&pair)) {
        Some(offset) => format!(
            ": line {} is {} in the file and {} in the patch",
            start + offset + 1,
            quoted(lines[start + offset]),
            quoted(old[offset])
        ),
        None => format!(": the file ends at line {}", lines.len()),
    })
}

pub fn apply_all(old: &str, hunks: &[Hunk]) -> Result<String, String> {
    let lines: Vec<_> = old.split_inclusive('\n').collect();
    let usual_break = text::usual_line_break(old);
    let mut final_break = old.is_empty() || old.ends_with('\n');
    let mut new = Vec::new();
    let mut next = 0;
    for (hunk, number) in hunks.iter().zip(1..) {
        let start = hunk.place(&lines, next).map_err(|cause| {
            format!("hunk {number} does not fit: {cause}. Read the file again, and keep the hunks in its order")
        })?;
        new.extend(&lines[next..start]);
        next = start;
        for (sign, line) in hunk.body() {
            match sign {
                Sign::Keep => new.push(lines[next]),
                // A new file has no line ends of its own to follow.
                Sign::Add if old.is_empty() => new.push(line.as_str()),
                Sign::Add => new.push(without_cr(line)),
                Sign::Remove => {}
            }
            next += usize::from(*sign != Sign::Add);
        }
        final_break = hunk.final_break.unwrap_or(final_break);
    }
    new.extend(&lines[next..]);
    let with_break = |line: &&str| {
        if line.ends_with('\n') { (*line).to_owned() } else { format!("{line}{usual_break}") }
    };
    let joined: String = new.iter().map(with_break).collect();
    let unbroken = joined.strip_suffix("\r\n").or(joined.strip_suffix('\n'));
    Ok(unbroken.filter(|_| !final_break).unwrap_or(&joined).to_owned())
}
