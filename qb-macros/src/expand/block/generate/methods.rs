//! The code that calls a marked method: it supplies the parameters and acts on what is returned.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Type;

use super::super::super::runtime::Runtime;
use super::super::super::span::{SpanRange, local};
use super::super::super::wire;
use super::super::marker::Hook;
use super::super::model::Handled;
use super::super::signature::{Form, Invocation, Returns};
use super::super::state::State;
use super::state::match_state;

/// The path of the runtime and the names of the generated locals.
pub struct Code<'a> {
    runtime: &'a Runtime,
    is_durable: bool,
    actor: Ident,
    event: Ident,
    exit: Ident,
    turn: Ident,
    responder: Ident,
}

impl<'a> Code<'a> {
    pub fn new(runtime: &'a Runtime, is_durable: bool) -> Self {
        Self {
            runtime,
            is_durable,
            actor: local("actor"),
            event: local("event"),
            exit: local("exit"),
            turn: local("turn"),
            responder: local("responder"),
        }
    }

    /// The other items of `Handles`: what senders need to know of the event's handlers.
    pub fn facts(&self, handled: &Handled) -> TokenStream {
        let (runtime, returns_impl) = (
            self.runtime,
            handled.methods().any(Invocation::returns_impl),
        );
        let answer = if returns_impl {
            quote!(ByAsk)
        } else {
            quote!(AtOnce)
        };
        let writes = handled.methods().all(|method| !method.mutates).then(|| {
            quote!(
                const WRITES: ::core::primitive::bool = false;
            )
        });
        let durable = self.is_durable.then(|| {
            let (stored, written) = (quote!(#runtime::__private::stored), &handled.event);
            let on_handlers = handled.methods().filter(|method| !returns_impl && matches!(method.form, Form::Inferred));
            let named: Vec<_> = on_handlers.filter_map(|method| method.output.as_ref()).collect();
            let returns_ask = match named[..] {
                [] => quote!(#returns_impl),
                _ => quote!({
                    use #stored::NoAsk as _;
                    #(<#stored::Returned<#named>>::IS_ASK || <#stored::Returned<#named>>::HOLDS_ASK)||*
                }),
            };
            let event = event_part(runtime, written, "Event");
            wire::if_store(runtime, quote! {
                const DURABLE: ::core::option::Option<#stored::DurableHandler<#written>> = #stored::durable_handler::<Self, #event>(#returns_ask);
            })
        });
        quote!(type Answer = #runtime::__private::#answer; #writes #durable)
    }

    /// The method of `Handles`: it picks the event's handler by the state, and calls it.
    pub fn handle(&self, handled: &Handled, state: Option<&State>) -> TokenStream {
        let Self {
            runtime,
            event,
            turn,
            ..
        } = self;
        let event_type = &handled.event;
        let reply = event_part(runtime, event_type, "Reply");
        let otherwise = match &handled.fallback {
            Some(method) => self.handler(event_type, method),
            None if handled.postpone().is_some() => quote! {
                #turn.postpone(#event, <Self as #runtime::__private::Postpones<#event_type>>::is_ready);
            },
            None => quote!(#turn.unhandled(self, #event);),
        };
        let body = match state.filter(|_| !handled.in_states.is_empty()) {
            Some(state) => match_state(
                state,
                handled,
                |method| self.handler(event_type, method),
                &otherwise,
            ),
            None => otherwise,
        };
        // If the type is no event, rustc also reports this whole signature. With the type's span on
        // it, the two errors are identical and only one is printed.
        let SpanRange { first, last } = SpanRange::of(event_type);
        let (function, this) = (quote_spanned!(first=> fn), quote!(self));
        let signature = quote_spanned! {last=>
            #function handle(&mut #this, #event: #event_type, #turn: &mut #runtime::__private::Turn<Self, #reply>)
        };
        quote!(#[inline] #signature { #body })
    }

    /// Statements that call one handler and act on what it returns.
    fn handler(&self, event_type: &Type, method: &Invocation) -> TokenStream {
        self.in_turn(method, quote!(self), |actor| match &method.form {
            Form::Inferred => self.on_handler(&actor, method),
            Form::Workflow => {
                let Self { runtime, event, turn, .. } = self;
                let stored = quote!(#runtime::__private::stored);
                wire::if_store(runtime, quote!(#stored::read_only(); #stored::start_workflow::<Self, #event_type>(#event, #turn);))
            }
            Form::Call { fields, returns } => {
                self.call_handler(&actor, event_type, method, fields, returns)
            }
        })
    }

    /// For a `#[call]`, whose signature says what it takes and how it answers.
    fn call_handler(
        &self,
        actor: &TokenStream,
        event_type: &Type,
        method: &Invocation,
        fields: &[Ident],
        returns: &Returns,
    ) -> TokenStream {
        let Self {
            runtime,
            event,
            turn,
            ..
        } = self;
        let Params { names, range } = Params::new(&method.params);
        let supply = runtime.private_at("call_context", range);
        let supply = quote_spanned!(range.last=> #supply(#turn));
        let (invoke, returned) = invoke(method, quote!(#actor #(, #event.#fields)* #(, #names)*));
        let answer = match returns {
            Returns::Nothing => quote!(let () = #returned;),
            Returns::Reply => {
                quote!(#runtime::__private::reply::<Self, #event_type>(#returned, #turn);)
            }
            Returns::Ask => quote!(#runtime::Ask::reply_to(#returned, #turn.reply());),
        };
        quote!(#(let #names = #supply;)* #invoke #answer)
    }

    /// For an `#[on]`, where rustc infers both from the types.
    fn on_handler(&self, actor: &TokenStream, method: &Invocation) -> TokenStream {
        let Self {
            runtime,
            event,
            turn,
            responder,
            ..
        } = self;
        let extras = Params::new(&method.params);
        let (pattern, names) = (extras.pattern(), &extras.names);
        let supply = if names.is_empty() {
            quote!(let #responder = #runtime::__private::owed(&#event, #turn);)
        } else {
            let supply = runtime.private_at("handler_params", extras.range);
            let supply = quote_spanned!(extras.range.last=> #supply(&#event, #turn));
            quote!(let (#pattern, #responder) = #supply;)
        };
        let (invoke, returned) = invoke(method, quote!(#actor, #event #(, #names)*));
        let finish = quote_spanned!(method.returned=> #responder.finish(#returned, #turn));
        quote!(#supply #invoke #finish;)
    }

    pub fn hook(&self, hook: Hook, method: &Invocation) -> TokenStream {
        let Self {
            runtime,
            actor,
            event,
            exit,
            turn,
            ..
        } = self;
        let (constant, alias, supplier, given) = match hook {
            Hook::Start => (quote!(ON_START), quote!(Hook), "hook_params", None),
            Hook::Tick => (quote!(ON_TICK), quote!(Hook), "hook_params", None),
            Hook::Stop => (quote!(ON_STOP), quote!(StopHook), "stop_params", Some(exit)),
            Hook::Unhandled => (
                quote!(ON_UNHANDLED),
                quote!(UnhandledHook),
                "unhandled_params",
                Some(event),
            ),
        };
        // A task outlives this call, so it owns a copy of the exit and lends that.
        let (copy, lend) = (hook == Hook::Stop && method.is_async)
            .then(|| {
                let copy = quote!(let #exit = ::core::clone::Clone::clone(#exit););
                (copy, quote!(let #exit = &#exit;))
            })
            .unzip();
        let given = given.map(|given| quote!(#given,));
        let body = self.in_turn(method, quote!(#actor), |actor| {
            let params = Params::new(&method.params);
            let (pattern, names) = (params.pattern(), &params.names);
            let supply = runtime.private_at(supplier, params.range);
            let supply = quote_spanned!(params.range.last=> #supply(#given #turn));
            let end = runtime.private_at("end_hook", SpanRange::at(method.returned));
            let (invoke, returned) = invoke(method, quote!(#actor #(, #names)*));
            let end = quote_spanned!(method.returned=> #end(#returned));
            quote! {
                #lend
                let #pattern = #supply;
                #invoke
                #end;
            }
        });
        let lints = &method.lints;
        quote! {
            #lints
            const #constant: #runtime::__private::#alias<Self> =
                ::core::option::Option::Some(|#actor, #given #turn| { #copy #body });
        }
    }

    /// Code that runs `body` at once or, for an async method, as a task that owns the actor.
    ///
    /// `body` is given the expression for the actor. Either way, `self.turn` names a `&mut Turn`.
    fn in_turn(
        &self,
        method: &Invocation,
        borrowed: TokenStream,
        body: impl FnOnce(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let Self {
            runtime,
            actor,
            turn,
            ..
        } = self;
        let read_only = (self.is_durable && !method.mutates)
            .then(|| wire::if_store(runtime, quote!(#runtime::__private::stored::read_only();)));
        if !method.is_async {
            let body = body(borrowed);
            return quote!(#read_only #body);
        }
        // Borrowed by hand, or a `claim` in a trait of the user's would be found first.
        let body = body(quote!((&mut #actor).claim()));
        quote! {
            #read_only
            #turn.run_async(move |mut #actor, mut #turn| async move {
                let #turn = &mut #turn;
                #body
            });
        }
    }
}

/// The parameters that the runtime supplies. Their types are inferred from the call.
struct Params {
    names: Vec<Ident>,
    range: SpanRange,
}

impl Params {
    fn new(types: &[Type]) -> Self {
        let name = |index| local(format_args!("param{index}"));
        Self {
            names: (0..types.len()).map(name).collect(),
            range: SpanRange::of(quote!(#(#types)*)),
        }
    }

    /// One parameter stands alone, so that an error names its type and not a tuple.
    fn pattern(&self) -> TokenStream {
        match &self.names[..] {
            [only] => only.to_token_stream(),
            names => quote!((#(#names),*)),
        }
    }
}

/// The statement that calls a marked method, and the local that then holds what it returned.
fn invoke(method: &Invocation, args: TokenStream) -> (TokenStream, Ident) {
    let (name, returned) = (&method.name, Ident::new("__returned", method.returned));
    let wait = method.is_async.then(|| quote!(.await));
    (quote!(let #returned = Self::#name(#args) #wait;), returned)
}

/// The `Event` or `Reply` of `IsEvent`, at the span of the user's type.
pub fn event_part(runtime: &Runtime, event: &Type, part: &str) -> TokenStream {
    let range = SpanRange::of(event);
    let (is_event, part) = (
        runtime.private_at("IsEvent", range),
        Ident::new(part, range.last),
    );
    let open = quote_spanned!(range.first=> <);
    quote_spanned!(range.last=> #open #event as #is_event>::#part)
}
