use super::samples::{Census, Numbered, Sample};
use super::{for_each_seed, panics, quiet_panic};
use crate::raw::{CHUNK_LEN, Table};

#[test]
fn elements_stay_in_place_while_it_grows() {
    for_each_seed(5, |rng| {
        let (table, census) = (Table::<Sample<40>>::default(), Census::default());
        let mut borrowed = Vec::new();
        for len in (1..=40).map(|chunks| chunks * CHUNK_LEN) {
            table.grow(|index| {
                assert!(table.get(index).is_none());
                Sample::new(index as u64, &census)
            });
            assert_eq!((table.len(), census.alive()), (len, len));

            let index = rng.usize(..len + CHUNK_LEN);
            assert_eq!(table.get(index).is_some(), index < len);
            borrowed.extend(table.get(index).map(|element| (index as u64, element)));
            assert!(borrowed.iter().all(|(index, it)| it.number() == *index));
        }
        drop(table);
        assert_eq!(census.alive(), 0);
    });
}

#[test]
fn a_chunk_that_was_left_half_made_is_not_added() {
    let table = Table::default();
    assert!(panics(|| table.grow(|index| if index < 7 {
        index
    } else {
        quiet_panic()
    })));
    assert_eq!((table.len(), table.get(0)), (0, None));
}
