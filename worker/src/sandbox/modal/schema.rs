//! Declaring Protocol Buffers messages much as a `.proto` file does, with no compiler for those.

/// The type that holds each scalar.
#[allow(non_camel_case_types)]
pub mod scalar {
    pub use std::primitive::{bool, f32 as float, i32 as int32, i64 as int64};
    pub use std::primitive::{u32 as uint32, u64 as uint64};
    pub type string = String;
    pub type bytes = Vec<u8>;
}

/// Each rule but the last two takes one field, and adds it to those in brackets.
macro_rules! messages {
    (@$name:ident [$($done:tt)*] message $kind:ident $field:ident = $tag:tt; $($rest:tt)*) => {
        messages!(@$name [$($done)* #[prost(message, optional, tag = $tag)] pub $field: Option<$kind>,] $($rest)*);
    };
    (@$name:ident [$($done:tt)*] repeated message $kind:ident $field:ident = $tag:tt; $($rest:tt)*) => {
        messages!(@$name [$($done)* #[prost(message, repeated, tag = $tag)] pub $field: Vec<$kind>,] $($rest)*);
    };
    (@$name:ident [$($done:tt)*] optional $kind:ident $field:ident = $tag:tt; $($rest:tt)*) => {
        messages!(@$name [$($done)* #[prost($kind, optional, tag = $tag)] pub $field: Option<scalar::$kind>,] $($rest)*);
    };
    (@$name:ident [$($done:tt)*] repeated $kind:ident $field:ident = $tag:tt; $($rest:tt)*) => {
        messages!(@$name [$($done)* #[prost($kind, repeated, tag = $tag)] pub $field: Vec<scalar::$kind>,] $($rest)*);
    };
    (@$name:ident [$($done:tt)*] $kind:ident $field:ident = $tag:tt; $($rest:tt)*) => {
        messages!(@$name [$($done)* #[prost($kind, tag = $tag)] pub $field: scalar::$kind,] $($rest)*);
    };
    (@$name:ident [$($done:tt)*]) => {
        #[derive(Clone, prost::Message)]
        pub struct $name { $($done)* }
    };
    ($($name:ident { $($fields:tt)* })*) => { $(messages!(@$name [] $($fields)*);)* };
}

pub(super) use messages;
