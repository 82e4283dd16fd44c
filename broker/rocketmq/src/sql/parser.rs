//! Parses a selector. Loosest first: `OR`; `AND`; `=`, `<>` and `IS`; other comparisons; prefixes.

use std::cmp::Ordering;
use std::ops::Range;

use logos::Logos;
use regex::bytes::RegexBuilder;

use super::expression::{Expression, Part, negate};
use super::lexer::{SyntaxError, Token};
use super::value::Value;

/// Parsing and evaluating recurse, so nesting is limited.
const MAX_DEPTH: usize = 64;
/// Every message is held against all of these on a core. Members of an `IN` list cost nothing.
const MAX_OPERANDS: usize = 1024;
const MAX_PATTERNS: usize = 16;
const MAX_PATTERN_LEN: usize = 256;

type Parsed<T = Expression> = Result<T, SyntaxError>;

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token, Range<usize>)>,
    next: usize,
    depth: usize,
    operands: usize,
    patterns: usize,
}

pub(super) fn parse(text: &str) -> Parsed {
    let tokens = Token::lexer(text)
        .spanned()
        .map(|(token, span)| match token {
            Ok(token) => Ok((token, span)),
            Err(()) if text[span.start..].starts_with('\'') => Err(SyntaxError::new(
                text,
                span.start,
                "this text is never closed",
            )),
            Err(()) => Err(SyntaxError::new(
                text,
                span.start,
                "this is not part of the language",
            )),
        });
    let tokens = tokens.collect::<Parsed<_>>()?;
    let mut parser = Parser {
        text,
        tokens,
        next: 0,
        depth: 0,
        operands: 0,
        patterns: 0,
    };
    let expression = parser.any()?;
    if parser.next < parser.tokens.len() {
        return Err(parser.error_at(parser.next, "AND, OR or the end should come here"));
    }
    parser.condition(0, expression)
}

fn not(expression: Expression, is_negated: bool) -> Expression {
    if is_negated {
        Expression::Not(expression.into())
    } else {
        expression
    }
}

impl<'a> Parser<'a> {
    fn error_at(&self, token: usize, problem: &'static str) -> SyntaxError {
        let byte = self
            .tokens
            .get(token)
            .map_or(self.text.len(), |(_, span)| span.start);
        SyntaxError::new(self.text, byte, problem)
    }

    fn take_any(&mut self) -> Option<(Token, &'a str)> {
        let (token, span) = self.tokens.get(self.next)?.clone();
        self.next += 1;
        Some((token, &self.text[span]))
    }

    fn take(&mut self, wanted: Token) -> bool {
        let is_next = self
            .tokens
            .get(self.next)
            .is_some_and(|(token, _)| *token == wanted);
        self.next += usize::from(is_next);
        is_next
    }

    fn take_word(&mut self, wanted: &str) -> bool {
        let is_word =
            |(_, span): &(_, Range<usize>)| self.text[span.clone()].eq_ignore_ascii_case(wanted);
        self.tokens.get(self.next).is_some_and(is_word) && self.take(Token::Name)
    }

    fn expect(&mut self, wanted: Token, problem: &'static str) -> Parsed<()> {
        self.take(wanted)
            .then_some(())
            .ok_or_else(|| self.error_at(self.next, problem))
    }

    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        let too_deep = || self.error_at(self.next - 1, "a filter may be nested at most 64 deep");
        (self.depth <= MAX_DEPTH).then_some(()).ok_or_else(too_deep)
    }

    /// Checks that the expression that began at token `start` can be true or false.
    fn condition(&self, start: usize, expression: Expression) -> Parsed {
        match expression {
            Expression::Constant(Value::Integer(_) | Value::Float(_))
            | Expression::Text(_)
            | Expression::Property(_)
            | Expression::Negate(_) => Err(self.error_at(
                start,
                "a condition should start here, and this is only a value",
            )),
            condition => Ok(condition),
        }
    }

    fn any(&mut self) -> Parsed {
        self.chain(Token::Or, Self::all, Expression::Any)
    }

    fn all(&mut self) -> Parsed {
        self.chain(Token::And, Self::equality, Expression::All)
    }

    fn chain(
        &mut self,
        joiner: Token,
        term: fn(&mut Self) -> Parsed,
        join: fn(Vec<Expression>) -> Expression,
    ) -> Parsed {
        let mut terms = Vec::new();
        loop {
            let (start, next) = (self.next, term(self)?);
            let has_more = self.take(joiner);
            if terms.is_empty() && !has_more {
                return Ok(next);
            }
            terms.push(self.condition(start, next)?);
            if !has_more {
                return Ok(join(terms));
            }
        }
    }

    fn equality(&mut self) -> Parsed {
        let (depth, mut left) = (self.depth, self.comparison()?);
        loop {
            let at = self.next;
            left = if self.take(Token::Is) {
                let is_negated = self.take(Token::Not);
                self.expect(Token::Null, "NULL should come here")?;
                not(Expression::IsNull(left.into()), is_negated)
            } else if self.take(Token::Equal) || self.take(Token::NotEqual) {
                let operands = [left, self.comparison()?];
                if (operands.iter())
                    .any(|operand| matches!(operand, Expression::Constant(Value::Null)))
                {
                    return Err(self.error_at(at, "nothing equals NULL; use IS NULL"));
                }
                not(
                    Expression::Equal(operands.into()),
                    self.tokens[at].0 == Token::NotEqual,
                )
            } else {
                self.depth = depth;
                return Ok(left);
            };
            self.descend()?;
        }
    }

    fn comparison(&mut self) -> Parsed {
        let (depth, mut left) = (self.depth, self.prefixed()?);
        loop {
            let (at, is_negated) = (self.next, self.take(Token::Not));
            left = if !is_negated && let Some(holds) = self.take_order() {
                let right = self.prefixed()?;
                Expression::Order(self.ordered(at, [left, right])?, holds)
            } else if self.take(Token::Between) {
                not(self.between(at, left)?, is_negated)
            } else if self.take(Token::In) {
                not(self.list(at, left)?, is_negated)
            } else if self.take_word("like") {
                not(self.like(left)?, is_negated)
            } else if let Some(part) = self.take_part() {
                Expression::Has(left.into(), part, self.quoted()?, is_negated)
            } else {
                (self.next, self.depth) = (at, depth);
                return Ok(left);
            };
            self.descend()?;
        }
    }

    fn take_order(&mut self) -> Option<fn(Ordering) -> bool> {
        let orders: [(_, fn(_) -> _); 4] = [
            (Token::Less, Ordering::is_lt),
            (Token::LessOrEqual, Ordering::is_le),
            (Token::Greater, Ordering::is_gt),
            (Token::GreaterOrEqual, Ordering::is_ge),
        ];
        (orders.into_iter()).find_map(|(token, holds)| self.take(token).then_some(holds))
    }

    fn take_part(&mut self) -> Option<Part> {
        let parts = [
            ("contains", Part::Anywhere),
            ("startswith", Part::AtStart),
            ("endswith", Part::AtEnd),
        ];
        (parts.into_iter()).find_map(|(word, part)| self.take_word(word).then_some(part))
    }

    fn ordered<const N: usize>(
        &self,
        at: usize,
        operands: [Expression; N],
    ) -> Parsed<Box<[Expression; N]>> {
        let has_order = |operand: &Expression| {
            use Expression::*;
            matches!(
                operand,
                Property(_) | Negate(_) | Constant(Value::Integer(_) | Value::Float(_))
            )
        };
        if !operands.iter().all(has_order) {
            return Err(self.error_at(at, "only numbers and properties have an order"));
        }
        Ok(operands.into())
    }

    fn between(&mut self, at: usize, value: Expression) -> Parsed {
        let low = self.prefixed()?;
        self.expect(Token::And, "BETWEEN needs its AND here")?;
        let high = self.prefixed()?;
        if let (Expression::Constant(low), Expression::Constant(high)) = (&low, &high)
            && low.compare(*high) == Ok(Some(Ordering::Greater))
        {
            return Err(self.error_at(at, "the lower bound must come first"));
        }
        Ok(Expression::Between(self.ordered(at, [value, low, high])?))
    }

    fn list(&mut self, at: usize, property: Expression) -> Parsed {
        if !matches!(property, Expression::Property(_)) {
            return Err(self.error_at(at, "a property must come before IN"));
        }
        self.expect(Token::Open, "a list in parentheses should come here")?;
        let mut members = vec![self.quoted()?];
        while self.take(Token::Comma) {
            members.push(self.quoted()?);
        }
        self.expect(
            Token::Close,
            "a comma or a closing parenthesis should come here",
        )?;
        Ok(Expression::In(
            property.into(),
            members.into_iter().map(Vec::from).collect(),
        ))
    }

    /// `%` is any run of characters and `_` any one, unless the `ESCAPE` character precedes it.
    fn like(&mut self, operand: Expression) -> Parsed {
        let (at, pattern) = (self.next, self.quoted()?);
        self.patterns += 1;
        if self.patterns > MAX_PATTERNS || pattern.len() > MAX_PATTERN_LEN {
            return Err(self.error_at(at, "a filter may have 16 patterns, of 256 bytes each"));
        }
        let escape = self
            .take_word("escape")
            .then(|| self.quoted())
            .transpose()?;
        let escape = escape.map(|text| text.parse::<char>()).transpose();
        let escape =
            escape.map_err(|_| self.error_at(self.next - 1, "ESCAPE takes one character"))?;
        let (mut regex, mut chars) = (String::from("^"), pattern.chars());
        while let Some(next) = chars.next() {
            regex += &match next {
                _ if Some(next) == escape => {
                    regex::escape(&chars.next().unwrap_or(next).to_string())
                }
                '%' => ".*".into(),
                '_' => ".".into(),
                _ => regex::escape(&next.to_string()),
            };
        }
        let regex = RegexBuilder::new(&(regex + "$"))
            .dot_matches_new_line(true)
            .dfa_size_limit(64 << 10)
            .build();
        let regex = regex.map_err(|_| self.error_at(at, "this pattern is too complex"))?;
        Ok(Expression::Like(operand.into(), regex))
    }

    fn quoted(&mut self) -> Parsed<String> {
        self.expect(Token::Text, "text in single quotes should come here")?;
        let Range { start, end } = self.tokens[self.next - 1].1;
        Ok(self.text[start + 1..end - 1].replace("''", "'"))
    }

    fn prefixed(&mut self) -> Parsed {
        let at = self.next;
        let Some((token @ (Token::Plus | Token::Minus | Token::Not | Token::Open), _)) =
            self.take_any()
        else {
            self.next = at;
            return self.operand();
        };
        self.descend()?;
        let inner = if token == Token::Open {
            self.any()?
        } else {
            self.prefixed()?
        };
        self.depth -= 1;
        Ok(match (token, inner) {
            (Token::Open, inner) => {
                self.expect(Token::Close, "a closing parenthesis should come here")?;
                inner
            }
            (Token::Not, inner) => not(self.condition(at + 1, inner)?, true),
            (Token::Minus, Expression::Constant(value)) => Expression::Constant(negate(value)),
            (Token::Minus, inner) => Expression::Negate(inner.into()),
            (_, inner) => inner,
        })
    }

    fn operand(&mut self) -> Parsed {
        let at = self.next;
        self.operands += 1;
        if self.operands > MAX_OPERANDS {
            return Err(self.error_at(
                at,
                "a filter may have 1,024 operands; an IN list counts as one",
            ));
        }
        let constant = match self.take_any() {
            Some((Token::Name, name)) => return Ok(Expression::Property(name.into())),
            Some((Token::Text, _)) => {
                self.next = at;
                return self.quoted().map(Expression::Text);
            }
            Some((Token::Null, _)) => Some(Value::Null),
            Some((token @ (Token::True | Token::False), _)) => {
                Some(Value::Bool(token == Token::True))
            }
            Some((Token::Integer, digits)) => digits
                .trim_end_matches(['l', 'L'])
                .parse()
                .ok()
                .map(Value::Integer),
            Some((Token::Float, digits)) => digits
                .parse()
                .ok()
                .filter(|n: &f64| n.is_finite())
                .map(Value::Float),
            _ => return Err(self.error_at(at, "a property or a value should come here")),
        };
        (constant.map(Expression::Constant))
            .ok_or_else(|| self.error_at(at, "this number is too large"))
    }
}
