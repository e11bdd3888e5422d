//! Every path that the release exported, with the type of each function, constant, field and variant.
//!
//! Nothing here runs: the test is that it compiles. These files were generated from the release's rustdoc, and
//! compile against the release too. If one stops compiling, mend the library or `src/compat.rs`, and not the file.
#![allow(dead_code, unused_imports, reason = "items are named, and not used")]
#![allow(
    clippy::type_complexity,
    clippy::extra_unused_lifetimes,
    clippy::needless_lifetimes,
    reason = "signatures are spelt out"
)]

/// A struct's fields and their types. It may have gained others.
macro_rules! fields {
    ($owner:path { $($field:tt: $type:ty),* }) => {
        let _ = |it: &$owner| {
            $(let _: *const $type = &raw const it.$field;)*
        };
    };
}

/// An enum's variants, with their fields and types. It may have gained others.
macro_rules! variants {
    ($($owner:ident)::+ { $($variant:ident $({ $($field:tt: $type:ty),* })?),* }) => {{
        use $($owner)::+ as Owner;
        let _ = |it: &Owner| {
            $(let _ = matches!(it, Owner::$variant { .. });
            $($(if let Owner::$variant { $field: value, .. } = it {
                let _: *const $type = &raw const *value;
            })*)?)*
        };
    }};
}

macro_rules! implements {
    ($type:ty: $($traits:tt)+) => {{
        fn has<T: $($traits)+>() {}
        has::<$type>();
    }};
}

mod analysis;
mod inputs;
#[cfg(target_os = "linux")]
mod linux;
mod manifests;
mod output;
