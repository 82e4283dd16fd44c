//! What it means to declare a key: the struct field, the flag and the manual all follow from it.

use anyhow::{Result, anyhow};

use super::kinds::Kind;
use super::sources::Sources;

/// A key's value when none is given, as text that goes through the same parser as the user's.
#[derive(Clone, Copy)]
pub enum Fallback {
    Fixed(&'static str),
    /// The rule in words, and in code.
    Derived(&'static str, fn(&Sources) -> String),
}

/// A key as `--help` and the manual describe it.
pub struct Key {
    pub name: &'static str,
    pub help: &'static str,
    pub default: &'static str,
    pub allowed: String,
    pub placeholder: &'static str,
    pub bare_flag: Option<&'static str>,
}

impl Key {
    pub fn new<K: Kind>(
        name: &'static str,
        help: &'static str,
        kind: K,
        fallback: Fallback,
    ) -> Self {
        let (Fallback::Fixed(default) | Fallback::Derived(default, _)) = fallback;
        Self {
            name,
            help: help.trim(),
            default,
            allowed: kind.allowed(),
            placeholder: K::PLACEHOLDER,
            bare_flag: K::BARE_FLAG,
        }
    }
}

/// The keys that one command knows.
pub trait Keys {
    fn used() -> Vec<Key>;

    /// Those for features that RingMQ lacks.
    fn unsupported() -> Vec<&'static str> {
        Vec::new()
    }
}

pub fn read<K: Kind>(
    sources: &Sources,
    key: &str,
    kind: K,
    fallback: Fallback,
) -> Result<K::Value> {
    let text = match (sources.get(key), fallback) {
        (Some(given), _) => given.text.clone(),
        (None, Fallback::Fixed(text)) => text.to_owned(),
        (None, Fallback::Derived(_, derive)) => derive(sources),
    };
    kind.parse(&text).ok_or_else(|| {
        let hint = if text.contains('#') {
            " A comment needs a line of its own."
        } else if text.starts_with(['"', '\'']) {
            " Leave out the quotes."
        } else {
            ""
        };
        let (place, allowed) = (sources.place(key), kind.allowed());
        anyhow!("bad setting {key}={text:?} ({place}). It must be {allowed}.{hint}")
    })
}

/// Turns `/// Help` + `"key" => field: Type = kind, fallback;` entries into `Settings`.
macro_rules! declare_settings {
    ($($(#[doc = $help:literal])+ $key:literal => $field:ident: $type:ty = $kind:expr, $fallback:expr;)+) => {
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub struct Settings {
            $($(#[doc = $help])+ pub $field: $type,)+
        }

        impl Settings {
            pub(super) fn keys() -> Vec<$crate::settings::key::Key> {
                vec![$($crate::settings::key::Key::new($key, concat!($($help),+), $kind, $fallback)),+]
            }

            pub(super) fn read(sources: &$crate::settings::sources::Sources) -> anyhow::Result<Self> {
                Ok(Self { $($field: $crate::settings::key::read(sources, $key, $kind, $fallback)?,)+ })
            }

            /// A file that loads as these settings.
            pub fn to_broker_conf(&self) -> anyhow::Result<Vec<u8>> {
                $crate::settings::properties::write(&[$(($key, $crate::settings::kinds::Kind::show(&$kind, &self.$field))),+])
            }
        }
    };
}
pub(super) use declare_settings;
