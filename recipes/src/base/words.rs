//! Enums whose values are stored, shown and typed as words.

/// Each value goes by its name in snake case. `ALL` has them in their order.
#[macro_export]
macro_rules! words {
    ($($(#[$about:meta])* pub enum $name:ident $values:tt)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, strum::VariantArray, strum::VariantNames)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        $(#[$about])*
        pub enum $name $values

        impl $name {
            pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
        }
    )*};
}
