//! A selector's tokens.

use std::fmt;

use logos::Logos;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SyntaxError {
    /// Counted in characters, from 1.
    position: usize,
    problem: &'static str,
}

impl SyntaxError {
    pub(super) fn new(text: &str, byte: usize, problem: &'static str) -> Self {
        let position = text.char_indices().take_while(|&(at, _)| at < byte).count() + 1;
        Self { position, problem }
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the SQL92 filter is wrong at character {}: {}",
            self.position, self.problem
        )
    }
}

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"[ \t\r\n\f]+")]
#[logos(skip(r"--[^\r\n]*", allow_greedy = true))]
#[logos(skip r"/\*[^*]*\*+([^*/][^*]*\*+)*/")]
pub(super) enum Token {
    #[token("not", ignore(case))]
    Not,
    #[token("and", ignore(case))]
    And,
    #[token("or", ignore(case))]
    Or,
    #[token("between", ignore(case))]
    Between,
    #[token("in", ignore(case))]
    In,
    #[token("is", ignore(case))]
    Is,
    #[token("null", ignore(case))]
    Null,
    #[token("true", ignore(case))]
    True,
    #[token("false", ignore(case))]
    False,
    /// Also `LIKE`, `ESCAPE` and the `CONTAINS` family, which stay usable as property names.
    #[regex(r"[A-Za-z_$][A-Za-z0-9_$]*")]
    Name,
    #[regex(r"0|[1-9][0-9]*[lL]?")]
    Integer,
    #[regex(r"([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+")]
    Float,
    #[regex(r"'([^']|'')*'")]
    Text,
    #[token("=")]
    Equal,
    #[token("<>")]
    NotEqual,
    #[token("<")]
    Less,
    #[token("<=")]
    LessOrEqual,
    #[token(">")]
    Greater,
    #[token(">=")]
    GreaterOrEqual,
    #[token("+")]
    Plus,
    #[token("-")]
    Minus,
    #[token("(")]
    Open,
    #[token(")")]
    Close,
    #[token(",")]
    Comma,
}
