//! Answers a [`Query`] from the mailbox. Only the rows on screen are read whole.

use courier_core::Result;
use courier_core::agents::{KeeperRequest, Picture, Roster, State};
use courier_core::mailbox::{Direction, Found, Listing, Manner, Scope, Search, Source, View};
use courier_core::model::{Item, MessageState, Standing, Subject};
use courier_core::search_model::Meaning;
use courier_core::wire;
use courier_core::workspace::WorkspaceStatus;

use crate::pane::{Content, Pane, chosen};
use crate::snapshot::{
    Anchor, Cursor, Detail, ListQuery, Page, Query, Row, Snapshot, Summary, Total,
};
use crate::workspace;
use crate::{agents, plans};

/// How many index entries are read on each side of the selection, to move it and to number it.
const REACH: usize = 1_000;
const LATEST_EVENTS: usize = 60;
const FAILED_MEMORIES: usize = 20;
/// The header counts the rest.
const ITEMS: usize = 100;
const TASKS_IN_DETAIL: usize = 20;

/// What the lists need that does not come from their own queries.
#[derive(Clone, Copy)]
struct Given<'a> {
    items: &'a [Item],
    workspaces: &'a WorkspaceStatus,
    /// Of the text that the list of messages is searched for.
    meaning: Option<&'a Meaning>,
}

/// The part of a list around its selection.
struct Stretch {
    anchors: Vec<Anchor>,
    selected: usize,
    /// The index of the first anchor in the whole list.
    offset: Option<usize>,
    total: Total,
    /// The rows themselves, for a list that is read whole.
    rows: Vec<Row>,
}

impl Stretch {
    /// A list that is read whole. `kept` is where the former selection is now, if there was one.
    fn whole(anchors: impl Iterator<Item = Anchor>, former: &Anchor, kept: Option<usize>) -> Self {
        let anchors: Vec<_> = anchors.collect();
        let selected = if *former == Anchor::Bottom { anchors.len() } else { kept.unwrap_or(0) };
        let total = Total::Exactly(anchors.len());
        Self { anchors, selected, offset: Some(0), total, rows: Vec::new() }
    }
}

/// Read first and apart, since the worker is then asked what each approval would grant.
pub fn attention(view: &View) -> Result<wire::Page<Item>> {
    view.attention(None, ITEMS)
}

pub fn snapshot(
    view: &View,
    query: &Query,
    attention: wire::Page<Item>,
    meaning: Option<&Meaning>,
) -> Result<Snapshot> {
    let given = Given { items: &attention.items, workspaces: &query.workspaces, meaning };
    let pages: Vec<_> = query
        .lists
        .iter()
        .map(|list| Ok((list.pane, page(view, list, given)?)))
        .collect::<Result<_>>()?;
    let focused = pages.iter().find(|(pane, _)| *pane == query.focus);
    let detail = detail(view, focused.and_then(|(_, page)| page.selection()))?;
    Ok(Snapshot { summary: summary(view, attention)?, pages, detail })
}

/// Apart from the mailbox's transaction, which must not wait for a keeper.
pub fn add_screen(roster: &Roster, detail: &mut Detail) {
    detail.screen = detail.agent.as_ref().and_then(|agent| match &agent.state {
        State::Failed { screen, .. } => Some(screen.clone()),
        _ => Some(roster.address(&agent.id).ok()?.ask::<Picture>(KeeperRequest::Look).ok()?.text),
    });
}

fn summary(view: &View, attention: wire::Page<Item>) -> Result<Summary> {
    Ok(Summary {
        messages: view.message_counts(Scope::All)?,
        jobs: view.standing_counts()?,
        throughput: view.throughput()?,
        attention,
        gone_sessions: view.gone_count()?,
        has_plans: plans::is_in_use(view)?,
        bindings: view.bindings()?,
    })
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
        Some(Row::Agent(row)) => {
            if let Some(Item { subject: Subject::Message(id), .. }) = &row.need {
                detail.subject = view.find_status(id)?.map(|status| status.message);
            }
            if let Some(session) = row.session() {
                detail.agent = view.agents().hosting(session)?;
                detail.open_tasks = view.open_mail(&session.party(), TASKS_IN_DETAIL)?;
                detail.open_tasks.retain(|message| !message.kind.is_notice());
                detail
                    .open_tasks
                    .extend(row.agent.iter().filter_map(|agent| agent.at_gate.clone()));
            }
        }
        Some(Row::Plan(row)) => {
            let task = row.step().and_then(|step| step.message_id.as_ref());
            detail.subject = task
                .map(|id| view.find_status(id))
                .transpose()?
                .flatten()
                .map(|status| status.message);
        }
        Some(Row::Workspace(_) | Row::Pattern(_) | Row::Memory(_)) => {}
        None => {
            let before = view.last_event_seq()?.saturating_sub(LATEST_EVENTS as u64);
            detail.events = view.events_after(before, LATEST_EVENTS)?
        }
    }
    Ok(detail)
}

fn page(view: &View, query: &ListQuery, given: Given) -> Result<Page> {
    let Stretch { anchors, selected, offset, total, rows: whole } = stretch(view, query, given)?;
    let Cursor { step, line, .. } = query.cursor;
    let selected = selected.saturating_add_signed(step).min(anchors.len().saturating_sub(1));
    let height = query.height.max(1);
    let line = line.map_or(selected, |line| line.saturating_add_signed(step)).min(height - 1);
    let first = selected.saturating_sub(line).min(anchors.len().saturating_sub(height));
    let mut rows = Vec::new();
    for anchor in anchors.into_iter().skip(first).take(height) {
        rows.extend(row(view, &anchor, given.items, &whole)?.map(|row| (anchor, row)));
    }
    let position = offset.map(|offset| offset + selected);
    Ok(Page { rows, selected: selected - first, position, total })
}

fn stretch(view: &View, query: &ListQuery, given: Given) -> Result<Stretch> {
    let (lens, anchor) = (&query.lens, &query.cursor.anchor);
    match query.pane.spec().content {
        Content::Mail { filters, sorts } => {
            let (source, sort) = (chosen(filters, lens.filter).1, chosen(sorts, lens.sort).1);
            let listing = Listing { source, sort, search: &lens.search };
            match source {
                Source::Messages(states) if !lens.search.is_empty() => {
                    ranked(view, &lens.search, given.meaning, states, anchor)
                }
                Source::Deliveries(standings)
                    if query.pane == Pane::Held
                        && standings.contains(&Standing::Blocked)
                        && lens.search.is_empty() =>
                {
                    below_failed_memories(view, mail_around(view, &listing, anchor)?, anchor)
                }
                _ => mail_around(view, &listing, anchor),
            }
        }
        Content::Agents { filters, sorts } => {
            let choice = (chosen(filters, lens.filter).1, chosen(sorts, lens.sort).1);
            let keys = agents::keys(view, given.items, choice, &lens.search)?;
            let kept = match anchor {
                Anchor::Agent(key, index) => key.position_in(&keys).or(Some(*index)),
                _ => None,
            };
            let anchors = keys.into_iter().zip(0..).map(|(key, index)| Anchor::Agent(key, index));
            Ok(Stretch::whole(anchors, anchor, kept))
        }
        Content::Workspace { filters } => {
            let rows =
                workspace::rows(given.workspaces, chosen(filters, lens.filter).1, &lens.search);
            Ok(all_of(rows.into_iter().map(|row| Row::Workspace(row.into())).collect(), anchor))
        }
        Content::Plans { filters } => {
            let rows = plans::rows(view, chosen(filters, lens.filter).1, &lens.search)?;
            Ok(all_of(rows.into_iter().map(Row::Plan).collect(), anchor))
        }
    }
}

fn all_of(rows: Vec<Row>, anchor: &Anchor) -> Stretch {
    let kept = match anchor {
        Anchor::Listed(id, index) => rows.iter().position(|it| it.id() == id).or(Some(*index)),
        _ => None,
    };
    let anchors =
        rows.iter().zip(0..).map(|(row, index)| Anchor::Listed(row.id().to_owned(), index));
    let stretch = Stretch::whole(anchors, anchor, kept);
    Stretch { rows, ..stretch }
}

/// The best matches first, with the patterns that match.
fn ranked(
    view: &View,
    text: &str,
    meaning: Option<&Meaning>,
    states: &'static [MessageState],
    anchor: &Anchor,
) -> Result<Stretch> {
    let hits = view.hits(&Search {
        text,
        meaning,
        project: None,
        manner: Manner::Narrowing(states),
        limit: REACH,
    })?;
    let kept = match anchor {
        Anchor::Hit(hit, index) => hits.iter().position(|it| it == hit).or(Some(*index)),
        _ => None,
    };
    let total = if hits.len() < REACH { Total::Exactly(hits.len()) } else { Total::AtLeast(REACH) };
    let anchors = hits.into_iter().zip(0..).map(|(hit, index)| Anchor::Hit(hit, index));
    Ok(Stretch { total, ..Stretch::whole(anchors, anchor, kept) })
}

fn below_failed_memories(view: &View, mut stretch: Stretch, anchor: &Anchor) -> Result<Stretch> {
    let failed: Vec<_> = view
        .memories_in_trouble(FAILED_MEMORIES)?
        .items
        .iter()
        .map(|memory| Anchor::Memory(memory.seq))
        .collect();
    if let Total::Exactly(total) = &mut stretch.total {
        *total += failed.len();
    }
    if stretch.offset != Some(0) {
        return Ok(Stretch {
            offset: stretch.offset.map(|offset| offset + failed.len()),
            ..stretch
        });
    }
    stretch.selected = match anchor {
        Anchor::Mail(_) | Anchor::Bottom => stretch.selected + failed.len(),
        _ => failed.iter().position(|other| other == anchor).unwrap_or(0),
    };
    stretch.anchors.splice(..0, failed);
    Ok(stretch)
}

fn mail_around(view: &View, listing: &Listing, anchor: &Anchor) -> Result<Stretch> {
    let walk = |from, direction| view.walk(listing, from, direction, REACH);
    let place = match anchor {
        Anchor::Mail(place) => Some(*place),
        Anchor::Hit(hit, _) => hit.place(),
        _ => None,
    };
    let (above, below) = match (place, anchor) {
        (Some(place), _) => {
            let place = Some(view.follow(listing, place)?);
            (walk(place, Direction::Up)?, walk(place, Direction::Down)?)
        }
        (_, Anchor::Bottom) => (walk(None, Direction::Up)?, Vec::new()),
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
    Ok(Stretch { anchors, selected, offset, total, rows: Vec::new() })
}

fn row(view: &View, anchor: &Anchor, items: &[Item], whole: &[Row]) -> Result<Option<Row>> {
    Ok(match anchor {
        Anchor::Mail(place) => view.status_at(*place)?.map(|status| Row::Mail(status.into())),
        Anchor::Agent(key, _) => key.row(view, items)?.map(|row| Row::Agent(row.into())),
        Anchor::Listed(_, index) => whole.get(*index).cloned(),
        Anchor::Hit(hit, _) => view.found(*hit)?.map(|found| match found {
            Found::Message(status) => Row::Mail(status),
            Found::Pattern(pattern) => Row::Pattern(pattern),
        }),
        Anchor::Memory(seq) => view.memory_at(*seq)?.map(|memory| Row::Memory(memory.into())),
        Anchor::Top | Anchor::Bottom => None,
    })
}
