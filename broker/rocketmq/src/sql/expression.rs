//! A parsed selector, and its three-valued logic: a missing property is unknown.

use std::cmp::Ordering;

use ahash::AHashSet;
use memchr::memmem;
use regex::bytes::Regex;
use ringmq_remoting::message::properties;

use super::value::{NotANumber, Value};

#[derive(Debug)]
pub(super) enum Expression {
    Constant(Value<'static>),
    Text(String),
    Property(String),
    Negate(Box<Self>),
    Not(Box<Self>),
    /// Kept flat, so that a long chain is not a deep tree.
    All(Vec<Self>),
    Any(Vec<Self>),
    IsNull(Box<Self>),
    Equal(Box<[Self; 2]>),
    Order(Box<[Self; 2]>, fn(Ordering) -> bool),
    Between(Box<[Self; 3]>),
    In(Box<Self>, AHashSet<Vec<u8>>),
    Like(Box<Self>, Regex),
    /// With whether it is negated. A missing property makes it false either way.
    Has(Box<Self>, Part, String, bool),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Part {
    Anywhere,
    AtStart,
    AtEnd,
}

type Truth = Result<Option<bool>, NotANumber>;

impl Expression {
    pub fn truth(&self, properties: &[u8]) -> Truth {
        Ok(match self.value(properties)? {
            Value::Null => None,
            value => Some(value == Value::Bool(true)),
        })
    }

    fn value<'a>(&'a self, properties: &'a [u8]) -> Result<Value<'a>, NotANumber> {
        let text = |operand: &'a Self| match operand.value(properties)? {
            Value::Text(text) => Ok(Some(text)),
            _ => Ok(None),
        };
        let order = |left: &'a Self, right: &'a Self, holds: fn(Ordering) -> bool| -> Truth {
            Ok(match (left.value(properties)?, right.value(properties)?) {
                (Value::Null, _) | (_, Value::Null) => None,
                (left, right) => Some(left.order(right)?.is_some_and(holds)),
            })
        };
        let truth = match self {
            Self::Constant(value) => return Ok(*value),
            Self::Text(text) => return Ok(Value::Text(text.as_bytes())),
            Self::Property(name) => {
                return Ok(properties::get(properties, name).map_or(Value::Null, Value::Text));
            }
            Self::Negate(operand) => return Ok(negate(operand.value(properties)?)),
            Self::Not(operand) => operand.truth(properties)?.map(|truth| !truth),
            Self::All(terms) => decide(false, terms.iter().map(|term| term.truth(properties)))?,
            Self::Any(terms) => decide(true, terms.iter().map(|term| term.truth(properties)))?,
            Self::IsNull(operand) => Some(operand.value(properties)? == Value::Null),
            Self::Equal(operands) => match (
                operands[0].value(properties)?,
                operands[1].value(properties)?,
            ) {
                (Value::Null, Value::Null) => Some(true),
                (Value::Null, _) => None,
                (left, right) => Some(left.compare(right)? == Some(Ordering::Equal)),
            },
            Self::Order(operands, holds) => order(&operands[0], &operands[1], *holds)?,
            Self::Between(operands) => {
                let [value, low, high] = &**operands;
                let bounds = [
                    (low, Ordering::is_ge as fn(_) -> _),
                    (high, Ordering::is_le),
                ];
                decide(
                    false,
                    bounds
                        .into_iter()
                        .map(|(bound, holds)| order(value, bound, holds)),
                )?
            }
            Self::In(operand, set) => text(operand)?.map(|text| set.contains(text)),
            Self::Like(operand, pattern) => text(operand)?.map(|text| pattern.is_match(text)),
            Self::Has(operand, part, wanted, is_negated) => {
                Some(text(operand)?.is_some_and(|text| {
                    *is_negated
                        != match part {
                            Part::Anywhere => memmem::find(text, wanted.as_bytes()).is_some(),
                            Part::AtStart => text.starts_with(wanted.as_bytes()),
                            Part::AtEnd => text.ends_with(wanted.as_bytes()),
                        }
                }))
            }
        };
        Ok(truth.map_or(Value::Null, Value::Bool))
    }
}

pub(super) fn negate(value: Value) -> Value<'static> {
    match value {
        Value::Integer(number) => Value::Integer(number.wrapping_neg()),
        Value::Float(number) => Value::Float(-number),
        _ => Value::Null,
    }
}

/// The first term that is `decisive` settles it. Otherwise one unknown makes all unknown.
fn decide(decisive: bool, terms: impl Iterator<Item = Truth>) -> Truth {
    let mut so_far = Some(!decisive);
    for term in terms {
        match term? {
            Some(truth) if truth == decisive => return Ok(Some(decisive)),
            Some(_) => {}
            None => so_far = None,
        }
    }
    Ok(so_far)
}
