//! Compiles and runs every Rust block of the manual as a doctest.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    actors: "../docs/actors.md",
    asks: "../docs/asks.md",
    failure: "../docs/failure.md",
}
