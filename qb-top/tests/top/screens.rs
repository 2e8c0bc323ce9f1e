use std::sync::mpsc;

use qb_runtime::prelude::*;

use crate::rig::*;

#[test]
fn the_first_screen_names_a_backlogged_actor() {
    let rig = Rig::new(2);
    (0..150).for_each(|index| _ = rig.subject("calm", index % 2));
    rig.backlog("mailer", 5000);
    let screen =
        Top::new(&rig.path).until(&["BACKLOG  mailer has 5000 waiting, and has been in Nap"]);
    assert_eq!(rows(&screen)[0], "mailer");
}

#[test]
fn the_first_screen_names_a_handler_that_blocks_its_core() {
    let rig = Rig::new(2);
    let (_release, gate) = mpsc::channel();
    rig.subject("exporter", 1).send(Block(gate));
    Top::new(&rig.path).until(&[
        "BLOCKED  exporter has kept core 1 for",
        "in Block",
        "core 1  blocked █",
    ]);
}

#[test]
fn the_first_screen_names_a_restart_loop() {
    let rig = Rig::new(2);
    let gateway = rig.subject("gateway", 1);
    (0..25).for_each(|_| gateway.send(Crash("no route")));
    Top::new(&rig.path).until(&["RESTARTS gateway has failed 25 times, last in Crash: no route"]);
}

#[test]
fn the_first_screen_names_two_actors_that_await_each_other() {
    let rig = Rig::new(2);
    rig.subject("alice", 0).send(Visit(rig.subject("bob", 1)));
    Top::new(&rig.path).until(&["DEADLOCK alice awaits bob awaits alice"]);
}

#[test]
fn every_kind_of_trouble_fits_80_by_24_on_many_cores_and_no_size_is_too_small() {
    let rig = Rig::new(12);
    (0..20).for_each(|index| rig.backlog(&"wide名".repeat(50), 200 + index));
    rig.subject("alice", 1).send(Visit(rig.subject("bob", 2)));
    let (gateway, (_release, gate)) = (rig.subject("gateway", 3), mpsc::channel());
    (0..5).for_each(|_| gateway.send(Crash("no route")));
    rig.subject("exporter", 11).send(Block(gate));
    let mut top = Top::new(&rig.path);
    let screen = top.until(&[
        "BLOCKED  exporter",
        "DEADLOCK alice",
        "RESTARTS gateway",
        "has 219 waiting",
        "core 11 blocked",
        "AWAITS",
        "/ filter",
    ]);
    assert!(rows(&screen).len() >= 8, "{screen}");
    for view in ["1", "2", "3", "4", "5", "6"] {
        top.press(view);
        for (width, height) in [(0, 0), (1, 1), (7, 30), (200, 3)] {
            assert!(top.screen_of(width, height).lines().count() <= height.into());
        }
    }
}

#[test]
fn rows_are_sorted_filtered_and_scrolled() {
    let rig = Rig::new(1);
    for (name, events) in [("Beta", 30), ("alpha", 9), ("quick", 10)] {
        rig.backlog(name, events);
    }
    let mut top = Top::new(&rig.path);
    assert_eq!(
        rows(&top.until(&["49 waiting"])),
        ["Beta", "quick", "alpha"]
    );
    assert_eq!(rows(&top.press("s")), ["alpha", "Beta", "quick"]);
    assert_eq!(rows(&top.press("ssr")), ["alpha", "quick", "Beta"]);
    assert_eq!(rows(&top.press("/qU\n")), ["quick"]);
    assert!(!top.app.has_quit());
    assert_eq!(rows(&top.press("\x1b2")), ["Subject"]);

    (0..40).for_each(|index| _ = rig.subject(&format!("n{index:02}"), 0));
    top.press("1s");
    top.until(&["43 actors", "n00"]);
    assert_eq!(rows(&top.press("↓↓↓↓↓↓")).last(), Some(&"quick"));
    top.press("q");
    assert!(top.app.has_quit());
}

#[test]
fn the_tree_and_the_dead_letters_have_views() {
    let rig = Rig::new(2);
    let spawn = |parent: Addr<Subject>, name, core| parent.ask(Spawn(name, core)).wait().unwrap();
    let root = rig.subject("root", 0);
    spawn(spawn(root, "branch", 1), "leaf", 0);
    spawn(root, "twig", 0);
    let gone = rig.subject("gone", 0);
    gone.stop();
    gone.stopped().wait().unwrap();
    gone.send(Ping);

    let mut top = Top::new(&rig.path);
    top.press("3");
    let screen = top.until(&["leaf", "twig", "branch"]);
    let tree = screen.lines().skip_while(|line| !line.starts_with("root"));
    let names: Vec<_> = tree
        .filter_map(|line| Some(line.split_once("Subject")?.0.trim_end()))
        .collect();
    assert_eq!(names, ["root", "├ branch", "│ └ leaf", "└ twig"]);
    top.press("6");
    top.until(&["gone", "Ping", "Gone"]);
}

#[test]
fn names_and_messages_stay_text() {
    let rig = Rig::new(1);
    let evil = rig.subject("a\x1b[2J\u{9b}\u{202e}", 0);
    (0..3).for_each(|_| evil.send(Crash("\x1b]0;x\x07\r\n")));
    let mut top = Top::new(&rig.path);
    top.until(&["RESTARTS", r"a\u{1b}[2J\u{9b}\u{202e}"]);
    assert!(top.press("5").contains(r"\u{1b}]0;x\u{7}\r\n"));
}

#[test]
fn it_waits_for_an_engine_and_reconnects_to_the_next() {
    let Rig {
        engine,
        path,
        directory: _kept,
    } = Rig::new(1);
    drop(engine);
    let mut top = Top::new(&path);
    top.until(&["Connecting to", "cannot open"]);
    for name in ["first", "second"] {
        let engine = start(&path, 1);
        engine.reserve().name(name).spawn(|| Subject);
        assert_eq!(rows(&top.until(&["qb-top  pid", name, "events/s"])), [name]);
        drop(engine);
        top.until(&["RECONNECTING"]);
    }
}
