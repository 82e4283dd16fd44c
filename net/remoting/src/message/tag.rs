//! Tags, and the expressions that subscribe to them.

/// Java's `String.hashCode` of the tag, which is 0 for an empty one.
#[inline]
pub fn tag_hash(tag: impl AsRef<[u8]>) -> i32 {
    let tag = tag.as_ref();
    let step = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    if tag.is_ascii() {
        tag.iter().map(|&byte| byte.into()).fold(0, step)
    } else {
        String::from_utf8_lossy(tag).encode_utf16().fold(0, step)
    }
}

/// The tags in an expression such as `paid || shipped`, or `None` if it selects every message.
pub fn tags_of_expression(expression: &str) -> Option<impl Iterator<Item = &str> + Clone> {
    // Java trims control characters and spaces, but no other white space.
    let trimmed = expression
        .split("||")
        .map(|tag| tag.trim_matches(|c| c <= ' '));
    let tags = trimmed.filter(|tag| !tag.is_empty());
    (expression != "*" && tags.clone().next().is_some()).then_some(tags)
}
