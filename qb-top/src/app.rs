//! What is known of the engine, and what the user has chosen to see.

use std::collections::VecDeque;
use std::path::Path;

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::client::Update;
use crate::snapshot::Snapshot;
use crate::table::Table;
use crate::text::escape;
use crate::views::View;

const HISTORY: usize = 240;
const PAGE: usize = 10;

pub struct App {
    pub(crate) path: String,
    /// It stays while the connection is lost, since the last one may tell why.
    pub(crate) snapshot: Option<Snapshot>,
    pub(crate) error: Option<String>,
    /// By core, oldest first.
    pub(crate) loads: Vec<VecDeque<f64>>,
    pub(crate) events_per_second: Option<f64>,
    pub(crate) view: View,
    /// `None` keeps the engine's order.
    pub(crate) sort: Option<usize>,
    pub(crate) is_reversed: bool,
    pub(crate) filter: String,
    pub(crate) is_typing: bool,
    pub(crate) first_row: usize,
    has_quit: bool,
}

impl App {
    pub fn new(path: &Path) -> Self {
        Self {
            path: escape(&path.to_string_lossy()),
            snapshot: None,
            error: None,
            loads: Vec::new(),
            events_per_second: None,
            view: View::Actors,
            sort: None,
            is_reversed: false,
            filter: String::new(),
            is_typing: false,
            first_row: 0,
            has_quit: false,
        }
    }

    pub fn has_quit(&self) -> bool {
        self.has_quit
    }

    pub fn update(&mut self, update: Update) {
        let new = match update {
            Ok(snapshot) => snapshot,
            Err(error) => return self.error = Some(escape(&error.to_string())),
        };
        // After a new connection it may be another engine.
        let was_connected = self.error.take().is_none();
        let old = self.snapshot.take().filter(|_| was_connected);
        self.events_per_second = old.map(|old| {
            let handled = |snapshot: &Snapshot| snapshot.total(|core| core.handled) as f64;
            (handled(&new) - handled(&old)) / (new.uptime_seconds - old.uptime_seconds)
        });
        if !was_connected {
            self.loads.clear();
        }
        self.loads.resize_with(new.cores.len(), VecDeque::new);
        for (loads, core) in self.loads.iter_mut().zip(&new.cores) {
            if loads.len() == HISTORY {
                loads.pop_front();
            }
            loads.push_back(core.load);
        }
        self.snapshot = Some(new);
    }

    pub fn press(&mut self, key: KeyEvent) {
        let views = View::ALL.len();
        match key.code {
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => self.has_quit = true,
            KeyCode::Esc => (self.filter, self.is_typing) = (String::new(), false),
            KeyCode::Enter => self.is_typing = false,
            KeyCode::Backspace if self.is_typing => _ = self.filter.pop(),
            KeyCode::Char(typed) if self.is_typing => self.filter += &escape(&typed.to_string()),
            KeyCode::Char(typed) => self.command(typed.to_ascii_lowercase()),
            KeyCode::Tab | KeyCode::Right => self.show((self.view as usize + 1) % views),
            KeyCode::BackTab | KeyCode::Left => self.show((self.view as usize + views - 1) % views),
            KeyCode::Down => self.first_row += 1,
            KeyCode::Up => self.first_row = self.first_row.saturating_sub(1),
            KeyCode::PageDown => self.first_row += PAGE,
            KeyCode::PageUp => self.first_row = self.first_row.saturating_sub(PAGE),
            _ => {}
        }
    }

    fn command(&mut self, letter: char) {
        // A tree has one order.
        let may_sort = self.view != View::Tree;
        match letter {
            'q' => self.has_quit = true,
            '/' => self.is_typing = true,
            's' if may_sort => {
                let next = self.sort.map_or(0, |column| column + 1);
                (self.sort, self.first_row) =
                    ((next < self.view.columns().len()).then_some(next), 0);
            }
            'r' if may_sort => self.is_reversed ^= true,
            '1'..='9' => self.show(letter as usize - '1' as usize),
            _ => {}
        }
    }

    fn show(&mut self, view: usize) {
        self.view = View::ALL[view];
        (self.sort, self.is_reversed, self.first_row) = (None, false, 0);
    }

    pub(crate) fn table(&self, snapshot: &Snapshot) -> Table {
        let mut table = self.view.table(snapshot);
        table.filter(&self.filter);
        if let Some(column) = self.sort {
            table.sort(column);
        }
        if self.is_reversed {
            table.rows.reverse();
        }
        table
    }
}
