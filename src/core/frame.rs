//! One JSON value to a line: the framing of the worker's socket and of MCP on stdio.

use std::io::{self, BufRead, Read, Write};

use serde::Serialize;

#[derive(Debug, PartialEq, Eq)]
pub enum Frame {
    Line(Vec<u8>),
    /// The line was over the limit and has been skipped, so the stream can go on.
    TooLong,
    End,
}

pub fn read(source: &mut impl BufRead, most: usize) -> io::Result<Frame> {
    let mut line = Vec::new();
    if source.take(most as u64 + 1).read_until(b'\n', &mut line)? == 0 {
        return Ok(Frame::End);
    }
    if line.len() > most && !line.ends_with(b"\n") {
        source.skip_until(b'\n')?;
        return Ok(Frame::TooLong);
    }
    Ok(Frame::Line(line))
}

pub fn encode(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

/// One write for the whole line, so that two writers cannot interleave.
pub fn write(sink: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    sink.write_all(&encode(value)?)
}
