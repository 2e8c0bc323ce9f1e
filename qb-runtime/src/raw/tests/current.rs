use std::cell::Cell;

use crate::raw::scoped_thread_local;

scoped_thread_local!(struct Uses: Cell<u32>);

fn read() -> Option<u32> {
    Uses::with(|uses| uses.map(Cell::get))
}

#[test]
fn nothing_can_be_resumed_once_its_scope_has_ended() {
    Uses::enter(&Cell::new(1), || {
        Uses::suspend(None);
        assert!(Uses::is_entered() && read().is_none());
        Uses::enter(&Cell::new(2), || {
            Uses::suspend(Some(|_| panic!("it has ended")))
        });
        assert_eq!(read(), None);
        Uses::resume();
        assert_eq!(read(), Some(1));
        Uses::suspend(Some(|_| panic!("it has ended")));
    });
    assert_eq!(read(), None);
    Uses::resume();
    assert!(!Uses::is_entered() && read().is_none());
}

#[cfg(feature = "tokio")]
#[test]
fn only_the_first_use_of_a_suspended_value_is_told() {
    Uses::enter(&Cell::new(0), || {
        Uses::suspend(Some(|uses| uses.update(|count| count + 1)));
        assert_eq!([read(), read()], [Some(1); 2]);
    });
}
