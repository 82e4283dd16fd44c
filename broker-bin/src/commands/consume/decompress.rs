//! Undoes the compression that clients apply to large bodies.

use std::io::{self, Read};

use flate2::read::ZlibDecoder;
use lz4_flex::frame::FrameDecoder;
use ringmq_remoting::flags::sys;
use ruzstd::decoding::StreamingDecoder;

pub struct Decompressed {
    pub bytes: Vec<u8>,
    /// Whether there was more than the limit.
    pub is_cut: bool,
}

/// A few stored bytes can stand for gigabytes, so at most `limit` are produced.
pub fn decompress(sys_flag: i32, body: &[u8], limit: usize) -> io::Result<Decompressed> {
    let decoder: Box<dyn Read> = match sys_flag & sys::CODEC_MASK {
        0 | sys::CODEC_ZLIB => Box::new(ZlibDecoder::new(body)),
        sys::CODEC_LZ4 => Box::new(FrameDecoder::new(body)),
        sys::CODEC_ZSTD => Box::new(StreamingDecoder::new(body).map_err(io::Error::other)?),
        other => return Err(io::Error::other(format!("unknown codec {}", other >> 8))),
    };
    let mut bytes = Vec::new();
    decoder.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    let is_cut = bytes.len() > limit;
    bytes.truncate(limit);
    Ok(Decompressed { bytes, is_cut })
}

#[cfg(test)]
mod tests {
    use super::*;

    const ZLIB: &str = "785eedc7310d00200c00302b538027121e3e8c70620001b822990c2c20a0fd9a67dfb962d4de4a\
                        a4888888888888888888888888fce401b8424b31";
    /// What the Java client's compressors make of `original()`.
    const FROM_JAVA: [(i32, &str); 4] = [
        (0, ZLIB),
        (sys::CODEC_ZLIB, ZLIB),
        (
            sys::CODEC_LZ4,
            "04224d1860707330000000dfe8aea2e58d9520706169642e200d00ffffffffffffffffffffffffffffffff\
             ffffffffffffffffff58506169642e2000000000",
        ),
        (
            sys::CODEC_ZSTD,
            "28b52ffd0058ac000068e8aea2e58d9520706169642e2001005409fdfc02010000",
        ),
    ];

    fn original() -> Vec<u8> {
        "订单 paid. ".repeat(500).into_bytes()
    }

    fn unhex(hex: &str) -> Vec<u8> {
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        (0..hex.len()).step_by(2).map(byte).collect()
    }

    #[test]
    fn each_java_codec_decodes_up_to_the_limit() {
        let original = original();
        for (codec, hex) in FROM_JAVA {
            for (limit, is_cut) in [(original.len(), false), (100, true)] {
                let body = decompress(codec | sys::COMPRESSED, &unhex(hex), limit).unwrap();
                assert_eq!((&body.bytes[..], body.is_cut), (&original[..limit], is_cut));
            }
        }
    }

    #[test]
    fn a_damaged_body_or_unknown_codec_is_an_error() {
        for (codec, hex) in FROM_JAVA {
            let body = unhex(hex);
            assert!(
                decompress(codec, &body[..body.len() / 2], 1 << 20).is_err(),
                "codec {codec}"
            );
            assert!(
                decompress(codec, b"plain text", 1 << 20).is_err(),
                "codec {codec}"
            );
        }
        assert!(decompress(sys::CODEC_MASK, &unhex(ZLIB), 1 << 20).is_err());
    }
}
