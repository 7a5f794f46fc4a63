//! Answers a [`Query`] from the mailbox. Only the rows on screen are read whole.

use courier_core::Result;
use courier_core::mailbox::{Direction, Listing, Scope, Sort, Source, View};
use courier_core::model::{MessageState, Standing, Status};
use courier_core::workspace::WorkspaceStatus;

use crate::pane::{Content, chosen};
use crate::snapshot::{
    Anchor, Cursor, Detail, ListQuery, Page, Query, Row, SessionRow, Snapshot, Summary, Total,
};
use crate::workspace::{self, WorkspaceRow};

/// How many index entries are read on each side of the selection, to move it and to number it.
const REACH: usize = 1_000;
const LATEST_EVENTS: usize = 60;
const TASKS_IN_DETAIL: usize = 20;

/// The part of a list around its selection.
struct Stretch {
    anchors: Vec<Anchor>,
    selected: usize,
    /// The index of the first anchor in the whole list.
    offset: Option<usize>,
    total: Total,
    /// The rows themselves, for a list that is not the mailbox's.
    given: Vec<WorkspaceRow>,
}

pub fn snapshot(view: &View, query: &Query) -> Result<Snapshot> {
    let pages: Vec<_> = query
        .lists
        .iter()
        .map(|list| Ok((list.pane, page(view, list, &query.workspaces)?)))
        .collect::<Result<_>>()?;
    let focused = pages.iter().find(|(pane, _)| *pane == query.focus);
    let detail = detail(view, focused.and_then(|(_, page)| page.selection()))?;
    Ok(Snapshot { summary: summary(view)?, pages, detail })
}

fn summary(view: &View) -> Result<Summary> {
    Ok(Summary {
        messages: view.message_counts(Scope::All)?,
        jobs: view.job_counts()?,
        throughput: view.throughput()?,
        most_urgent: most_urgent(view)?,
        bindings: view.bindings()?,
    })
}

fn most_urgent(view: &View) -> Result<Option<Status>> {
    let listing =
        Listing { source: Source::Jobs(Standing::ATTENTION), sort: Sort::ByState, search: "" };
    let first = view.walk(&listing, None, Direction::Down, 1)?.pop();
    first.map_or(Ok(None), |place| view.status_at(place))
}

fn detail(view: &View, row: Option<&Row>) -> Result<Detail> {
    let mut detail = Detail::default();
    match row {
        Some(Row::Mail(status)) => {
            let message = &status.message;
            detail.events = view.events_of(&message.id)?;
            // Those of a finished task may have been pruned.
            for id in &message.after {
                detail.earlier.extend(view.find_status(id)?);
            }
            detail.followers = view.statuses_of(&view.followers_of(&message.id)?)?;
            if let Some(first) = &message.thread {
                detail.thread = view.thread(first, TASKS_IN_DETAIL)?;
            }
        }
        Some(Row::Session(row)) => {
            detail.open_tasks = view.open_mail(&row.session.key(), TASKS_IN_DETAIL)?;
            detail.open_tasks.retain(|message| !message.kind.is_notice());
        }
        Some(Row::Workspace(_)) => {}
        None => {
            let before = view.last_event_seq()?.saturating_sub(LATEST_EVENTS as u64);
            detail.events = view.events_after(before, LATEST_EVENTS)?
        }
    }
    Ok(detail)
}

fn page(view: &View, query: &ListQuery, workspaces: &WorkspaceStatus) -> Result<Page> {
    let Stretch { anchors, selected, offset, total, given } = stretch(view, query, workspaces)?;
    let Cursor { step, line, .. } = query.cursor;
    let selected = selected.saturating_add_signed(step).min(anchors.len().saturating_sub(1));
    let height = query.height.max(1);
    let line = line.map_or(selected, |line| line.saturating_add_signed(step)).min(height - 1);
    let first = selected.saturating_sub(line).min(anchors.len().saturating_sub(height));
    let mut rows = Vec::new();
    for anchor in anchors.into_iter().skip(first).take(height) {
        rows.extend(row(view, &anchor, &given)?.map(|row| (anchor, row)));
    }
    let position = offset.map(|offset| offset + selected);
    Ok(Page { rows, selected: selected - first, position, total })
}

fn stretch(view: &View, query: &ListQuery, workspaces: &WorkspaceStatus) -> Result<Stretch> {
    let (lens, anchor) = (&query.lens, &query.cursor.anchor);
    match query.pane.spec().content {
        Content::Mail { filters, sorts } => {
            let (source, sort) = (chosen(filters, lens.filter).1, chosen(sorts, lens.sort).1);
            mail_around(view, &Listing { source, sort, search: &lens.search }, anchor)
        }
        Content::Sessions { filters, sorts } => {
            let (filter, sort) = (chosen(filters, lens.filter).1, chosen(sorts, lens.sort).1);
            let keys = view.session_keys(filter, sort, &lens.search)?;
            let selected = match anchor {
                Anchor::Session(key, index) => {
                    keys.iter().position(|other| other == key).unwrap_or(*index)
                }
                Anchor::Bottom => keys.len(),
                _ => 0,
            };
            let total = Total::Exactly(keys.len());
            let anchors = keys.into_iter().zip(0..).map(|(key, index)| Anchor::Session(key, index));
            Ok(Stretch {
                anchors: anchors.collect(),
                selected,
                offset: Some(0),
                total,
                given: Vec::new(),
            })
        }
        Content::Workspace { filters } => Ok(all_of(
            workspace::rows(workspaces, chosen(filters, lens.filter).1, &lens.search),
            anchor,
        )),
    }
}

fn all_of(given: Vec<WorkspaceRow>, anchor: &Anchor) -> Stretch {
    let selected = match anchor {
        Anchor::Workspace(id, index) => {
            given.iter().position(|row| row.id == *id).unwrap_or(*index)
        }
        Anchor::Bottom => given.len(),
        _ => 0,
    };
    let anchors = given
        .iter()
        .zip(0..)
        .map(|(row, index)| Anchor::Workspace(row.id.clone(), index))
        .collect();
    Stretch { anchors, selected, offset: Some(0), total: Total::Exactly(given.len()), given }
}

fn mail_around(view: &View, listing: &Listing, anchor: &Anchor) -> Result<Stretch> {
    let walk = |from, direction| view.walk(listing, from, direction, REACH);
    let (above, below) = match anchor {
        Anchor::Mail(place) => {
            let place = Some(view.follow(listing, *place)?);
            (walk(place, Direction::Up)?, walk(place, Direction::Down)?)
        }
        Anchor::Bottom => (walk(None, Direction::Up)?, Vec::new()),
        _ => (Vec::new(), walk(None, Direction::Down)?),
    };
    let (reaches_top, reaches_bottom) = (above.len() < REACH, below.len() < REACH);
    let (selected, seen) = (above.len(), above.len() + below.len());
    let total = match listing.search {
        "" => Total::Exactly(view.size_of(listing.source)? as usize),
        _ if reaches_top && reaches_bottom => Total::Exactly(seen),
        _ => Total::AtLeast(REACH),
    };
    let offset = match total {
        _ if reaches_top => Some(0),
        Total::Exactly(total) if reaches_bottom => total.checked_sub(seen),
        _ => None,
    };
    let anchors = above.into_iter().rev().chain(below).map(Anchor::Mail).collect();
    Ok(Stretch { anchors, selected, offset, total, given: Vec::new() })
}

fn row(view: &View, anchor: &Anchor, given: &[WorkspaceRow]) -> Result<Option<Row>> {
    Ok(match anchor {
        Anchor::Mail(place) => view.status_at(*place)?.map(|status| Row::Mail(status.into())),
        Anchor::Session(key, _) => {
            let open_tasks = view.message_counts(Scope::To(key))?.of(&MessageState::OPEN);
            view.session(key)?
                .map(|session| Row::Session(SessionRow { session, open_tasks }.into()))
        }
        Anchor::Workspace(_, index) => {
            given.get(*index).map(|row| Row::Workspace(row.clone().into()))
        }
        Anchor::Top | Anchor::Bottom => None,
    })
}
