//! Attaching a stream, and the handle that this gives.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use bytes::BytesMut;
use tokio_util::codec::{Decoder, Encoder};

use super::attached::{Attached, ConnEntry};
use super::connection::Connection;
use super::reactor::Reactor;
use super::transport::{Socket, Transport, Wire};
use super::{ConnId, ConnOptions, DisconnectReason, Disconnected, Frame, Stream};
use crate::actor::{Ctx, Handles};
use crate::outcome::BoxError;
use crate::raw::Pooled;
use crate::scheduler::{Core, Current};
use crate::scheduler::{emit, is_gate_closed};
use crate::stream::{Delivery, handler};

/// The writing end of an attached connection, whose codec is a `C`. It is `Copy`, and stays on its core.
///
/// Once the connection is closing or has ended, calls do nothing. Its owner hears why from [`Disconnected`].
pub struct Conn<C> {
    id: ConnId,
    stays_on_its_core: PhantomData<*mut C>,
}

impl<C> Conn<C> {
    /// What its events call it.
    pub fn id(&self) -> ConnId {
        self.id
    }
}

impl<C: Decoder + 'static> Conn<C> {
    /// Encodes `item` into the write buffer, which the core flushes. It never blocks.
    ///
    /// Past the write limit the connection ends as `SlowPeer`, and on an error of the codec as `Protocol`.
    #[inline]
    pub fn send<I>(&self, item: I)
    where
        C: Encoder<I, Error: Into<BoxError>>,
    {
        if is_gate_closed() {
            return self.send_later(item);
        }
        self.with(|core, attached| {
            attached.connection.send(core, |bytes| {
                attached
                    .codec
                    .borrow_mut()
                    .encode(item, bytes)
                    .map_err(Into::into)
            });
        });
    }

    /// For a durable entity, whose writes wait for its commit. The item may borrow, so it is encoded now.
    #[cold]
    fn send_later<I>(&self, item: I)
    where
        C: Encoder<I, Error: Into<BoxError>>,
    {
        let mut encoded = BytesMut::new();
        let Some(outcome) = self.with(|_, attached| {
            attached
                .codec
                .borrow_mut()
                .encode(item, &mut encoded)
                .map_err(Into::into)
        }) else {
            return;
        };
        self.emit(move |core, attached| {
            attached
                .connection
                .send(core, |bytes| outcome.map(|()| bytes.unsplit(encoded)))
        });
    }

    fn emit(self, call: impl FnOnce(&Core, &Attached<C>) + 'static) {
        self.with(|core, attached| attached.connection.count_pending(core, 1));
        emit(move |outcome| {
            self.with(|core, attached| {
                attached.connection.count_pending(core, -1);
                if outcome.is_ok() {
                    call(core, attached);
                }
            });
        });
    }

    /// Flushes, and then ends the connection as `Closed`. No more frames are delivered.
    pub fn close(&self) {
        self.emit(|core, attached| attached.connection.close(core, DisconnectReason::Closed));
    }

    /// Flushes, and then tells the peer that nothing more will come. Frames arrive until the peer has finished too.
    pub fn close_write(&self) {
        self.emit(|core, attached| attached.connection.close_write(core));
    }

    /// Stops reading, so that TCP slows the peer down. No frame is delivered and no read timeout runs until
    /// [`resume`](Self::resume). Writing goes on, and a write that fails ends the connection.
    pub fn pause(&self) {
        self.with(|core, attached| attached.connection.pause(core));
    }

    /// Goes on reading after a [`pause`](Self::pause). The read timeouts start afresh.
    pub fn resume(&self) {
        self.with(|core, attached| attached.connection.resume(core));
    }

    /// Whether [`send`](Self::send) would take an item.
    pub fn is_open(&self) -> bool {
        self.with(|_, attached| attached.connection.is_writable())
            .unwrap_or(false)
    }

    /// How many bytes are in the write buffer.
    pub fn unsent(&self) -> usize {
        self.with(|_, attached| attached.connection.unsent())
            .unwrap_or(0)
    }

    #[inline]
    pub(super) fn with<R>(&self, call: impl FnOnce(&Core, &Attached<C>) -> R) -> Option<R> {
        Current::with(|core| Some(call(core?, &*Attached::find(core?, self.id)?)))
    }
}

impl<C> Clone for Conn<C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C> Copy for Conn<C> {}

impl<C> fmt::Debug for Conn<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Conn").field(&self.id.0).finish()
    }
}

impl<A> Ctx<A> {
    /// Makes this actor the owner of `stream`. It gets each item that `codec` decodes as a [`Frame`], and at the end
    /// one [`Disconnected`], which also reports a stream that could not be attached.
    ///
    /// If the actor's value ends first, the connection flushes and closes.
    pub fn attach<C>(&mut self, stream: Stream, codec: C) -> Conn<C>
    where
        C: Decoder<Item: Send, Error: Into<BoxError>> + 'static,
        A: Handles<Frame<C::Item>> + Handles<Disconnected>,
    {
        self.attach_with(stream, codec, ConnOptions::new())
    }

    /// Like [`attach`](Self::attach), with other limits than the defaults.
    pub fn attach_with<C>(&mut self, stream: Stream, codec: C, options: ConnOptions) -> Conn<C>
    where
        C: Decoder<Item: Send, Error: Into<BoxError>> + 'static,
        A: Handles<Frame<C::Item>> + Handles<Disconnected>,
    {
        let id = Core::running(|core| {
            let (entry, slot) = core.slots().insert::<ConnEntry<C>>();
            let conn = ConnId(entry);
            match open(core, stream, Delivery::new(core, self.id(), entry), options) {
                Ok(connection) => slot.value.put(Pooled::new(ConnEntry(Rc::new(Attached {
                    connection,
                    codec: RefCell::new(codec),
                    on_frame: handler::<A, Frame<C::Item>>(),
                    on_disconnected: handler::<A, Disconnected>(),
                })))),
                Err(error) => {
                    core.release_entry(entry, slot);
                    let reason = DisconnectReason::Io(error);
                    self.after(Duration::ZERO, Disconnected { conn, reason });
                }
            }
            conn
        });
        Conn {
            id,
            stays_on_its_core: PhantomData,
        }
    }
}

fn open(
    core: &Core,
    stream: Stream,
    delivery: Delivery,
    options: ConnOptions,
) -> io::Result<Rc<Connection>> {
    let (socket, tls) = stream.into_parts();
    // Some systems refuse options once the peer has reset the connection. The first read reports that.
    _ = socket.set_keepalive(options.keepalive);
    let connection =
        Reactor::start(core)?.register(socket, Socket::INTEREST, |socket, token| {
            let wire = Wire::new(socket);
            Connection::new(core, Transport { wire, tls }, token, delivery, options)
        })?;
    connection.start(core);
    Ok(connection)
}
