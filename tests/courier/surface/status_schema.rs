//! docs/status.schema.json, against what `courier status --json` prints.

use courier_core::Harness;
use courier_core::memory::MemoryState;
use courier_core::model::{
    CheckOutcome, HoldReason, ItemKind, Kind, MessageState, Route, StateCause, StateEvidence,
    StateName, TaskStage,
};
use courier_core::wire::{JobState, RoundOutcome};
use serde_json::{Value, json};

use crate::stored::populated;
use crate::support::{FakeKimi, Sandbox, Submit, eventually, text};

fn schema() -> Value {
    serde_json::from_str(include_str!("../../../docs/status.schema.json")).unwrap()
}

/// The published schema lets later releases add fields. This one must name all that there are.
fn forbid_unnamed_fields(schema: &mut Value) {
    if schema["type"] == "object" {
        schema["additionalProperties"] = json!(false);
    }
    let parts = schema.as_object_mut().into_iter().flat_map(|fields| fields.values_mut());
    parts.for_each(forbid_unnamed_fields);
}

/// `part` is empty for the whole schema, or else a fragment.
fn check(part: &str, document: &Value) -> Result<(), String> {
    const NAME: &str = "urn:courier:status";
    let (mut schema, mut compiled) = (schema(), boon::Schemas::new());
    forbid_unnamed_fields(&mut schema);
    let mut compiler = boon::Compiler::new();
    compiler.add_resource(NAME, schema).unwrap();
    let index = compiler.compile(&format!("{NAME}{part}"), &mut compiled).unwrap();
    compiled.validate(document, index).map_err(|faults| format!("{faults:#}"))
}

#[test]
fn a_mailbox_with_every_list_filled_and_each_of_its_messages_conform() {
    let sandbox = populated();
    let kimi = FakeKimi::start(&sandbox);
    kimi.state().submit = Submit::Hang;
    sandbox.open_session("kimi", "slow");
    sandbox.send("slow", "A wake that is still going out.");
    let status = eventually("every list has an item", || {
        let status = sandbox.json(&["status"]);
        let mut totals = status.as_object().unwrap().values().map(|list| &list["total"]);
        totals.all(|total| *total != 0).then_some(status)
    });
    check("", &status).unwrap();
    for message in sandbox.json(&["list"])["items"].as_array().unwrap() {
        check("#/$defs/status", &sandbox.status(&text(&message["id"]))).unwrap();
    }
    sandbox.kill_worker();
}

#[test]
fn no_mailbox_conforms_and_a_changed_field_does_not() {
    let status = Sandbox::new().json(&["status"]);
    check("", &status).unwrap();
    for (field, value) in [("counts", json!({})), ("held", json!([])), ("new", json!(1))] {
        let mut changed = status.clone();
        changed[field] = value;
        assert!(check("", &changed).is_err(), "{field}");
    }
}

#[test]
fn it_lists_every_name_of_every_state() {
    let schema = schema();
    for (name, all) in [
        ("harness", json!(Harness::ALL)),
        ("message_state", json!(MessageState::ALL)),
        ("kind", json!(Kind::ALL)),
        ("job_state", json!(JobState::ALL)),
        ("route", json!(Route::ALL)),
        ("hold_reason", json!(HoldReason::ALL)),
        ("agent_state", json!(StateName::ALL)),
        ("state_cause", json!(StateCause::ALL)),
        ("state_evidence", json!(StateEvidence::ALL)),
        ("item_kind", json!(ItemKind::ALL)),
        ("stage", json!(TaskStage::ALL)),
        ("round_outcome", json!(RoundOutcome::ALL)),
        ("check_outcome", json!(CheckOutcome::ALL)),
        ("memory_state", json!(MemoryState::ALL)),
    ] {
        assert_eq!(schema["$defs"][name]["enum"], all, "{name}");
    }
}
