//! SQL92 filters over a message's properties: RocketMQ's grammar and logic, and `[NOT] LIKE`.
//!
//! No SQL library fits: here `NOT` binds tighter than a comparison, and `CONTAINS` is an operator.

mod expression;
mod lexer;
mod parser;
#[cfg(test)]
mod tests;
mod value;

use expression::Expression;
pub(crate) use lexer::SyntaxError;

#[derive(Debug)]
pub(crate) struct Selector(Expression);

impl Selector {
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        parser::parse(text).map(Self)
    }

    /// Only true selects: not unknown, and not a property that fails to be a number.
    pub fn selects(&self, properties: &[u8]) -> bool {
        self.0.truth(properties) == Ok(Some(true))
    }
}
