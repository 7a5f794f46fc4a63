//! Placing hunks in a text. Lines that stay keep their own spelling and ending.

use courier_core::text;

#[derive(Default)]
pub struct Hunk {
    /// The index of its first line, as a unified diff states it.
    pub stated_start: Option<usize>,
    /// Lines that it comes after, as a Codex patch names them.
    pub landmarks: Vec<String>,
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

impl Hunk {
    /// Returns false for a line that cannot be part of a hunk.
    pub fn take(&mut self, line: &str) -> bool {
        let sign = match line.chars().next() {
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
        self.blanks = if line.is_empty() { self.blanks + 1 } else { 0 };
        self.lines.push((
            sign,
            line.get(1..).unwrap_or_default().trim_start_matches('\u{feff}').to_owned(),
        ));
        true
    }

    fn body(&self) -> &[(Sign, String)] {
        &self.lines[..self.lines.len() - self.blanks]
    }

    /// Where its old lines begin, at `from` or later.
    fn place(&self, lines: &[&str], mut from: usize) -> Result<usize, String> {
        for landmark in &self.landmarks {
            let after = |likeness: fn(&str, &str) -> bool| {
                (from..lines.len()).find(|&index| likeness(lines[index].trim(), landmark))
            };
            from = after(|line, landmark| line == landmark)
                .or_else(|| after(|line, landmark| line.starts_with(landmark)))
                .ok_or_else(|| format!("there is no line {:?}", text::cut(landmark, 80)))?;
        }
        let old = self.body().iter().filter(|(sign, _)| *sign != Sign::Add);
        let old: Vec<_> = old.map(|(_, line)| line.as_str()).collect();
        let Some(first) = old.first() else { return self.place_insertion(lines.len(), from) };
        let exact: fn(&str) -> &str = |line| line.trim_end_matches(['\r', '\n']);
        let found = [exact, str::trim_end].into_iter().find_map(|spelling| {
            let fits = |start: &usize| {
                lines.get(*start..start + old.len()).is_some_and(|here| {
                    here.iter().zip(&old).all(|(line, wanted)| spelling(line) == spelling(wanted))
                })
            };
            let wanted = if self.is_at_end { lines.len() } else { self.stated_start.unwrap_or(0) };
            (from..lines.len()).filter(fits).min_by_key(|start| start.abs_diff(wanted))
        });
        found.ok_or_else(|| format!("the lines from {:?} on are not there", text::cut(first, 80)))
    }

    fn place_insertion(&self, length: usize, from: usize) -> Result<usize, String> {
        match self.stated_start {
            Some(start) if (from..=length).contains(&start) => Ok(start),
            Some(start) => Err(format!("it cannot add lines after line {start}")),
            None if self.landmarks.is_empty() || self.is_at_end => Ok(length),
            None => Ok(from + 1),
        }
    }
}

pub fn apply_all(old: &str, hunks: &[Hunk]) -> Result<String, String> {
    let lines: Vec<_> = old.split_inclusive('\n').collect();
    let usual_break = text::usual_line_break(old);
    let mut final_break = old.is_empty() || old.ends_with('\n');
    let (mut new, mut next) = (Vec::new(), 0);
    for (hunk, number) in hunks.iter().zip(1..) {
        let start = hunk.place(&lines, next).map_err(|cause| {
            format!("hunk {number} does not fit: {cause}. Read the file again, and keep the hunks in its order")
        })?;
        new.extend(&lines[next..start]);
        next = start;
        for (sign, line) in hunk.body() {
            match sign {
                Sign::Keep => new.push(lines[next]),
                Sign::Add => new.push(line.as_str()),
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
