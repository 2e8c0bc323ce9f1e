//! Parts of statements that both databases understand.

/// The columns of a `Schedule`.
macro_rules! schedule_columns {
    () => {
        "status, due, touched, tries, crashes"
    };
}

/// The columns of a `StoredEvent`, but for the event itself.
macro_rules! event_columns {
    () => {
        concat!(
            schedule_columns!(),
            ", id, sent, sender, reminder, asker, wire, period, trace"
        )
    };
}

/// The columns of an `EventRow` for an operator, whose event is cut to `SHOWN_CHARS`.
macro_rules! shown_columns {
    () => {
        concat!(
            event_columns!(),
            ", substr(event, 1, 4096), entities, key, cause"
        )
    };
}

/// `Status::is_waiting`, in the words of the index that has such events.
macro_rules! is_waiting {
    () => {
        "status <> 'ready' AND status <> 'postponed' AND status <> 'given_up' AND sender IS NOT NULL"
    };
}

/// Has an event handled as soon as it can be.
macro_rules! make_due {
    () => {
        "status = 'timed', due = 1"
    };
}

/// `ReminderChange::spares`, for a time and a period that may be NULL.
macro_rules! is_spared {
    ($time:literal, $period:literal) => {
        concat!(
            "(",
            $time,
            " IS NOT NULL AND (status = 'timed' AND (due <= ",
            $time,
            " OR tries > 0) OR status = 'postponed' OR status = 'unknown') OR coalesce(period = ",
            $period,
            ", false))"
        )
    };
}

/// Ends the insert of a reminder. One that was spared keeps its name, and takes the new event if both repeat alike.
macro_rules! unless_spared {
    () => {
        " WHERE reminder IS NOT NULL DO UPDATE SET wire = excluded.wire, event = excluded.event WHERE qb_events.period = excluded.period"
    };
}

/// `StoredEvent::is_step`, negated.
macro_rules! is_no_step {
    () => {
        "coalesce(asker, '') NOT LIKE '{%'"
    };
}

/// The tables of `records.sql`, with one database's words for its gaps.
pub fn record_tables(words: [(&str, &str); 5]) -> String {
    let fill = |sql: String, (gap, word)| sql.replace(&format!("{{{gap}}}"), word);
    words
        .into_iter()
        .fold(include_str!("records.sql").to_owned(), fill)
}
