//! The JSON of an attention item.

use serde::{Serialize, Serializer};

use crate::model::{Item, ItemKind};
use crate::{Alias, MessageId, Timestamp};

#[derive(Serialize)]
struct ShownItem<'a> {
    id: String,
    kind: ItemKind,
    alias: &'a Option<Alias>,
    message_id: &'a Option<MessageId>,
    detail: &'a str,
    since: Timestamp,
    command: &'a Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    asks: &'a Option<String>,
}

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { kind, alias, message_id, detail, since, command, asks, .. } = self;
        let (id, kind, since) = (self.id(), *kind, *since);
        ShownItem { id, kind, alias, message_id, detail, since, command, asks }
            .serialize(serializer)
    }
}
