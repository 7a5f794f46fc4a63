//! How Courier and a session talk: at length, as harness-courier did, or in as few tokens as it can.

text_enum! {
    /// A session has the contract of its MCP server.
    #[derive(Default)]
    Contract {
        /// Each reply is a whole Status, and each task takes an ACK and a call to finish it.
        #[default]
        Full,
        /// `mcp --compact`: short replies, no ACK unless the sender asks for one, and the closing line.
        Compact,
    }
}

text_enum! {
    /// The way to finish its tasks that a compact session is taught.
    Finishing {
        /// With a [closing line](crate::closing_line), which takes no request of its own.
        ByLine,
        /// With the tool, which always works.
        ByTool,
    }
}
