//! The provider of payments, as an order sees it. An outage fails an ask, and a declined card is an answer.

use qb_runtime::BoxAsk;

pub trait Provider: Send + Sync {
    /// It charges once for each id. The answer is `false` if the card is declined, or the id has been refunded.
    fn charge(&self, id: String, card: String, cents: u64) -> BoxAsk<bool>;

    /// It may come ahead of its charge, or without one.
    fn refund(&self, id: String) -> BoxAsk<()>;
}
