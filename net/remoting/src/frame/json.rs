//! Decodes a JSON header in one pass.
//!
//! Every send goes through here, which is why it is not serde: strings stay in the frame unless
//! they hold escapes. It reads all valid JSON headers, and is lax where that costs less: raw
//! control bytes pass, and the values of unknown keys are only checked for balance.

use super::error::FrameError;
use super::fields::{FromField, Scratch, Span};
use super::head::{Encoding, Head, Language};
use crate::json_text::{find_quote_or_backslash, nested_len, unescape};

/// Gives the head and the remark, and leaves the fields in `scratch`.
pub(super) fn decode(header: &[u8], scratch: &mut Scratch) -> Result<(Head, Span), FrameError> {
    let mut parser = Parser {
        header,
        at: 0,
        scratch,
    };
    let mut head = Head {
        encoding: Encoding::Json,
        code: 0,
        language: Language::JAVA,
        version: 0,
        opaque: 0,
        flag: 0,
    };
    let (mut code, mut remark) = (None, None);

    let mut more = parser.open_object()?;
    while more {
        let key = parser.key()?;
        match parser.text(key) {
            b"code" => code = parser.integer()?,
            b"flag" => head.flag = parser.integer()?.unwrap_or(0),
            b"opaque" => head.opaque = parser.integer()?.unwrap_or(0),
            b"version" => head.version = parser.integer()?.unwrap_or(0),
            b"language" => head.language = parser.language()?,
            b"remark" => remark = parser.value()?,
            b"extFields" => parser.fields()?,
            _ => _ = parser.value()?,
        }
        more = parser.next_member()?;
    }
    if parser.peek().is_some() {
        return Err(parser.malformed());
    }
    head.code = code.ok_or(FrameError::MissingCode)?;
    Ok((head, remark.unwrap_or_default()))
}

struct Parser<'a> {
    header: &'a [u8],
    at: usize,
    scratch: &'a mut Scratch,
}

// The steps are inlined by force so that `at` stays in a register.
impl Parser<'_> {
    #[inline(always)]
    fn malformed(&self) -> FrameError {
        FrameError::MalformedJson { at: self.at }
    }

    #[inline(always)]
    fn text(&self, span: Span) -> &[u8] {
        span.resolve(self.header, &self.scratch.unescaped)
    }

    /// Skips whitespace, and gives the byte after it.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.header.get(self.at)?;
            if !byte.is_ascii_whitespace() {
                return Some(byte);
            }
            self.at += 1;
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.header.get(self.at) == Some(&byte) || self.peek() == Some(byte);
        if found {
            self.at += 1;
        }
        found
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<(), FrameError> {
        if self.eat(byte) {
            Ok(())
        } else {
            Err(self.malformed())
        }
    }

    /// Says whether the object has a member.
    #[inline(always)]
    fn open_object(&mut self) -> Result<bool, FrameError> {
        self.expect(b'{')?;
        Ok(!self.eat(b'}'))
    }

    /// Says whether the object has another member.
    #[inline(always)]
    fn next_member(&mut self) -> Result<bool, FrameError> {
        if self.eat(b',') {
            Ok(true)
        } else {
            self.expect(b'}').map(|()| false)
        }
    }

    #[inline(always)]
    fn key(&mut self) -> Result<Span, FrameError> {
        self.expect(b'"')?;
        let key = self.rest_of_string()?;
        self.expect(b':')?;
        Ok(key)
    }

    #[inline(always)]
    fn fields(&mut self) -> Result<(), FrameError> {
        self.scratch.fields.clear();
        if self.peek() != Some(b'{') {
            return match self.value()? {
                None => Ok(()),
                Some(_) => Err(self.malformed()),
            };
        }
        let mut more = self.open_object()?;
        while more {
            // The keys of a compact send header are single letters.
            let key = match self.header.get(self.at..self.at + 4) {
                Some([b'"', b'a'..=b'z', b'"', b':']) => {
                    self.at += 4;
                    Span::new(self.at - 3, self.at - 2)
                }
                _ => self.key()?,
            };
            if let Some(value) = self.value()? {
                self.scratch.push_field(key, value)?;
            }
            more = self.next_member()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn integer(&mut self) -> Result<Option<i32>, FrameError> {
        let Some(value) = self.value()? else {
            return Ok(None);
        };
        i32::from_field(self.text(value))
            .map(Some)
            .ok_or(self.malformed())
    }

    #[inline(always)]
    fn language(&mut self) -> Result<Language, FrameError> {
        let name = self.value()?.unwrap_or_default();
        Ok(Language::from_name(self.text(name)))
    }

    /// A string's content, `None` for null, or the source text of any other value.
    #[inline(always)]
    fn value(&mut self) -> Result<Option<Span>, FrameError> {
        if self.eat(b'"') {
            return self.rest_of_string().map(Some);
        }
        let start = self.at;
        let rest = &self.header[start..];
        let len = match rest.first() {
            Some(b'{' | b'[') => nested_len(rest),
            _ => rest
                .iter()
                .position(|&byte| matches!(byte, 0..=b' ' | b',' | b'}')),
        };
        match len.map(|len| &rest[..len]) {
            Some(b"null") => {
                self.at += 4;
                Ok(None)
            }
            Some(text @ [b'0'..=b'9' | b'-' | b'{' | b'[', ..] | text @ (b"true" | b"false")) => {
                self.at += text.len();
                Ok(Some(Span::new(start, self.at)))
            }
            _ => Err(self.malformed()),
        }
    }

    #[inline(always)]
    fn rest_of_string(&mut self) -> Result<Span, FrameError> {
        let start = self.at;
        let stop = find_quote_or_backslash(self.header, start).ok_or(self.malformed())?;
        if self.header[stop] == b'"' {
            self.at = stop + 1;
            return Ok(Span::new(start, stop));
        }
        let out = &mut self.scratch.unescaped;
        let span_start = self.header.len() + out.len();
        let end = unescape_string(self.header, start, out);
        let span = Span::new(span_start, self.header.len() + out.len());
        self.at = end.ok_or(self.malformed())?;
        Ok(span)
    }
}

/// Appends the string whose content starts at `at`, and gives the position after its last quote.
fn unescape_string(header: &[u8], mut at: usize, out: &mut Vec<u8>) -> Option<usize> {
    loop {
        let stop = find_quote_or_backslash(header, at)?;
        out.extend_from_slice(&header[at..stop]);
        if header[stop] == b'"' {
            return Some(stop + 1);
        }
        at = stop + unescape(&header[stop..], out)?;
    }
}
