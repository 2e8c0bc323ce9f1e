//! The macros of qb. Use them through `qb-runtime`, which re-exports them.

mod expand;

use proc_macro::TokenStream;

/// Makes a struct or an enum an event, which actors can be sent.
///
/// | Argument | Meaning |
/// |---|---|
/// | `reply = T` | the event is also a `Request`: it can be asked, and its reply is a `T` |
/// | `wire = "name"` | it can be stored, or cross to another process, under this name. It and its reply are `Serialize + DeserializeOwned`. Needs the feature `store` |
/// | `crate = path` | where `qb_runtime` is, if it is reached through another crate |
///
/// An event and its reply are `Send + 'static`. A generic type is an event for each choice of
/// arguments that makes it so, and each choice is an event of its own.
///
/// ```
/// use qb_runtime::prelude::*;
///
/// #[event]
/// struct Put<T>(T);
///
/// #[event(reply = Option<String>)]
/// enum Find {
///     ById(u64),
///     ByName(String),
/// }
/// ```
#[proc_macro_attribute]
pub fn event(args: TokenStream, item: TokenStream) -> TokenStream {
    expand::event(args.into(), item.into()).into()
}

/// Makes a type an actor. It goes both on the type and on one inherent `impl` block.
///
/// ```
/// use qb_runtime::prelude::*;
///
/// #[event]
/// struct Add(u64);
///
/// #[event(reply = u64)]
/// struct Get;
///
/// #[actor(name = "counter")]
/// struct Counter(u64);
///
/// #[actor]
/// impl Counter {
///     #[on]
///     fn add(&mut self, Add(n): Add) {
///         self.0 += n;
///     }
///
///     #[on]
///     fn get(&self, _: Get) -> u64 {
///         self.0
///     }
/// }
/// ```
///
/// | Argument | On | Meaning |
/// |---|---|---|
/// | `name = ".."` | the type | its name in logs and errors |
/// | `capacity = n` | the type | how many events may wait for it; without it, any number |
/// | `state = self.field` | the block | the enum that `#[on(Pattern)]` matches |
/// | `durable = self.field` | the block | the field that is [stored](#durable-entities) |
/// | `version = n`, `upgrade = path` | the block | the version of that field's JSON, and what reads older ones |
/// | `write_version = n`, `downgrade = path` | the block | an older version to store, and what makes it, so that a rollback stays open |
/// | `rows = [self.a, self.b]` | the block | the fields that are a `store::Map` or a `store::Log` |
/// | `aggregate` | a struct | an [aggregator](#aggregators), which needs no block |
/// | `crate = path` | any | where `qb_runtime` is, if it is reached through another crate |
///
/// # Markers
///
/// A marked method takes `&self` or `&mut self`, and may end its parameters with
/// `ctx: &mut Ctx<Self>`. Methods without a marker are left as they are.
///
/// | Marker | Parameters before `ctx` | Runs |
/// |---|---|---|
/// | `#[on]` | the event, then optionally a `Reply<T>` | for each such event; may be `async` |
/// | `#[on(Pattern)]` | the same | only while the state matches |
/// | `#[on(Pattern, else = postpone)]` | the same | the same; in other states the event waits |
/// | `#[call]`, `#[call(Pattern)]` | its arguments; `ctx` is marked `#[ctx]` | for each [call](#calls); may be `async` |
/// | `#[call(wire)]`, `#[call(wire = "name")]` | the same | the same, and its event has a [wire name](#durable-entities) |
/// | `#[call(watch)]` | none; `&self` | for each call, and for the stream `watch_name()` of a durable entity |
/// | `#[index]`, `#[index(version = n)]` | none; `&self`, and no `ctx` | with each write of a durable entity, which `by_name(value)` then finds |
/// | `#[workflow]` | a `Flow<Self>` in place of `self`, then its arguments; no `ctx` | for each call, as `async` code that survives a crash |
/// | `#[on_unhandled]` | an `Unhandled` | for an event that no handler took |
/// | `#[on_start]` | none | before any event; may be `async` |
/// | `#[on_stop]` | optionally an `&Exit` | once after a successful start, whatever the exit; may be `async` |
/// | `#[on_tick]` | none | once per pass of the core's loop |
///
/// The handler of a request returns the reply, returns an `impl Ask` for it, or takes the `Reply`.
/// Every other handler and every hook returns `()`. Any of these may be in a `Result` whose error converts
/// into `BoxError`, and an `Err` there is a failure of the actor. An expected refusal belongs in
/// the reply type, or in `Reply::fail`.
///
/// # Calls
///
/// `#[call]` is `#[on]` with the event written for you: below, `CounterAdd { n }` and `CounterGet`.
/// The trait `CounterCalls` gives `Addr<Counter>` a method for each call.
///
/// ```
/// use qb_runtime::prelude::*;
///
/// #[actor]
/// struct Counter(u64);
///
/// #[actor]
/// impl Counter {
///     #[call]
///     fn add(&mut self, n: u64) {
///         self.0 += n;
///     }
///
///     #[call]
///     fn get(&self) -> u64 {
///         self.0
///     }
/// }
///
/// fn add_and_get(counter: Addr<Counter>) -> impl Ask<Reply = u64> {
///     counter.add(2);
///     counter.get()
/// }
/// ```
///
/// A call with no return type sends. Any other gives an ask for that type as written, even `()` or
/// a `Result`; `impl Ask<Reply = T>` gives an ask for `T`. An event and its fields are as visible
/// as the method, and the trait as the most visible call.
///
/// # States
///
/// An event may have a handler for each state. The first pattern that matches wins, and a bare
/// `#[on]` is the fallback. A pattern may have a guard. The handlers of one event spell its type
/// alike.
///
/// With `else = postpone` on one of an event's handlers, the event waits until one of them matches.
/// Their guards are then evaluated after each turn, so they should only read the actor. Otherwise
/// an event that no pattern matches goes to `#[on_unhandled]`.
///
/// ```
/// use qb_runtime::prelude::*;
///
/// #[event]
/// struct Open;
///
/// #[event]
/// struct Enter;
///
/// enum State {
///     Shut,
///     Open { visitors: u32 },
/// }
///
/// #[actor]
/// struct Museum {
///     state: State,
/// }
///
/// #[actor(state = self.state)]
/// impl Museum {
///     #[on(State::Shut)]
///     fn open(&mut self, _: Open) {
///         self.state = State::Open { visitors: 0 };
///     }
///
///     #[on(State::Open { .. }, else = postpone)]
///     fn enter(&mut self, _: Enter) {
///         if let State::Open { visitors } = &mut self.state {
///             *visitors += 1;
///         }
///     }
/// }
/// ```
///
/// # Durable entities
///
/// With the feature `store`, which `sqlite` and `postgres` imply, `durable = self.field` keeps that field in a store as
/// JSON. Its type is `Serialize + DeserializeOwned`. Such an actor is started by `engine.entities(..).store(..)`, and its
/// `Ctx` has `send_durably`, `remind`, `cancel_reminder` and `forget`.
///
/// What its turn sends to a `&mut self` handler of another such entity is stored with that turn too.
///
/// A stored event needs a wire name, which stays when the code is renamed. A call's is its method's, unless
/// one is given, and may stand beside a pattern: `#[call(State::Open, wire)]`. Its arguments are stored under their names.
///
/// The version is 1 unless one is given. State of an older version goes through `upgrade` as it is loaded, with the version that it
/// was stored as. Without an `upgrade`, or with a newer version, that entity fails and its state is left as it is.
///
/// ```
/// use qb_runtime::prelude::*;
/// use qb_runtime::{BoxError, Entity};
/// use serde_json::{Value, json};
///
/// #[actor]
/// struct Wallet {
///     cents: u64,
/// }
///
/// #[actor(durable = self.cents, version = 2, upgrade = from_euros)]
/// impl Wallet {
///     #[call(wire = "credit")]
///     fn add(&mut self, cents: u64) {
///         self.cents += cents;
///     }
///
///     #[call]
///     fn empty_into(&mut self, other: Entity<Wallet>) {
///         other.add(std::mem::take(&mut self.cents));
///     }
/// }
///
/// fn from_euros(_version: u32, euros: Value) -> Result<Value, BoxError> {
///     Ok(json!(100 * euros.as_u64().ok_or("not a number of euros")?))
/// }
/// ```
///
/// # Aggregators
///
/// `#[actor(aggregate)]` gives a struct a `gather()` builder, as visible as the struct, with one
/// method per field. Once every field has been given an ask, the builder is an `Ask` whose reply
/// is the struct. A part that is left out, given twice or of the wrong type does not compile.
///
/// ```
/// use qb_runtime::prelude::*;
///
/// #[event(reply = String)]
/// struct GetName;
///
/// #[event(reply = u8)]
/// struct GetAge;
///
/// #[actor(aggregate)]
/// struct Profile {
///     name: String,
///     age: u8,
/// }
///
/// fn profile(names: Recipient<GetName>, ages: Recipient<GetAge>) -> impl Ask<Reply = Profile> {
///     Profile::gather().name(names.ask(GetName)).age(ages.ask(GetAge))
/// }
/// ```
///
/// A field named like a method of `Ask`, such as `map`, takes that name on the builder. The
/// trait's method is then `Ask::map(builder, ..)`.
#[proc_macro_attribute]
pub fn actor(args: TokenStream, item: TokenStream) -> TokenStream {
    expand::actor(args.into(), item.into()).into()
}
