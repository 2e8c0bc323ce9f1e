//! Death notices.

use qb_runtime::prelude::*;

use crate::support::*;

#[test]
fn a_watcher_is_told_once_how_the_actor_ended() {
    type End = fn(Addr<Puppet>);
    let endings: [(End, &str); 3] = [
        (|watched| watched.stop(), "stopped"),
        (|watched| watched.kill(), "killed"),
        (|watched| watched.send(Fail("planted")), "failed: planted"),
    ];
    for (end, ending) in endings {
        on_both(move |world| {
            let watched = world.puppet("watched", 0);
            for (name, core) in [("near", 0), ("far", 1)] {
                let watcher = world.puppet(name, core);
                world.inside(watcher, move |_, ctx| {
                    (0..2).for_each(|_| ctx.watch(watched.id()))
                });
                world
                    .outcome(&world.start_in(watcher, watched.started()))
                    .unwrap();
            }
            end(watched);
            let journal = world.journal.clone();
            drop(world.shutdown());
            for name in ["near", "far"] {
                let notice = format!("{name} saw {} {ending}", watched.id());
                assert_eq!(journal.count(&notice), 1);
                journal.assert_order(&["watched dropped", &notice]);
            }
        });
    }
}

#[test]
fn a_notice_comes_after_the_last_events_of_the_dead_actor() {
    on_both(|world| {
        let watcher = world.puppet("watcher", 0);
        let watched = world.spawn_on(
            1,
            world
                .role("watched")
                .on_stop(move |_| watcher.send(Note(1)))
                .factory(),
        );
        world.inside(watcher, move |_, ctx| {
            ctx.watch(watched.id());
            watched.stop();
        });
        let notice = format!("watcher saw {} stopped", watched.id());
        world.until_written(&notice);
        world.journal.assert_order(&["watcher got 1", &notice]);
    });
}

#[test]
fn watching_an_actor_that_has_just_ended_tells_how() {
    on_both(|world| {
        let (watcher, watched) = (world.puppet("watcher", 0), world.puppet("watched", 1));
        watched.kill();
        world.get(watched.stopped());
        world.inside(watcher, move |_, ctx| ctx.watch(watched.id()));
        world.until_written(&format!("watcher saw {} killed", watched.id()));
    });
}

#[test]
fn after_unwatch_no_notice_comes_even_if_it_was_on_its_way() {
    on_both(|world| {
        let watcher = world.puppet("watcher", 0);
        for core in 0..2 {
            let watched = world.puppet("watched", core);
            world.inside(watcher, move |_, ctx| {
                ctx.watch(watched.id());
                watched.stop();
                ctx.unwatch(watched.id());
            });
            world.get(watched.stopped());
        }
        assert_eq!(
            world.finish().of("watcher"),
            ["started", "stopped", "dropped"]
        );
    });
}

#[test]
fn a_watch_ends_with_its_watcher() {
    on_both(|world| {
        let (watcher, watched) = (world.puppet("watcher", 0), world.puppet("watched", 1));
        world.inside(watcher, move |_, ctx| {
            ctx.watch(watched.id());
            ctx.stop();
        });
        world.get(watcher.stopped());
        watched.stop();
        let dead_letters = world.dead_letters.clone();
        world.finish();
        assert_eq!(dead_letters.len(), 0);
    });
}
