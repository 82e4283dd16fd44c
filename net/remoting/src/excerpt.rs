//! Quoting a peer's text in errors and logs.

use std::fmt;

const MAX_CHARS: usize = 64;

/// A peer's text made safe to show: quoted, escaped and cut short.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt(String);

impl Excerpt {
    pub fn new(text: impl AsRef<[u8]>) -> Self {
        let text = text.as_ref();
        // No character takes more than four bytes, so the rest need not be looked at.
        let start = String::from_utf8_lossy(&text[..text.len().min(4 * (MAX_CHARS + 1))]);
        let mut chars = start.chars();
        let shown: String = chars.by_ref().take(MAX_CHARS).collect();
        let ellipsis = if chars.next().is_some() { "..." } else { "" };
        Self(format!("{shown:?}{ellipsis}"))
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
