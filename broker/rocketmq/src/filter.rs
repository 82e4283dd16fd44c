//! Turns a subscription's expression into a filter that a shard can apply.

use ringmq_broker::Filter;
use ringmq_remoting::Excerpt;
use ringmq_remoting::code::response;
use ringmq_remoting::message::{Record, tags_of_expression};

use crate::failure::Failure;
use crate::options::Options;
use crate::record;
use crate::sql::Selector;

const MAX_EXPRESSION_LEN: usize = 64 << 10;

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
        let tags = tags_of_expression(expression).into_iter().flatten();
        return Ok(Filter::by_tags(tags.map(record::tag_hash)));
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
