use std::process::ExitCode;

use courier_core::protocol::{Inbox, Request};
use courier_core::{Alias, Error, ErrorCode, Result};

use super::ticker::Ticker;
use super::{Context, input, output, views};

#[derive(clap::Args)]
pub struct Args {
    /// The alias that the script joined under
    #[arg(long = "as", value_name = "ALIAS")]
    alias: Alias,
    /// Wait until there is mail that has no ACK, and print only that
    #[arg(long)]
    wait: bool,
    /// Give up waiting, with exit code 3
    #[arg(long, value_name = "TIME", requires = "wait", value_parser = input::seconds)]
    timeout: Option<f64>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let mut client = context.client();
        super::time_out_after(self.timeout);
        let ticker = self.wait.then(|| Ticker::start("Waiting for mail"));
        let inbox: Inbox = client.request(&Request::Inbox {
            alias: self.alias,
            wait: self.wait,
            seconds: self.timeout,
        })?;
        drop(ticker);
        let text = || {
            if inbox.messages.is_empty() {
                "No mail.".into()
            } else {
                inbox.messages.iter().map(views::letter).collect()
            }
        };
        context.show(&inbox.messages, text)?;
        if let Some(offer) = inbox.offer {
            client.request::<()>(&Request::Confirm(offer))?;
        }
        if self.wait && inbox.messages.is_empty() {
            return Err(Error::new(ErrorCode::TimedOut, "no mail came in time."));
        }
        if inbox.left > 0 && !self.wait {
            output::note(&format!(
                "{} more open message(s) not shown. Acknowledge or answer these, then fetch again.",
                inbox.left
            ));
        }
        Ok(ExitCode::SUCCESS)
    }
}
