//! Leaving out the tools that run only as MCP tasks, which the proxy does not pass on.
//!
//! rmcp drops the field that marks them, so this works on a server's messages before rmcp reads them.

use std::io;

use futures_util::TryStreamExt;
use serde_json::Value;
use tokio::io::AsyncRead;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};
use tokio_util::io::StreamReader;

const LINE_BYTES: usize = 16 * 1024 * 1024;

/// Any message but a list with such tools stays as it is.
pub fn in_text(message: String) -> String {
    let filtered = || {
        let mut parsed: Value = serde_json::from_str(&message).ok()?;
        let tools = parsed.pointer_mut("/result/tools")?.as_array_mut()?;
        tools.retain(|tool| tool["execution"]["taskSupport"] != "required");
        Some(parsed.to_string())
    };
    message.contains("taskSupport").then(filtered).flatten().unwrap_or(message)
}

/// The same for a server's stdout, where a banner in any encoding may stand between the messages.
pub fn in_lines(output: impl AsyncRead + Send + Unpin) -> impl AsyncRead + Send + Unpin {
    let by_line = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), LINE_BYTES);
    let lines = FramedRead::new(output, by_line)
        .map_ok(|line| io::Cursor::new(in_text(String::from_utf8_lossy(&line).into()) + "\n"));
    StreamReader::new(lines.map_err(io::Error::other))
}
