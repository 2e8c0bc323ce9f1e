//! An `Arc` of an event is an event.

use std::sync::Arc;

use qb_runtime::Topic;
use qb_runtime::prelude::*;

use crate::support::on_both;

/// It is not `Clone`.
#[event(reply = usize)]
struct Catalogue(Vec<u8>);

#[actor]
struct Shop(Topic<Arc<Catalogue>>);

#[actor]
impl Shop {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        ctx.subscribe(&self.0);
    }

    #[on]
    fn read(&self, catalogue: Arc<Catalogue>) -> usize {
        catalogue.0.len()
    }
}

#[test]
fn a_shared_event_is_published_and_asked() {
    on_both(|world| {
        let (topic, catalogue) = (Topic::new(), Arc::new(Catalogue(vec![0; 3])));
        let shop = world.spawn(Shop(topic.clone()));
        assert_eq!(world.get(shop.ask(catalogue.clone())), 3);
        assert_eq!(topic.publish(catalogue), 1);
        world.until(|| world.stats().handled() == 2);
    });
}
