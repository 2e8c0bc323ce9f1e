//! What the macros make of generics, `cfg`, aliases and their own arguments.

mod calls;

use std::fmt::Display;
use std::ops::AddAssign;

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, BoxError, EventEntry};

use crate::support::*;

/// The dispatch table, which every actor has through a supertrait of `Actor`.
fn table<A: Actor>() -> Vec<&'static str> {
    A::EVENTS.iter().map(EventEntry::name).collect()
}

#[event(reply = &'static str)]
struct Which<T>(T);

#[actor]
struct Sorter;

#[actor]
impl Sorter {
    #[on]
    fn narrow(&self, _: Which<u8>) -> &'static str {
        "u8"
    }

    #[on]
    fn wide(&self, _: Which<u16>) -> &'static str {
        "u16"
    }
}

#[test]
fn each_instance_of_a_generic_event_reaches_its_own_handler() {
    on_both(|world| {
        let sorter = world.spawn(Sorter);
        assert_eq!(world.get(sorter.ask(Which(0_u8))), "u8");
        assert_eq!(world.get(sorter.ask(Which(0_u16))), "u16");
    });
    assert_eq!(table::<Sorter>().len(), 2);
}

#[event]
struct AddAt<T, const INDEX: usize>(T);

#[event(reply = [T; N])]
struct Swap<T, const N: usize>([T; N])
where
    T: Copy;

#[actor]
struct Row<T, const N: usize = 2>([T; N]);

#[actor]
impl<T: AddAssign + Send + 'static, const N: usize> Row<T, N>
where
    T: Copy,
{
    #[on]
    fn add_first(&mut self, AddAt(value): AddAt<T, 0>) {
        self.0[0] += value;
    }

    #[on]
    async fn add_second(&mut self, AddAt(value): AddAt<T, 1>) -> Result<(), BoxError> {
        self.0[1] += ask::ready(value).await?;
        Ok(())
    }

    #[on]
    fn swap(&mut self, Swap(row): Swap<T, N>) -> [T; N] {
        std::mem::replace(&mut self.0, row)
    }
}

#[test]
fn a_generic_actor_works_for_each_choice_of_arguments() {
    on_both(|world| {
        let (whole, real) = (world.spawn(Row([1, 2])), world.spawn(Row([0.5; 3])));
        whole.send(AddAt::<_, 1>(10));
        whole.id().send_dyn(AddAt::<_, 0>(20));
        real.id().send_dyn(AddAt::<_, 0>(1.0));
        assert_eq!(world.get(whole.ask(Swap([0; 2]))), [21, 12]);
        assert_eq!(world.get(real.ask(Swap([0.0; 3]))), [1.5, 0.5, 0.5]);
    });
}

#[actor(aggregate)]
#[derive(Debug, PartialEq)]
struct Labelled<L: Display, T, const N: usize>
where
    T: Copy,
{
    label: L,
    values: [T; N],
}

#[test]
fn a_generic_aggregator_infers_its_arguments_from_its_parts() {
    on_both(|world| {
        let gathered = Labelled::gather()
            .values(world.spawn(Row([1, 2])).ask(Swap([0; 2])))
            .label(world.spawn(Sorter).ask(Which(0_u8)));
        let (label, values) = ("u8", [1, 2]);
        assert_eq!(world.get(gathered), Labelled { label, values });
    });
}

#[event(reply = &'static str)]
struct Build;

#[event(reply = &'static str)]
struct Marked;

#[actor]
struct Configured(&'static str);

#[actor]
impl Configured {
    #[cfg(not(test))]
    #[on]
    fn build(&self, _: Build) -> &'static str {
        "not a test"
    }

    #[on]
    #[cfg(test)]
    fn build(&self, _: Build, #[cfg(not(test))] _: NoSuchType) -> &'static str {
        self.0
    }

    #[cfg(not(test))]
    #[on]
    fn absent(&self, _: NoSuchEvent) {}

    #[cfg_attr(test, cfg(not(test)))]
    #[on]
    fn absent_too(&self, _: NoSuchEvent) {}

    #[cfg_attr(not(test), on)]
    fn unmarked(&self, _: Marked) -> &'static str {
        "unmarked"
    }

    #[cfg_attr(test, inline, cfg_attr(test, on))]
    fn marked(&self, _: Marked) -> &'static str {
        "marked"
    }

    #[cfg(not(test))]
    #[on_start]
    fn start(&mut self) {
        self.0 = "started, but not as a test";
    }

    #[cfg_attr(test, on_start)]
    fn start(&mut self) {
        self.0 = "started as a test";
    }
}

#[test]
fn cfg_and_cfg_attr_choose_among_handlers_and_hooks() {
    on_both(|world| {
        let actor = world.spawn(Configured("new"));
        assert_eq!(world.get(actor.ask(Build)), "started as a test");
        assert_eq!(world.get(actor.ask(Marked)), "marked");
    });
    assert_eq!(Configured("new").unmarked(Marked), "unmarked");
    assert_eq!(table::<Configured>(), ["Build", "Marked"]);
}

#[actor(aggregate)]
#[derive(Debug, PartialEq)]
struct ConfiguredParts {
    #[cfg(not(test))]
    size: NoSuchType,
    #[cfg(test)]
    size: u8,
    #[cfg_attr(test, cfg(not(test)))]
    absent: NoSuchType,
    r#type: char,
}

#[test]
fn cfg_and_cfg_attr_choose_among_an_aggregators_fields() {
    on_both(|world| {
        let sized = || ConfiguredParts::gather().size(ask::ready(1));
        let parts = world.get(sized().r#type(ask::ready('t')));
        assert_eq!((parts.size, parts.r#type), (1, 't'));
        assert_eq!(
            world.error(sized().r#type(ask::fail("no type"))).parts(),
            ["type"]
        );
    });
}

/// Named like the runtime's types, to show that a handler's form is not told from its spelling.
mod misleading {
    pub type Ctx = qb_runtime::Reply<u8>;
    pub type Reply<'a> = &'a mut qb_runtime::Ctx<super::Aliased>;
    pub type Result = u8;
    pub type Plain = std::result::Result<u8, qb_runtime::BoxError>;
}

#[event(reply = u8)]
struct Form<const N: u8>;

#[actor]
struct Aliased;

#[actor]
impl Aliased {
    #[on]
    fn by_reply(&self, _: Form<0>, reply: misleading::Ctx) {
        reply.send(10);
    }

    #[on]
    fn by_value(&self, _: Form<1>, _ctx: misleading::Reply) -> misleading::Result {
        11
    }

    #[on]
    fn failing(&self, _: Form<2>) -> misleading::Plain {
        Err("broken".into())
    }
}

#[test]
fn a_handlers_form_follows_its_types_and_not_their_names() {
    on_both(|world| {
        let actor = world.spawn(Aliased);
        assert_eq!(world.get(actor.ask(Form::<0>)), 10);
        assert_eq!(world.get(actor.ask(Form::<1>)), 11);
        assert_eq!(
            world.error(actor.ask(Form::<2>)).kind(),
            AskErrorKind::Failed
        );
    });
}

const SEATS: usize = 2;

#[actor(name = "countdown", capacity = SEATS * 4)]
enum Countdown {
    Running(u8),
    Over,
}

#[event(reply = bool)]
struct Tick;

#[actor(state = self)]
impl Countdown {
    #[on(Self::Running(left) if *left > 0)]
    fn count(&mut self, _: Tick) -> bool {
        if let Self::Running(left) = self {
            *left -= 1;
        }
        false
    }

    #[on(Self::Running(_))]
    fn end(&mut self, _: Tick) -> bool {
        *self = Self::Over;
        true
    }
}

#[test]
fn an_enum_is_its_own_state_and_a_pattern_may_have_a_guard() {
    on_both(|world| {
        let countdown = world.spawn(Countdown::Running(2));
        let ticks = [(); 3].map(|()| world.get(countdown.ask(Tick)));
        assert_eq!(ticks, [false, false, true]);
        assert_eq!(
            world.error(countdown.ask(Tick)).kind(),
            AskErrorKind::Unhandled
        );
    });
    assert_eq!(table::<Countdown>(), ["Tick"]);
}

#[test]
fn the_attribute_on_the_type_sets_its_name_and_capacity() {
    assert_eq!(
        (Countdown::NAME, Countdown::CAPACITY),
        (Some("countdown"), Some(8))
    );
    assert_eq!((Sorter::NAME, Sorter::CAPACITY), (None, None));
}
