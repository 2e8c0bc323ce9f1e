//! `else = postpone`.

use std::cell::Cell;

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Unhandled};

use crate::support::{Log, World, on_both, on_sim};
use crate::worker::{Crash, start};

#[event(reply = u32)]
struct Print(u32);

#[event]
struct Scan(u32);

/// Is postponed by `#[on_unhandled]`.
#[event]
struct Fax(u32);

#[event]
struct Done;

#[event(reply = (usize, usize))]
struct Counts;

enum State {
    Idle,
    Busy,
}

#[actor]
struct Printer {
    state: State,
    jobs: Log<u32>,
    checks: Cell<usize>,
    unhandled: usize,
}

#[actor(state = self.state)]
impl Printer {
    fn counts_a_check(&self) -> bool {
        self.checks.set(self.checks.get() + 1);
        matches!(self.state, State::Idle)
    }

    fn begin(&mut self, number: u32, ctx: &Ctx<Self>) {
        self.jobs.push(number);
        self.state = State::Busy;
        ctx.addr().send(Done);
    }

    #[on(_ if self.counts_a_check(), else = postpone)]
    fn print(&mut self, Print(number): Print, ctx: &mut Ctx<Self>) -> u32 {
        self.begin(number, ctx);
        number
    }

    #[on(State::Idle, else = postpone)]
    fn scan(&mut self, Scan(number): Scan, ctx: &mut Ctx<Self>) {
        self.begin(number, ctx);
    }

    #[on(State::Idle)]
    fn fax(&mut self, Fax(number): Fax, ctx: &mut Ctx<Self>) {
        self.begin(number, ctx);
    }

    #[on]
    fn done(&mut self, _: Done) {
        self.state = State::Idle;
    }

    #[on]
    fn crash(&self, _: Crash) -> Result<(), &'static str> {
        Err("planted")
    }

    #[on]
    fn counts(&self, _: Counts) -> (usize, usize) {
        (self.checks.get(), self.unhandled)
    }

    #[on_unhandled]
    fn later(&mut self, event: Unhandled) {
        self.unhandled += 1;
        event.postpone();
    }
}

fn busy_printer(world: &World) -> (Addr<Printer>, Log<u32>) {
    let jobs = Log::default();
    let log = jobs.clone();
    let build = move || Printer {
        state: State::Busy,
        jobs: log.clone(),
        checks: Cell::new(0),
        unhandled: 0,
    };
    (world.supervise(Restart::on_failure(), build), jobs)
}

#[test]
fn a_queue_is_worked_off_in_order_at_a_cost_that_does_not_grow_with_it() {
    for size in [400, 4000] {
        on_both(move |world| {
            let (printer, jobs) = busy_printer(&world);
            (0..size).for_each(|number| printer.send(Print(number)));
            printer.send(Done);
            assert_eq!(world.get(printer.ask(Print(size))), size);
            assert_eq!(jobs.take(), Vec::from_iter(0..=size));
            let (checks, unhandled) = world.get(printer.ask(Counts));
            assert!(
                checks <= 8 * size as usize,
                "{checks} checks for {size} jobs"
            );
            assert_eq!(unhandled, 0);
        });
    }
}

#[test]
fn the_order_holds_across_types_and_beside_on_unhandled_and_through_a_restart() {
    on_both(|world| {
        let (printer, jobs) = busy_printer(&world);
        for number in 0..60 {
            match number * 7 % 5 {
                0 | 1 => printer.send(Print(number)),
                2 | 3 => printer.send(Scan(number)),
                _ => printer.send(Fax(number)),
            }
            if number == 30 {
                printer.send(Crash);
            }
        }
        printer.send(Done);
        world.get(printer.ask(Print(60)));
        assert_eq!(jobs.take(), Vec::from_iter(0..=60));
    });
}

#[test]
fn what_is_still_postponed_at_a_shutdown_is_a_dead_letter_and_its_asker_hears() {
    on_sim(|world| {
        let (printer, _) = busy_printer(&world);
        printer.send(Scan(0));
        let answer = start(printer.ask(Print(1)));
        printer.send(Fax(2));
        let dead_letters = world.dead_letters.clone();
        world.finish();
        let names: Vec<_> = dead_letters
            .take()
            .iter()
            .map(|letter| letter.event())
            .collect();
        assert_eq!(names, ["Scan", "Print", "Fax"]);
        assert_eq!(answer().unwrap_err().kind(), AskErrorKind::Gone);
    });
}
