//! Frames made by hand, and seeded inputs.

use fastrand::Rng;

/// A send as the 5.x Java client writes it.
pub const JAVA_SEND: &str = r#"{"code":310,"extFields":{"a":"shop","b":"orders","c":"TBW102","d":"4","e":"3","f":"0","g":"1798900000000","h":"0","i":"UNIQ_KEY\u00017F0000013EE618B4AAC208A1B2C30001\u0002WAIT\u0001true\u0002TAGS\u0001TagA\u0002","j":"0","k":"false","m":"false","n":"broker-a"},"flag":0,"language":"JAVA","opaque":12345,"serializeTypeCurrentRPC":"JSON","version":479}"#;

pub fn frame(encoding: u8, header: impl AsRef<[u8]>, body: &[u8]) -> Vec<u8> {
    let header = header.as_ref();
    let len = (4 + header.len() + body.len()) as u32;
    let header_word = u32::from(encoding) << 24 | header.len() as u32;
    [&len.to_be_bytes(), &header_word.to_be_bytes(), header, body].concat()
}

/// Text rich in what JSON has to escape.
pub fn text(rng: &mut Rng) -> String {
    let awkward = [
        '"', '\\', '/', '\0', '\u{1}', '\u{2}', '\u{8}', '\u{c}', '\u{1f}', '\n', '\r', '\t', ' ',
        '{', ']', 'é', '消', '🚀',
    ];
    let len = if rng.bool() {
        rng.usize(..3)
    } else {
        rng.usize(..40)
    };
    (0..len)
        .map(|_| {
            if rng.u8(..4) == 0 {
                awkward[rng.usize(..awkward.len())]
            } else {
                rng.alphanumeric()
            }
        })
        .collect()
}

/// Changes, drops or cuts off a few bytes.
pub fn damage(rng: &mut Rng, intact: &[u8]) -> Vec<u8> {
    let telling = b"\"\\{}[],:u0 \x00\x7f\x80\xff";
    let mut bytes = intact.to_vec();
    for _ in 0..rng.usize(1..4) {
        let Some(at) = rng.choice(0..bytes.len()) else {
            break;
        };
        match rng.u8(..8) {
            0 => bytes.truncate(at),
            1 | 2 => _ = bytes.remove(at),
            3 | 4 => bytes[at] = rng.u8(..),
            _ => bytes[at] = telling[rng.usize(..telling.len())],
        }
    }
    bytes
}
