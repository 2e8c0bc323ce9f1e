//! The entry that ties a connection and its codec to their owner.

use std::cell::RefCell;
use std::rc::Rc;

use tokio_util::codec::Decoder;

use super::connection::{Connection, Decoded, News};
use super::courier::Handler;
use super::{ConnId, Disconnected, Drained, Frame, ReadClosed};
use crate::outcome::BoxError;
use crate::raw::Resident;
use crate::scheduler::{Core, Current, Kind, Role};

/// Shared, so that the entry is not lent out while a handler runs and sends.
pub struct Entry<C: Decoder>(pub Rc<Attached<C>>);

pub struct Attached<C: Decoder> {
    pub connection: Rc<Connection>,
    pub codec: RefCell<C>,
    pub on_frame: Handler<Frame<C::Item>>,
    pub on_disconnected: Handler<Disconnected>,
}

impl<C: Decoder<Item: Send, Error: Into<BoxError>> + 'static> Resident<Kind> for Entry<C> {
    const KIND: &'static Kind = &Kind {
        fire: |core, id, _| {
            if let Some(attached) = Attached::<C>::find(core, ConnId(id)) {
                attached.take_turn(core);
            }
        },
        ..Kind::of::<Self>(Role::Other)
    };
}

impl<C: Decoder> Drop for Entry<C> {
    fn drop(&mut self) {
        Current::with(|core| {
            core.into_iter()
                .for_each(|core| self.0.connection.disown(core))
        });
    }
}

impl<C: Decoder + 'static> Attached<C> {
    #[inline]
    pub fn find(core: &Core, conn: ConnId) -> Option<Rc<Self>> {
        Some(core.slot(conn.0)?.body.lend::<Entry<C>>()?.0.clone())
    }
}

impl<C: Decoder<Item: Send, Error: Into<BoxError>> + 'static> Attached<C> {
    fn take_turn(&self, core: &Core) {
        let courier = &self.connection.courier;
        if !courier.begin_turn(core) {
            return;
        }
        let conn = ConnId(courier.entry);
        match self.connection.take_news() {
            Some(News::Input) => match self.decode(core) {
                Decoded::Frame(item) => courier.deliver(core, self.on_frame, Frame { conn, item }),
                Decoded::ReadClosed => courier.deliver_if_handled(core, ReadClosed { conn }),
                Decoded::Nothing => {}
            },
            Some(News::Drained) => courier.deliver_if_handled(core, Drained { conn }),
            Some(News::Disconnected(reason)) => {
                core.remove(conn.0);
                courier.deliver(core, self.on_disconnected, Disconnected { conn, reason });
            }
            None => {}
        }
        self.connection.proceed(core);
    }

    fn decode(&self, core: &Core) -> Decoded<C::Item> {
        self.connection.decode(core, |bytes, has_ended| {
            let mut codec = self.codec.borrow_mut();
            let outcome = if has_ended {
                codec.decode_eof(bytes)
            } else {
                codec.decode(bytes)
            };
            outcome.map_err(Into::into)
        })
    }
}
