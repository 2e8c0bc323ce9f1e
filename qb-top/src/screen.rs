//! The screen, from the top: totals, alerts, cores, the chosen table, and the keys.

use std::collections::VecDeque;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Sparkline, Wrap};

use crate::alerts::alerts;
use crate::app::App;
use crate::snapshot::{Core, Snapshot};
use crate::table::{cut, time};
use crate::views::{View, state, store_line};

const KEYS: &str = "q quit  1-9 view  ↑↓ scroll  s sort  r reverse  / filter";
const CORE_WIDTH: u16 = 40;

pub fn draw(frame: &mut Frame<'_>, app: &mut App) {
    let area = frame.area();
    let Some(snapshot) = &app.snapshot else {
        let why = app.error.as_deref().unwrap_or_default();
        let text = format!("Connecting to {}. Press q to quit.\n\n{why}", app.path);
        return frame.render_widget(Paragraph::new(text).wrap(Wrap { trim: true }), area);
    };
    let totals = Vec::from_iter(
        [header(app, snapshot)]
            .into_iter()
            .chain(store_line(snapshot).map(Line::from)),
    );
    let alerts = alert_lines(snapshot, area);
    let per_row = usize::from((area.width / CORE_WIDTH).max(1));
    let core_rows = snapshot.cores.len().div_ceil(per_row);
    let [top, alert_area, cores, _, tabs, body, bottom] = Layout::vertical([
        Constraint::Length(totals.len() as u16),
        Constraint::Length(alerts.len() as u16),
        Constraint::Length(core_rows.min(usize::from(area.height / 6)) as u16),
        Constraint::Length(1),
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(1),
    ])
    .areas(area);
    frame.render_widget(Paragraph::new(totals), top);
    frame.render_widget(Paragraph::new(alerts), alert_area);
    draw_cores(frame, cores, per_row, snapshot, &app.loads);
    frame.render_widget(tab_line(app.view), tabs);

    let mut lines = app.table(snapshot).lines(body.width.into());
    let titles = Line::from(lines.remove(0)).bold();
    let room = usize::from(body.height.saturating_sub(1));
    app.first_row = app.first_row.min(lines.len().saturating_sub(room));
    let rows = lines.into_iter().skip(app.first_row).map(Line::from);
    let lines: Vec<_> = [titles].into_iter().chain(rows).collect();
    frame.render_widget(Paragraph::new(lines), body);
    frame.render_widget(footer(app), bottom);
}

fn header(app: &App, snapshot: &Snapshot) -> Line<'static> {
    if let Some(error) = &app.error {
        return Line::from(format!(
            "RECONNECTING, and showing the last snapshot: {error}"
        ))
        .black()
        .on_yellow();
    }
    let rate = app
        .events_per_second
        .map(|rate| format!("  {rate:.0} events/s"));
    let text = format!(
        "qb-top  pid {}  up {}  {} actors  {} waiting{}",
        snapshot.pid,
        time(snapshot.uptime_seconds),
        snapshot.total(|core| core.actors),
        snapshot.total(|core| core.waiting.unwrap_or(0)),
        rate.unwrap_or_default(),
    );
    Line::from(text).bold()
}

fn alert_lines(snapshot: &Snapshot, screen: Rect) -> Vec<Line<'static>> {
    let (mut alerts, room) = (alerts(snapshot), usize::from(screen.height / 4).max(2));
    if alerts.len() > room {
        let more = alerts.drain(room - 1..).count();
        alerts.push(format!("         and {more} more, which --once prints"));
    }
    let line = |alert: String| Line::from(cut(&alert, screen.width.into())).red();
    alerts.into_iter().map(line).collect()
}

/// If not all fit, those that are in trouble or have most load.
fn draw_cores(
    frame: &mut Frame<'_>,
    area: Rect,
    per_row: usize,
    snapshot: &Snapshot,
    loads: &[VecDeque<f64>],
) {
    let mut cores: Vec<_> = snapshot.cores.iter().zip(loads).collect();
    let concern = |core: &Core| core.load + f64::from(core.is_blocked || core.has_failed);
    cores.sort_by(|a, b| concern(b.0).total_cmp(&concern(a.0)));
    cores.truncate(per_row * usize::from(area.height));
    cores.sort_by_key(|(core, _)| core.index);
    let columns = Layout::horizontal(vec![Constraint::Fill(1); per_row]).spacing(2);
    let places = area.rows().flat_map(|row| columns.split(row).to_vec());
    for ((core, loads), place) in cores.into_iter().zip(places) {
        let (figure, colour) = match state(core) {
            "running" => (format!("{:.0}%", core.load * 100.0), Color::Green),
            state => (state.to_owned(), Color::Red),
        };
        let label = format!("core {:<2} {figure:>7} ", core.index);
        let parts = [Constraint::Length(label.len() as u16), Constraint::Fill(1)];
        let [label_area, history] = Layout::horizontal(parts).areas(place);
        let shown = loads
            .iter()
            .skip(loads.len().saturating_sub(history.width.into()));
        // An idle second still has a bar, so that it shows how far the history goes.
        let bars = shown.map(|load| (load * 8.0).round().max(1.0) as u64);
        frame.render_widget(label, label_area);
        frame.render_widget(Sparkline::default().data(bars).max(8).fg(colour), history);
    }
}

fn tab_line(shown: View) -> Line<'static> {
    let tab = |view: View| {
        let tab = format!("{} {}", view as usize + 1, view.title());
        [
            if view == shown {
                tab.reversed()
            } else {
                tab.into()
            },
            " ".into(),
        ]
    };
    View::ALL.into_iter().flat_map(tab).collect()
}

fn footer(app: &App) -> Line<'static> {
    if app.is_typing {
        return Line::from(format!(
            "filter: {}▏  Enter keeps it, Esc clears it",
            app.filter
        ));
    }
    let choices = [
        (app.sort).map(|column| format!("[by {}] ", app.view.columns()[column].title())),
        app.is_reversed.then(|| "[reversed] ".to_owned()),
        (!app.filter.is_empty()).then(|| format!("[/{}] ", app.filter)),
    ];
    let choices: String = choices.into_iter().flatten().collect();
    Line::from_iter([choices.bold(), KEYS.dim()])
}
