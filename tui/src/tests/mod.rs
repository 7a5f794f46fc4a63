//! The console without a terminal: real queries on a real mailbox, keys in, screens out.

mod behaviour;
mod office;
mod screens;
mod workspace;

use courier_core::protocol::Request;
use crossterm::event::{Event as Input, KeyCode};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::layout::Size;

use self::office::Office;
use crate::intent::{Decision, Deed};
use crate::state::App;
use crate::update::{Effect, Event};
use crate::{Access, Options, draw, load};

/// Stands in for the runtime, and keeps the decisions that it would have sent.
struct Console<'a> {
    office: &'a Office,
    app: App,
    decisions: Vec<Decision>,
    rings: usize,
}

impl<'a> Console<'a> {
    fn open(office: &'a Office, width: u16, height: u16) -> Self {
        let options = Options { access: Access::Operator, banner: None };
        let app = App::new(options, Size::new(width, height), office.now());
        let mut console = Self { office, app, decisions: Vec::new(), rings: 0 };
        console.send(Event::WorkerAnswered(Some(office.worker())));
        console
    }

    fn send(&mut self, event: Event) -> &mut Self {
        let effects = self.app.update(event, self.office.now());
        self.carry_out(effects)
    }

    fn carry_out(&mut self, effects: Vec<Effect>) -> &mut Self {
        let office = self.office;
        for effect in effects {
            match effect {
                Effect::Load(query) => {
                    let mut snapshot = office
                        .read(|view| load::snapshot(view, &query, load::attention(view)?, None));
                    // The office does everything in one instant.
                    if snapshot.pages.iter().any(|(_, page)| page.selection().is_some()) {
                        let steps = snapshot.detail.events.iter_mut().zip(0..);
                        steps
                            .for_each(|(event, step)| event.at.0 += f64::from(step * step) * 1.001);
                    }
                    self.send(Event::Loaded(query.generation, Ok(snapshot.into())));
                }
                Effect::Prepare(intent) => {
                    self.send(Event::Prepared(Ok(office
                        .read(|view| intent.dialog(view, office.now()))
                        .into())));
                }
                Effect::Perform(decisions) => self.decisions.extend(decisions),
                Effect::Ring => self.rings += 1,
                Effect::Visit(_) | Effect::Edit(_) | Effect::Copy(_) | Effect::Quit => {}
            }
        }
        self
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        keys.chars().fold(self, |console, letter| console.send(key(letter)))
    }

    fn selected(&self) -> String {
        self.app.selection().unwrap().id().to_owned()
    }

    fn screen(&self) -> String {
        let Size { width, height } = self.app.size;
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| draw::draw(&self.app, frame)).unwrap();
        let shown = terminal.backend().to_string();
        let lines = shown.lines().filter_map(|line| line.split(" Hidden by multi-width").next());
        let lines: Vec<_> = lines.map(|line| line.trim_matches('"').trim_end()).collect();
        self.office.with_steady_ids(lines.join("\n"))
    }
}

fn key(letter: char) -> Event {
    let code = match letter {
        '\n' => KeyCode::Enter,
        '\x1b' => KeyCode::Esc,
        '\t' => KeyCode::Tab,
        _ => KeyCode::Char(letter),
    };
    Event::Input(Input::Key(code.into()))
}

impl Decision {
    fn request(&self) -> &Request {
        let Deed::Request(request) = &self.deed else { panic!("{self:?} is not for the worker") };
        request
    }
}
