//! Raw JSON text: where strings and nested values end, and escapes in both directions.

const LOW_BITS: u64 = u64::from_le_bytes([0x01; 8]);
const HIGH_BITS: u64 = u64::from_le_bytes([0x80; 8]);

/// Sets the top bit of the first byte of `word` that is below `limit`, and of none before it.
#[inline(always)]
fn mark_below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(LOW_BITS * u64::from(limit)) & !word & HIGH_BITS
}

#[inline(always)]
fn mark_equal(word: u64, byte: u8) -> u64 {
    mark_below(word ^ (LOW_BITS * u64::from(byte)), 1)
}

/// Looks at eight bytes a step. Most strings are shorter than that, so `memchr`'s set-up loses.
#[inline(always)]
fn find(text: &[u8], mut at: usize, mark: impl Fn(u64) -> u64) -> Option<usize> {
    while let Some(word) = text.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        let marks = mark(u64::from_le_bytes(*word));
        if marks != 0 {
            return Some(at + marks.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    let is_marked = |&byte: &u8| mark(u64::from(byte)) & 0x80 != 0;
    Some(at + text.get(at..)?.iter().position(is_marked)?)
}

#[inline(always)]
pub(crate) fn find_quote_or_backslash(text: &[u8], from: usize) -> Option<usize> {
    find(text, from, |word| {
        mark_equal(word, b'"') | mark_equal(word, b'\\')
    })
}

/// Appends what the escape at the start of `text` stands for, and gives the escape's length.
#[inline]
pub(crate) fn unescape(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    // The property separators are nearly all the escapes there are.
    if let [b'\\', b'u', b'0', b'0', b'0', digit @ b'0'..=b'9', ..] = text {
        out.push(digit - b'0');
        return Some(6);
    }
    out.push(match *text.get(1)? {
        b'u' => return unescape_unicode(text, out),
        b'b' => 0x08,
        b'f' => 0x0C,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        literal @ (b'"' | b'\\' | b'/') => literal,
        _ => return None,
    });
    Some(2)
}

fn unescape_unicode(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    let units = [Some(utf16_unit(text)?), text.get(6..).and_then(utf16_unit)];
    // Java stores a lone surrogate as a question mark.
    let decoded = char::decode_utf16(units.into_iter().flatten())
        .next()?
        .unwrap_or('?');
    out.extend_from_slice(decoded.encode_utf8(&mut [0; 4]).as_bytes());
    Some(6 * decoded.len_utf16())
}

fn utf16_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| {
        Some(unit << 4 | char::from(digit).to_digit(16)? as u16)
    })
}

/// Appends `text`, escaped for use between quotes.
#[inline]
pub(crate) fn escape(mut text: &[u8], out: &mut Vec<u8>) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let special = |word| mark_equal(word, b'"') | mark_equal(word, b'\\') | mark_below(word, b' ');
    while let Some(at) = find(text, 0, special) {
        out.extend_from_slice(&text[..at]);
        match text[at] {
            literal @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', literal]),
            control => {
                let low = HEX[usize::from(control & 0xF)];
                out.extend_from_slice(&[b'\\', b'u', b'0', b'0', b'0' + (control >> 4), low]);
            }
        }
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}

/// The length of the string that `text` starts with, both quotes included.
pub(crate) fn string_len(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at = find_quote_or_backslash(text, at)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

/// The length of the object or array that `text` starts with. Depth is counted, so that no
/// nesting can exhaust the stack.
pub(crate) fn nested_len(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match *text.get(at)? {
            b'"' => at += string_len(&text[at..])? - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}
