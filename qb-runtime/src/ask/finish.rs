//! The ways in which a job hands its result on.

use std::marker::PhantomData;

use super::context::Waiter;
use super::job::{DoneJob, Finish};
use crate::actor::call_in_transaction;
use crate::actor::{Ctx, Reply, Turn, borrow_actor};
use crate::outcome::{ActorId, AskError, catch};
use crate::raw::{HasVTable, Pooled};
use crate::scheduler::{CoreSlot, Dependent, ReplyTo, RequestId, Role, VTable};

impl<T: Send + 'static> Finish<T> for Reply<T> {
    #[inline]
    fn waiter(&self) -> Waiter {
        Waiter::Asker
    }

    fn dependent(&self) -> Option<Dependent> {
        Some(Dependent::Request(self.path().clone()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn finish(self, entry: DoneJob<'_>, result: Result<T, AskError>) {
        entry.release();
        self.pass_on(result);
    }
}

/// Calls a closure that needs no actor.
pub struct Callback<F>(pub F);

impl<T, F: FnOnce(Result<T, AskError>) + 'static> Finish<T> for Callback<F> {
    const KEEPS_REQUEST: bool = true;

    #[inline]
    fn finish(self, entry: DoneJob<'_>, result: Result<T, AskError>) {
        entry.release();
        if let Err(cause) = catch(|| self.0(result)) {
            entry
                .core
                .shared()
                .announce_failure(&entry.core.failure_of_turn(*cause));
        }
    }
}

/// Calls a closure with the job's owner, in line with that actor's events.
pub struct OnReply<A, F, const IS_COUNTED: bool>(F, PhantomData<fn() -> A>);

impl<A: 'static, F, const IS_COUNTED: bool> OnReply<A, F, IS_COUNTED> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new<T>(callback: F) -> Self
    where
        F: FnOnce(&mut A, Result<T, AskError>, &mut Ctx<A>),
    {
        Self(callback, PhantomData)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn call<T>(self, owner: ActorId, slot: &CoreSlot, result: Result<T, AskError>)
    where
        F: FnOnce(&mut A, Result<T, AskError>, &mut Ctx<A>),
    {
        let call = |actor: &mut A, turn: &mut Turn<A, ()>| self.0(actor, result, turn.ctx());
        // The actor's type has no bound here that would say whether it is durable.
        if cfg!(feature = "store") && slot.is_managed() {
            call_in_transaction(owner, slot, ReplyTo::Nowhere, call);
        } else {
            call(&mut borrow_actor(slot).0, &mut Turn::unasked(owner));
        }
    }
}

impl<A: 'static, T: 'static, F, const IS_COUNTED: bool> Finish<T> for OnReply<A, F, IS_COUNTED>
where
    F: FnOnce(&mut A, Result<T, AskError>, &mut Ctx<A>) + 'static,
{
    const ROLE: Role = if IS_COUNTED { Role::Ask } else { Role::Other };
    const KEEPS_REQUEST: bool = IS_COUNTED;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn finish(self, entry: DoneJob<'_>, result: Result<T, AskError>) {
        let Some((owner, owner_slot)) = entry.owner.zip(entry.core.slots().owner_of(entry.slot))
        else {
            return entry.release();
        };
        if !entry.is_nested
            && (owner_slot.is_open_for(owner) || owner_slot.is_open_for_manager(owner))
        {
            entry.release();
            return self.call(owner, owner_slot, result);
        }
        entry.slot.value.put(Pooled::new(PendingCallback(
            self,
            result,
            entry.core.turn().request(),
        )));
        if entry.is_nested {
            entry.core.fire_later(owner, entry.id)
        } else {
            entry.core.fire(owner, entry.id)
        }
    }
}

/// A result that waits for its owner to be free.
struct PendingCallback<C, T>(C, Result<T, AskError>, Option<RequestId>);

impl<A: 'static, T: 'static, F, const IS_COUNTED: bool> HasVTable<VTable>
    for PendingCallback<OnReply<A, F, IS_COUNTED>, T>
where
    F: FnOnce(&mut A, Result<T, AskError>, &mut Ctx<A>) + 'static,
{
    const VTABLE: &'static VTable = &VTable {
        fire: |core, id, slot| {
            let Some((owner, deferred)) =
                core.slots().owner_of(slot).zip(slot.value.take::<Self>())
            else {
                return;
            };
            core.release_entry(id, slot);
            let Self(callback, result, request) = deferred.into_inner();
            core.turn().set_request(request);
            callback.call(core.slots().id_of(owner), owner, result);
            core.turn().set_request(None);
        },
        ..VTable::of::<()>(<OnReply<A, F, IS_COUNTED> as Finish<T>>::ROLE)
    };
}
