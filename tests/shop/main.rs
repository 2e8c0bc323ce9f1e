//! The example `shop`: its entities in the simulator, and the program itself under faults.

#[path = "../postgres_fixture/mod.rs"]
mod postgres_fixture;
#[allow(dead_code)]
#[path = "../bank/server.rs"]
mod server;
#[allow(unused_imports)]
#[path = "../examples/support/mod.rs"]
mod support;

#[path = "../../examples/shop/customer.rs"]
mod customer;
#[path = "../../examples/shop/office.rs"]
mod office;
#[path = "../../examples/shop/order.rs"]
mod order;
#[path = "../../examples/shop/provider.rs"]
mod provider;
#[allow(dead_code)]
#[path = "../../examples/shop/shop.rs"]
mod shop;
#[path = "../../examples/shop/stock.rs"]
mod stock;

mod faults;
mod operating;
mod routes;
mod simulated;
