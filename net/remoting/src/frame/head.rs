//! The fixed part of every header.

/// The protocol version that we announce: RocketMQ 5.3.3.
pub const VERSION: i32 = 479;

const RESPONSE: i32 = 1;
const ONE_WAY: i32 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Json = 0,
    /// RocketMQ calls this one `ROCKETMQ`.
    Binary = 1,
}

/// The language that a peer says it is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Language(u8);

impl Language {
    pub const JAVA: Self = Self(0);
    pub const CPP: Self = Self(1);
    pub const OTHER: Self = Self(7);
    pub const GO: Self = Self(9);

    const NAMES: [&str; 14] = [
        "JAVA", "CPP", "DOTNET", "PYTHON", "DELPHI", "ERLANG", "RUBY", "OTHER", "HTTP", "GO",
        "PHP", "OMS", "RUST", "NODE_JS",
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[usize::from(self.0)]
    }

    pub(super) fn byte(self) -> u8 {
        self.0
    }

    pub(super) fn from_byte(byte: u8) -> Self {
        if usize::from(byte) < Self::NAMES.len() {
            Self(byte)
        } else {
            Self::OTHER
        }
    }

    #[inline]
    pub(super) fn from_name(name: &[u8]) -> Self {
        if name == b"JAVA" {
            return Self::JAVA;
        }
        let index = Self::NAMES
            .iter()
            .position(|known| known.as_bytes() == name);
        index.map_or(Self::OTHER, |index| Self(index as u8))
    }
}

/// It borrows nothing, so it is what to keep of a request that will be answered later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub encoding: Encoding,
    pub code: i32,
    pub language: Language,
    pub version: i32,
    /// Chosen by the requester and echoed in the response.
    pub opaque: i32,
    pub flag: i32,
}

impl Head {
    /// We say JAVA because every peer knows it, while RocketMQ 4.8 cannot decode RUST.
    #[inline]
    pub fn request(encoding: Encoding, code: i32, opaque: i32) -> Self {
        Self {
            encoding,
            code,
            language: Language::JAVA,
            version: VERSION,
            opaque,
            flag: 0,
        }
    }

    /// Marks a request as wanting no response.
    #[inline]
    pub fn one_way(self) -> Self {
        Self {
            flag: self.flag | ONE_WAY,
            ..self
        }
    }

    /// The head of the response to this request, in the request's encoding.
    #[inline]
    pub fn response(self, code: i32) -> Self {
        Self {
            flag: RESPONSE,
            ..Self::request(self.encoding, code, self.opaque)
        }
    }

    #[inline]
    pub fn is_response(self) -> bool {
        self.flag & RESPONSE != 0
    }

    #[inline]
    pub fn is_one_way(self) -> bool {
        self.flag & ONE_WAY != 0
    }
}
