use std::collections::HashSet;
use std::process::ExitCode;

use courier_core::client::{self, Watcher};
use courier_core::model::Item;
use courier_core::wire::Page;
use courier_core::{Result, Tag};

use super::input::Here;
use super::{Context, output, views};

#[derive(clap::Args)]
pub struct Args {
    /// Keep printing each new item; with --json, one to a line
    #[arg(long)]
    follow: bool,
    /// Only what concerns the tasks with this tag
    #[arg(long, value_name = "T")]
    tag: Option<Tag>,
    #[command(flatten)]
    here: Here,
    /// How many to show, the most urgent first
    #[arg(long, value_name = "N", default_value_t = 200)]
    limit: u32,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        client::refresh_sessions(&context.setup);
        if self.follow {
            return self.follow(context);
        }
        let mut page = self.list(context)?;
        client::complete_approvals(&context.setup, &mut page.items);
        context.show(&page, || {
            if page.total == 0 { "Nothing needs you.".into() } else { views::items(&page) }
        })
    }

    fn list(&self, context: &Context) -> Result<Page<Item>> {
        context
            .reader(self.here)?
            .read(|view| view.attention(self.tag.as_ref(), self.limit as usize))
    }

    fn follow(&self, context: &Context) -> Result<ExitCode> {
        /// The changes of a busy mailbox cost one look together.
        const REST: std::time::Duration = std::time::Duration::from_millis(250);
        let (mut watcher, mut shown) = (Watcher::new(&context.setup), HashSet::new());
        loop {
            let mut items = self.list(context)?.items;
            let earlier =
                std::mem::replace(&mut shown, items.iter().map(Item::fingerprint).collect());
            items.retain(|item| !earlier.contains(&item.fingerprint()));
            client::complete_approvals(&context.setup, &mut items);
            for item in &items {
                if context.json {
                    output::print_json(&serde_json::to_string(item)?)?
                } else {
                    output::print(&output::shown(&views::item(item)))?
                }
            }
            watcher.next_change();
            std::thread::sleep(REST);
        }
    }
}
