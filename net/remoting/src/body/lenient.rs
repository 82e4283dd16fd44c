//! Readers for values that each client writes in its own way.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, Visitor};

/// Go writes an empty list as null.
pub(super) fn or_default<'de, D, T>(input: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

/// C++ writes 64-bit numbers as strings.
pub(super) fn integer<'de, D: Deserializer<'de>>(input: D) -> Result<i64, D::Error> {
    match input.deserialize_any(ScalarText)? {
        Some(text) => text.parse().map_err(D::Error::custom),
        None => Ok(0),
    }
}

/// Reads an enum by name or, as C++ writes it, by ordinal. An unknown value reads as the default.
pub(super) fn variant<'de, D, T>(input: D, variants: &[(&str, u8, T)]) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Copy + Default,
{
    let text = input.deserialize_any(ScalarText)?.unwrap_or_default();
    let found = variants.iter().find(|(name, ordinal, _)| {
        name.eq_ignore_ascii_case(&text) || text.parse() == Ok(*ordinal)
    });
    Ok(found.map(|&(_, _, variant)| variant).unwrap_or_default())
}

struct ScalarText;

impl Visitor<'_> for ScalarText {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or an integer")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Some(text.to_owned()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Some(number.to_string()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Some(number.to_string()))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }
}
