//! The entry that ties a connection and its codec to their owner.

use std::cell::RefCell;
use std::rc::Rc;

use tokio_util::codec::Decoder;

use super::connection::{Connection, Decoded, NextEvent};
use super::events::Secured;
use super::{ConnId, Disconnected, Drained, Frame, ReadClosed};
use crate::outcome::BoxError;
use crate::raw::HasVTable;
use crate::scheduler::{Core, Current, Role, VTable};
use crate::stream::Handler;

/// Shared, so that the entry is not lent out while a handler runs and sends.
pub struct ConnEntry<C: Decoder>(pub Rc<Attached<C>>);

pub struct Attached<C: Decoder> {
    pub connection: Rc<Connection>,
    pub codec: RefCell<C>,
    pub on_frame: Handler<Frame<C::Item>>,
    pub on_disconnected: Handler<Disconnected>,
}

impl<C: Decoder<Item: Send, Error: Into<BoxError>> + 'static> HasVTable<VTable> for ConnEntry<C> {
    const VTABLE: &'static VTable = &VTable {
        fire: |core, id, _| {
            if let Some(attached) = Attached::<C>::find(core, ConnId(id)) {
                attached.take_turn(core);
            }
        },
        count_ask: |core, id, change| {
            if let Some(attached) = Attached::<C>::find(core, ConnId(id)) {
                attached.connection.count_pending(core, change);
            }
        },
        ..VTable::of::<Self>(Role::Other)
    };
}

impl<C: Decoder> Drop for ConnEntry<C> {
    fn drop(&mut self) {
        Current::with(|core| {
            if let Some(core) = core {
                self.0.connection.detach_owner(core);
            }
        });
    }
}

impl<C: Decoder + 'static> Attached<C> {
    #[inline]
    pub fn find(core: &Core, conn: ConnId) -> Option<Rc<Self>> {
        Some(
            core.slots()
                .get(conn.0)?
                .value
                .borrow_mut::<ConnEntry<C>>()?
                .0
                .clone(),
        )
    }
}

impl<C: Decoder<Item: Send, Error: Into<BoxError>> + 'static> Attached<C> {
    fn take_turn(&self, core: &Core) {
        let delivery = &self.connection.delivery;
        if !delivery.begin_turn(core) {
            return;
        }
        let conn = ConnId(delivery.entry);
        match self.connection.take_event() {
            Some(NextEvent::Input) => match self.decode(core) {
                Decoded::Frame(item) => core.working_for_source(conn.0, || {
                    delivery.deliver(core, self.on_frame, Frame { conn, item })
                }),
                Decoded::ReadClosed => delivery.deliver_if_handled(core, ReadClosed { conn }),
                Decoded::Nothing => {}
            },
            Some(NextEvent::Secured) => delivery.deliver_if_handled(core, Secured { conn }),
            Some(NextEvent::Drained) => core.working_for_source(conn.0, || {
                delivery.deliver_if_handled(core, Drained { conn })
            }),
            Some(NextEvent::Answered) => self.connection.close_if_settled(core),
            Some(NextEvent::Disconnected(reason)) => {
                core.remove(conn.0);
                delivery.deliver(core, self.on_disconnected, Disconnected { conn, reason });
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
