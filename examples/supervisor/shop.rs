//! A service that does without a dependency once that is lost.

use qb_runtime::Terminated;
use qb_runtime::prelude::*;

#[event(reply = String)]
pub struct Recommend(pub &'static str);

#[event(reply = ())]
pub struct LoseDatabase;

#[actor]
pub struct Recommender;

#[actor]
impl Recommender {
    #[on]
    fn recommend(&self, Recommend(customer): Recommend) -> String {
        format!("picks for {customer}")
    }

    #[on]
    fn lose_database(&mut self, _: LoseDatabase) -> Result<(), &'static str> {
        Err("the database is unreachable")
    }
}

const FALLBACK: &str = "bestsellers";

enum Service {
    Full,
    Degraded,
}

#[actor]
pub struct Shop {
    recommender: Addr<Recommender>,
    service: Service,
}

#[actor(state = self.service)]
impl Shop {
    pub fn new(recommender: Addr<Recommender>) -> Self {
        Self {
            recommender,
            service: Service::Full,
        }
    }

    #[on_start]
    fn watch_recommender(&mut self, ctx: &mut Ctx<Self>) {
        ctx.watch(self.recommender.id());
    }

    /// A request under way when the recommender is lost gets the fallback too.
    #[on(Service::Full)]
    fn personal(&self, request: Recommend) -> impl Ask<Reply = String> {
        let picks = self.recommender.ask(request).settled();
        picks.map(|picks| picks.unwrap_or_else(|_| FALLBACK.to_owned()))
    }

    #[on(Service::Degraded)]
    fn generic(&self, _: Recommend) -> String {
        FALLBACK.to_owned()
    }

    #[on]
    fn degrade(&mut self, notice: Terminated) {
        println!("  shop: degraded, because {}", notice.exit);
        self.service = Service::Degraded;
    }
}
