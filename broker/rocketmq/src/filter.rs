//! Turns a subscription's expression into a filter that a shard can apply.

use std::collections::BTreeSet;
use std::sync::Arc;

use ringmq_broker::Filter;
use ringmq_engine::Selection;
use ringmq_remoting::Excerpt;
use ringmq_remoting::code::response;
use ringmq_remoting::message::{Record, properties, tags_of_expression};

use crate::failure::Failure;
use crate::options::Options;
use crate::record;
use crate::sql::Selector;

const MAX_EXPRESSION_LEN: usize = 64 << 10;

/// A subscription in a form that is equal for all that differ only in spelling.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Wish<'a> {
    /// None stands for all.
    Tags(BTreeSet<&'a str>),
    Other {
        kind: &'a str,
        expression: &'a str,
    },
}

impl<'a> Wish<'a> {
    pub fn new(kind: &'a str, expression: &'a str) -> Self {
        match is_by_tags(kind) {
            true => Self::Tags(
                tags_of_expression(expression)
                    .into_iter()
                    .flatten()
                    .collect(),
            ),
            false => Self::Other {
                kind,
                expression: expression.trim(),
            },
        }
    }

    pub fn compile(&self, options: &Options) -> Result<Filter, Failure> {
        match self {
            Self::Tags(tags) => Ok(Filter::by_tags(tags.iter().map(record::tag_hash))),
            Self::Other { kind, expression } => compile(kind, expression, options),
        }
    }
}

/// Wants the messages that any of `all` wants, unless the one at `own` does.
pub(crate) fn only_others(all: Arc<[Filter]>, own: usize) -> Filter {
    let weight = all.iter().map(Filter::weight).sum();
    Filter::by_content(weight, move |bytes| {
        let tag = Record::decode(bytes)
            .ok()
            .and_then(|(record, _)| record.property(properties::TAGS));
        let tag = record::tag_hash(tag.unwrap_or_default());
        let wants = |filter: &Filter| filter.wants_tag(tag) && filter.wants_content(bytes);
        !wants(&all[own]) && all.iter().any(wants)
    })
}

pub(crate) fn is_by_tags(kind: &str) -> bool {
    matches!(kind, "" | "TAG")
}

pub(crate) fn compile(kind: &str, expression: &str, options: &Options) -> Result<Filter, Failure> {
    let unparsable =
        |remark: &dyn std::fmt::Display| Failure::new(response::SUBSCRIPTION_PARSE_FAILED, remark);
    if expression.len() > MAX_EXPRESSION_LEN {
        return Err(unparsable(&format_args!(
            "the filter goes on past byte {MAX_EXPRESSION_LEN}, which is the limit"
        )));
    }
    if is_by_tags(kind) {
        return Wish::new(kind, expression).compile(options);
    }
    if kind != "SQL92" {
        return Err(unparsable(&format_args!(
            "there are TAG and SQL92 filters, and no {}",
            Excerpt::new(kind)
        )));
    }
    if !options.property_filters {
        let remark = "SQL92 filters are off, since enablePropertyFilter is false";
        return Err(Failure::new(response::SYSTEM_ERROR, remark));
    }
    let selector = Selector::parse(expression).map_err(|error| unparsable(&error))?;
    let selects = move |bytes: &[u8]| {
        Record::decode(bytes).is_ok_and(|(record, _)| selector.selects(record.properties))
    };
    Ok(Filter::by_content(expression.len(), selects))
}
