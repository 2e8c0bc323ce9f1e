//! Asks that nobody waits for outside the cores: a closure of one that blocks holds up no other.

use std::sync::mpsc;

use qb_runtime::AskErrorKind;
use qb_runtime::prelude::*;

use crate::support::{HOUR, Hold, Note, ms, on_threads};

#[test]
fn closures_that_block_delay_no_other_timeout() {
    on_threads(|world| {
        let puppet = world.puppet("a", 0);
        let (entered, has_entered) = mpsc::channel();
        let mut releases = Vec::new();
        let mut blocker = || {
            let (entered, (release, released)) = (entered.clone(), mpsc::channel::<()>());
            releases.push(release);
            move || {
                entered.send(()).unwrap();
                released.recv().unwrap_err();
                1
            }
        };
        let held = world.start_in(puppet, puppet.ask(Hold));
        let reply = world.take_held(puppet);
        let (in_wrap, in_map, in_future) = (blocker(), blocker(), blocker());
        // The closures run only once this is answered, and so not on this thread.
        let gate = || puppet.ask(Hold).timeout(HOUR);
        gate().send_to(puppet, move |_| Note(in_wrap()));
        gate().map(move |_| in_map()).reply_to(reply);
        gate()
            .and_ask(move |_| ask::future(async move { in_future() }))
            .send_to(puppet, |number| Note(number.unwrap()));
        for _ in 0..3 {
            world.take_held(puppet).send(0);
        }
        assert_eq!(has_entered.iter().take(3).count(), 3);

        let late = || ask::sleep(HOUR).timeout(ms(1));
        let awaited = pollster::block_on(late().into_future());
        assert_eq!(awaited.unwrap_err().kind(), AskErrorKind::TimedOut);
        late().send_to(puppet, |result| Note(if result.is_err() { 2 } else { 0 }));
        world.until_written("a got 2");
        assert_eq!((world.journal.count("a got 1"), held.len()), (0, 0));

        drop(releases);
        world.until(|| world.journal.count("a got 1") == 2);
        assert_eq!(world.outcome(&held).unwrap(), 1);
    });
}
