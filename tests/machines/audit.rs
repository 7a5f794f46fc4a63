//! Counts what has gone wrong in a fault run, from the mailboxes themselves.

use std::collections::HashMap;

use rusqlite::{Connection, OpenFlags};

use crate::support::Sandbox;

crate::tests![the_audit_counts_each_kind_of_fault];

/// A task of the run. Its body is `NUMBER SENDERS_MACHINE ALIAS@MACHINE`, and so says where it must go.
#[derive(Clone)]
pub struct Row {
    /// Whose mailbox has it.
    pub machine: String,
    pub body: String,
    pub sender: String,
    pub receiver: String,
    pub result: Option<String>,
    /// Whether the result has come with the task's own files.
    pub has_its_files: bool,
    pub result_notices: u64,
}

#[derive(Debug, Default, PartialEq)]
pub struct Counts {
    pub lost: usize,
    pub doubled: usize,
    pub misdirected: usize,
}

pub fn rows_of(name: &str, machine: &Sandbox) -> Vec<Row> {
    let mailbox =
        Connection::open_with_flags(&machine.db, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let sql = "WITH told AS MATERIALIZED (SELECT about, count(*) AS times FROM notices WHERE about_state = 'completed' GROUP BY about)
               SELECT body, sender, party, text, r.attachments IS t.attachments, coalesce(times, 0) FROM tasks t
               JOIN assignments a ON a.task = seq LEFT JOIN reports r ON r.task = seq LEFT JOIN told ON about = id";
    let mut query = mailbox.prepare(sql).unwrap();
    let rows = query.query_map([], |row| {
        let (body, sender, receiver, result, has_its_files, result_notices) = row.try_into()?;
        Ok(Row {
            machine: name.into(),
            body,
            sender,
            receiver,
            result,
            has_its_files,
            result_notices,
        })
    });
    rows.unwrap().map(Result::unwrap).collect()
}

pub fn result_for(body: &str, receiver: &str) -> String {
    format!("{receiver} did {body}")
}

pub fn count(bodies: &[String], rows: &[Row]) -> Counts {
    let mut by_body: HashMap<_, Vec<_>> = HashMap::new();
    rows.iter().for_each(|row| by_body.entry(&row.body).or_default().push(row));
    let mut counts = Counts::default();
    for body in bodies {
        let [_, from, to] = body.split(' ').collect::<Vec<_>>()[..] else { panic!("{body}") };
        let (alias, machine) = to.split_once('@').unwrap();
        let (sent, arrived): (Vec<&Row>, Vec<&Row>) = by_body
            .remove(body)
            .unwrap_or_default()
            .into_iter()
            .partition(|row| row.sender == "shell/lead");
        let is_done =
            |row: &&Row| row.result.is_some() && row.has_its_files && row.result_notices > 0;
        let is_in_place = |row: &&Row| {
            (&*row.machine, &row.receiver, &row.sender)
                == (machine, &format!("shell/{alias}"), &format!("shell/lead@{from}"))
        };
        let has_wrong_result =
            |row: &&Row| row.result.as_ref().is_some_and(|it| *it != result_for(body, to));
        counts.lost += usize::from(arrived.is_empty() || !sent.iter().any(is_done));
        counts.doubled += usize::from(
            sent.len().max(arrived.len()) > 1 || sent.iter().any(|row| row.result_notices > 1),
        );
        counts.misdirected +=
            usize::from(!arrived.iter().all(is_in_place) || sent.iter().any(has_wrong_result));
    }
    counts.misdirected += by_body.len();
    counts
}

fn the_audit_counts_each_kind_of_fault() {
    let body = "7 a ada@b".to_owned();
    let sent = Row {
        machine: "a".into(),
        result: Some(result_for(&body, "ada@b")),
        body: body.clone(),
        sender: "shell/lead".into(),
        receiver: "shell/ada@b".into(),
        has_its_files: true,
        result_notices: 1,
    };
    let arrived = Row {
        machine: "b".into(),
        sender: "shell/lead@a".into(),
        receiver: "shell/ada".into(),
        result_notices: 0,
        ..sent.clone()
    };
    let after = |change: fn(&mut Vec<Row>)| {
        let mut rows = vec![sent.clone(), arrived.clone()];
        change(&mut rows);
        let Counts { lost, doubled, misdirected } = count(std::slice::from_ref(&body), &rows);
        [lost, doubled, misdirected]
    };
    assert_eq!(after(|_| {}), [0, 0, 0]);
    assert_eq!(after(|rows| rows[0].result = None), [1, 0, 0]);
    assert_eq!(after(|rows| rows[0].has_its_files = false), [1, 0, 0]);
    assert_eq!(after(|rows| rows.push(rows[1].clone())), [0, 1, 0]);
    assert_eq!(after(|rows| rows[0].result_notices = 2), [0, 1, 0]);
    assert_eq!(after(|rows| rows[1].machine = "c".into()), [0, 0, 1]);
    assert_eq!(after(|rows| rows[0].result = Some("another's".into())), [0, 0, 1]);
}
