//! What one connection's consumers want. Each pull is filtered by its own member's subscription.

use std::time::Instant;

use ahash::{AHashMap, AHashSet};
use ringmq_broker::{Catalog, Filter};
use ringmq_remoting::body::{ConsumeFromWhere, ConsumeType, ConsumerData, MessageModel};
use ringmq_remoting::code::response;
use ringmq_remoting::{Language, PullHeader};

use crate::failure::Failure;
use crate::filter::{compile, is_by_tags};
use crate::options::Options;

/// Pull consumers repeat their expression in every request. This many are kept compiled.
const MAX_CACHED: usize = 16;

#[derive(Default)]
pub(crate) struct Subscriptions {
    groups: AHashMap<String, Membership>,
    /// By group.
    contests: AHashMap<String, Contests>,
    /// By kind and expression, newest last.
    cached: Vec<(String, String, Filter)>,
}

/// What a heartbeat said of one group, with its filters compiled.
#[derive(Debug)]
pub struct Membership {
    pub(crate) model: MessageModel,
    /// By topic, with the subscription's version.
    filters: AHashMap<String, (i64, Result<Filter, Failure>)>,
    /// The topics that it subscribed to before they existed, if it is a member that starts at the
    /// end. Each has the queues that it has pulled since.
    awaited: AHashMap<String, AHashSet<i32>>,
}

/// By topic.
pub type Contests = AHashMap<String, Contest>;

/// Other members of the group want messages that this one does not.
#[derive(Clone, Debug)]
pub struct Contest {
    pub(crate) only_theirs: Filter,
    /// From then on those messages become dead letters.
    pub(crate) patience_ends: Instant,
}

impl Membership {
    pub(crate) fn new(consumer: &ConsumerData, catalog: &Catalog, options: &Options) -> Self {
        let filters = consumer.subscriptions.iter().map(|subscription| {
            let filter = compile(
                &subscription.expression_type,
                &subscription.expression,
                options,
            );
            (
                subscription.topic.clone(),
                (subscription.sub_version, filter),
            )
        });
        let starts_at_end = consumer.message_model == MessageModel::Broadcasting
            && consumer.consume_type == ConsumeType::Push
            && consumer.consume_from_where == ConsumeFromWhere::LastOffset;
        let awaited = (consumer.subscriptions.iter())
            .map(|subscription| &subscription.topic)
            .filter(|topic| starts_at_end && catalog.topic(topic).is_none());
        Self {
            awaited: awaited
                .map(|topic| (topic.clone(), AHashSet::new()))
                .collect(),
            model: consumer.message_model,
            filters: filters.collect(),
        }
    }
}

impl Subscriptions {
    pub fn set(&mut self, group: String, membership: Option<Membership>) {
        match membership {
            Some(mut membership) => {
                let before = self.groups.remove(&group).into_iter();
                let awaited = before.flat_map(|old| old.awaited);
                (membership.awaited)
                    .extend(awaited.filter(|(topic, _)| membership.filters.contains_key(topic)));
                self.groups.insert(group, membership)
            }
            None => {
                self.contests.remove(&group);
                self.groups.remove(&group)
            }
        };
    }

    pub fn set_contests(&mut self, group: String, contests: Contests) {
        self.contests.insert(group, contests);
        self.contests.retain(|_, contests| !contests.is_empty());
    }

    pub(crate) fn contest(&self, group: &str, topic: &str) -> Option<&Contest> {
        self.contests.get(group)?.get(topic)
    }

    pub(crate) fn of(&self, group: &str) -> Option<&Membership> {
        self.groups.get(group)
    }

    /// Whether a member is about to start at the end of a queue that it is older than.
    pub(crate) fn awaits(&self, topic: &str, queue: i32) -> bool {
        let mut pulled =
            (self.groups.values()).filter_map(|membership| membership.awaited.get(topic));
        pulled.any(|pulled| !pulled.contains(&queue))
    }

    pub(crate) fn filter(
        &mut self,
        header: &PullHeader,
        language: Language,
        options: &Options,
    ) -> Result<Filter, Failure> {
        if let Some(membership) = self.groups.get_mut(header.consumer_group)
            && let Some(pulled) = membership.awaited.get_mut(header.topic)
        {
            pulled.insert(header.queue_id);
        }
        let kind = header.expression_type.unwrap_or_default();
        if header.carries_subscription() {
            return self.compile_once(kind, header.subscription.unwrap_or_default(), options);
        }
        let membership = self.of(header.consumer_group);
        let code = match membership.and_then(|membership| membership.filters.get(header.topic)) {
            Some((version, filter)) if *version >= header.sub_version => return filter.clone(),
            // Java checks tags again itself, so it need not wait for its next heartbeat.
            _ if language == Language::JAVA && is_by_tags(kind) => return Ok(Filter::default()),
            Some(_) => response::SUBSCRIPTION_NOT_LATEST,
            None => response::SUBSCRIPTION_NOT_EXIST,
        };
        Err(Failure::new(
            code,
            "no heartbeat on this connection has brought this subscription yet",
        ))
    }

    fn compile_once(
        &mut self,
        kind: &str,
        expression: &str,
        options: &Options,
    ) -> Result<Filter, Failure> {
        if let Some((.., filter)) = self
            .cached
            .iter()
            .find(|(k, e, _)| k == kind && e == expression)
        {
            return Ok(filter.clone());
        }
        let filter = compile(kind, expression, options)?;
        if self.cached.len() == MAX_CACHED {
            self.cached.remove(0);
        }
        self.cached
            .push((kind.into(), expression.into(), filter.clone()));
        Ok(filter)
    }
}
