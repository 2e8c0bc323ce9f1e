//! A failure that passes through many actors takes linear memory, and its message stays short.

use std::panic::resume_unwind;

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskError, BoxError, OnPanic};

use crate::heap::assert_linear;
use crate::isolation::isolated;
use crate::support::{Echo, Fail, assert_contains, on_both};

const FIRST_CAUSE: &str = "the disk is full";

/// How each link passes on the error of the next.
#[derive(Clone, Copy, Debug)]
enum Way {
    QuestionMark,
    InItsOwnWords,
    Panic,
    Refusal,
    RefusalInItsOwnWords,
}

#[actor]
struct Link(Option<Addr<Link>>, Way);

#[actor]
impl Link {
    #[on]
    async fn echo(&mut self, request: Echo, reply: Reply<u32>) -> Result<(), BoxError> {
        let error = self.0.ok_or(FIRST_CAUSE)?.ask(request).await.unwrap_err();
        match self.1 {
            Way::QuestionMark => Err(error)?,
            Way::InItsOwnWords => Err(format!("cannot échó: {error} (giving up)"))?,
            // As `unwrap` would, without printing it.
            Way::Panic => resume_unwind(Box::new(format!("unwrapped {error:?}"))),
            Way::Refusal => reply.fail(error),
            Way::RefusalInItsOwnWords => reply.fail(format!("cannot echo: {error}")),
        }
        Ok(())
    }
}

fn fail_through(links: u32, way: Way) -> AskError {
    let builder = Engine::builder()
        .cores(2)
        .on_panic(OnPanic::StopActor)
        .on_failure(|_| {});
    let sim = Sim::from_builder(0, builder);
    let first = (0..links).fold(None, |next, _| Some(sim.spawn(Link(next, way))));
    sim.run(first.unwrap().ask(Echo(0))).unwrap_err()
}

#[test]
fn a_failure_that_is_passed_on_keeps_its_first_cause_in_a_short_message() {
    isolated(|| {
        for (way, links) in [
            (Way::QuestionMark, 10_000),
            (Way::InItsOwnWords, 2000),
            (Way::Panic, 2000),
            (Way::Refusal, 2000),
            (Way::RefusalInItsOwnWords, 2000),
        ] {
            assert_linear(&format!("{way:?}"), links, |links| {
                let error = fail_through(links, way);
                for text in [error.to_string(), format!("{error:?}")] {
                    assert!(text.len() < 2000, "{way:?}: {text}");
                    assert_contains(text, FIRST_CAUSE);
                }
            });
        }
    });
}

#[test]
fn a_short_chain_is_told_in_full() {
    let text = fail_through(4, Way::QuestionMark).to_string();
    assert_eq!(text.matches("Echo to Link").count(), 4, "{text}");
    assert!(text.ends_with(FIRST_CAUSE), "{text}");
}

#[test]
fn a_long_message_that_is_no_chain_stays_whole() {
    on_both(|world| {
        let message = "é, ".repeat(2000).leak();
        assert_contains(
            world.error(world.puppet("a", 0).ask(Fail(message))),
            message,
        );
    });
}
