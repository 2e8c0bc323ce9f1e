use std::future::{Ready, ready};

use qb_runtime::{Ask, AskError, BoxAsk, ask};

struct Seven;

impl IntoFuture for Seven {
    type Output = Result<u8, AskError>;
    type IntoFuture = Ready<Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        ready(Ok(7))
    }
}

impl Ask for Seven {
    type Reply = u8;
    type Plan = BoxAsk<u8>;

    fn into_plan(self) -> BoxAsk<u8> {
        ask::ready(7).boxed()
    }
}

fn main() {}
