//! Takes over the mail of a harness-courier mailbox.

use courier_core::Result;
use courier_core::mailbox::{Imported, LegacyFiles, LegacySnapshot};

use super::Call;
use crate::runtime::blocking;

pub async fn import(call: &Call, files: LegacyFiles) -> Result<Imported> {
    let paths = call.worker().paths.clone();
    let source = blocking(move || LegacySnapshot::take(&files, &paths)).await??;
    call.worker().write(move |tx| tx.import(&source)).await
}
