//! What RingMQ aims for, and whether it gets there.

use super::brokers::{Broker, REMOTING_PEERS};
use super::cases::{self, PRODUCE, SEND_ASYNC, SEND_BATCHES};
use super::results::{Results, best};
use super::sample::Metric;
use super::spread::Spread;

pub struct Target {
    pub title: String,
    pub case: String,
    pub metric: Metric,
    /// The best of these is compared with.
    rivals: &'static [Broker],
    rival_case: String,
    /// How many times better RingMQ must be.
    pub factor: f64,
}

pub struct Comparison {
    pub own: Option<Spread>,
    pub rival: Option<(Broker, Spread)>,
    pub ratio: Option<f64>,
    /// Whether either side refused requests, or the faster peer has no figure.
    is_in_doubt: bool,
}

impl Target {
    pub fn new(case: &cases::Case, metric: Metric, factor: f64) -> Self {
        Self {
            title: case.title.clone(),
            case: case.name.clone(),
            metric,
            rivals: case.peers,
            rival_case: case.name.clone(),
            factor,
        }
    }

    fn against(self, rivals: &'static [Broker], rival_case: &str, title: &str) -> Self {
        Self {
            rivals,
            rival_case: rival_case.to_owned(),
            title: title.to_owned(),
            ..self
        }
    }

    pub fn compare(&self, results: &Results) -> Comparison {
        let measured = results.get(Broker::RingMq, &self.case);
        let fastest = results.fastest_peer(SEND_ASYNC);
        // Memory under load means little unless the peer keeps up with the load.
        let competes =
            |&&peer: &&Broker| self.metric != Metric::AnonymousRss || Some(peer) == fastest;
        let rivals = self.rivals.iter().filter(competes).filter_map(|&broker| {
            let theirs = results.get(broker, &self.rival_case)?;
            // Latencies at different rates cannot be compared.
            let same_pace = measured.is_none_or(|ours| ours.pace == theirs.pace);
            Some((broker, theirs.spread(self.metric).filter(|_| same_pace)?))
        });
        let own = measured.and_then(|ours| ours.spread(self.metric));
        let rival = best(self.metric, rivals);
        let ratio = (own.zip(rival))
            .map(|(own, (_, rival))| self.metric.advantage(own.median, rival.median));
        let theirs = rival.and_then(|(broker, _)| results.get(broker, &self.rival_case));
        let mut runs = measured.into_iter().chain(theirs).flat_map(|m| &m.runs);
        let lacks_faster_peer = fastest.is_some_and(|peer| {
            self.rivals.contains(&peer)
                && (results.spread(peer, &self.rival_case, self.metric)).is_none()
        });
        Comparison {
            own,
            rival,
            ratio,
            is_in_doubt: lacks_faster_peer || runs.any(|run| run.refused_requests() > 0),
        }
    }

    pub fn verdict(&self, comparison: &Comparison) -> &'static str {
        match comparison.ratio {
            Some(_) if comparison.is_in_doubt => "**in doubt**",
            Some(ratio) if ratio >= self.factor => "met",
            Some(_) => "**missed**",
            None => "not measured",
        }
    }
}

pub fn all() -> Vec<Target> {
    let target = |case: &str, metric, factor| Target::new(&cases::named(case), metric, factor);
    let rate = |case, factor| target(case, Metric::Rate, factor);
    let against_kafka = |case| target(case, Metric::MibPerCpuSecond, 2.0);
    let half_pace = cases::paced_name(cases::TARGET_PACE);
    vec![
        rate(SEND_ASYNC, 8.0),
        rate("send-small", 10.0),
        rate("send-sync", 5.0),
        rate("send-sync", 4.0).against(
            REMOTING_PEERS,
            SEND_ASYNC,
            "Send, SYNC_FLUSH against ASYNC_FLUSH",
        ),
        rate(SEND_BATCHES, 4.0),
        rate("send-64x1", 3.0),
        target("one-async", Metric::RequestP50, 2.0),
        target("one-sync", Metric::RequestP50, 2.0),
        rate("pull-interleaved", 3.0),
        rate("pull-batches", 5.0),
        target(&half_pace, Metric::DeliveryP99, 5.0),
        target(&half_pace, Metric::DeliveryP999, 5.0),
        against_kafka(PRODUCE),
        against_kafka("consume"),
        against_kafka("consume-large"),
        target("java-client", Metric::CpuPerMessage, 4.0),
        target(SEND_ASYNC, Metric::AnonymousRss, 10.0).against(
            REMOTING_PEERS,
            SEND_ASYNC,
            "RSS under load",
        ),
        // A message may cost a quarter more.
        target("two-shards", Metric::CpuPerMessage, 1.0 / 1.25).against(
            &[Broker::RingMq],
            "one-shard",
            "Two shards against one",
        ),
        rate("find", 2.0),
        rate("pop", 2.0),
        rate("transaction", 2.0),
        rate("timer", 2.0),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::results::Measurement;
    use crate::compare::sample::Sample;

    /// Figures for `SEND_ASYNC`, each standing for both a rate and a cost.
    fn results(figures: &[(Broker, f64, Option<u64>)]) -> Results {
        let mut results = Results::default();
        for &(broker, figure, pace) in figures {
            let mut run = Sample::default();
            (run.messages_per_second, run.broker.cpu_us_per_message) = (figure * 1e3, Some(figure));
            let (version, variant) = Default::default();
            let measurement = Measurement {
                invocation: 0,
                version,
                variant,
                live_setting: None,
                pace,
                runs: vec![run],
            };
            results
                .of_mut(broker)
                .cases
                .insert(SEND_ASYNC.into(), measurement);
        }
        results
    }

    fn judge(results: &Results, metric: Metric, factor: f64) -> (Option<f64>, &'static str) {
        let target = Target::new(&cases::named(SEND_ASYNC), metric, factor);
        let comparison = target.compare(results);
        (comparison.ratio, target.verdict(&comparison))
    }

    #[test]
    fn a_target_is_judged_against_the_better_peer() {
        let results = results(&[
            (Broker::RingMq, 80.0, None),
            (Broker::RocketMq, 10.0, None),
            (Broker::RocketMqRust, 20.0, None),
        ]);
        assert_eq!(judge(&results, Metric::Rate, 4.0), (Some(4.0), "met"));
        assert_eq!(
            judge(&results, Metric::Rate, 5.0),
            (Some(4.0), "**missed**")
        );
        assert_eq!(
            judge(&results, Metric::CpuPerMessage, 1.0),
            (Some(0.125), "**missed**")
        );
    }

    #[test]
    fn figures_from_different_paces_get_no_verdict() {
        let results = results(&[
            (Broker::RingMq, 1.0, Some(100)),
            (Broker::RocketMq, 9.0, Some(200)),
        ]);
        assert_eq!(
            judge(&results, Metric::CpuPerMessage, 2.0),
            (None, "not measured")
        );
    }

    #[test]
    fn a_win_over_a_peer_that_refuses_requests_is_in_doubt() {
        let mut results = results(&[(Broker::RingMq, 80.0, None), (Broker::RocketMq, 1.0, None)]);
        let theirs = results.of_mut(Broker::RocketMq).cases.get_mut(SEND_ASYNC);
        theirs.unwrap().runs[0].refusals = serde_json::from_str(r#"{"2":{"requests":9}}"#).unwrap();
        assert_eq!(
            judge(&results, Metric::Rate, 4.0),
            (Some(80.0), "**in doubt**")
        );
    }

    #[test]
    fn every_target_names_cases_that_its_brokers_run() {
        for target in all() {
            let case = cases::named(&target.rival_case);
            assert!(
                target.rivals.iter().all(|&rival| case.applies_to(rival)),
                "{}",
                target.title
            );
        }
    }
}
