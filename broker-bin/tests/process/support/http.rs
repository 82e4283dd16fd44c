//! The broker's HTTP port.

use prometheus_parse::{Scrape, Value};

use super::broker::Broker;
use super::wait::{PATIENCE, poll};

type Labels<'a> = &'a [(&'a str, &'a str)];

impl Broker {
    /// The status and body.
    pub fn get(&self, path: &str) -> (u16, String) {
        let mut response = ureq::get(format!("{}{path}", self.http))
            .config()
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE))
            .build()
            .call()
            .unwrap();
        (
            response.status().as_u16(),
            response.body_mut().read_to_string().unwrap(),
        )
    }

    pub(super) fn scrape(&self) -> Page {
        let (status, page) = self.get("/metrics");
        assert_eq!(status, 200);
        Page(Scrape::parse(page.lines().map(|line| Ok(line.to_owned()))).unwrap())
    }

    pub fn metric(&self, name: &str, labels: Labels) -> Option<f64> {
        self.scrape().sum(name, labels)
    }

    /// Metrics are published on a tick, so they reach a value a little after the traffic does.
    #[track_caller]
    pub fn await_metric_where(
        &self,
        name: &str,
        labels: Labels,
        holds: impl Fn(f64) -> bool,
    ) -> f64 {
        match poll(|| self.metric(name, labels).filter(|&value| holds(value))) {
            Some(value) => value,
            None => panic!("{name} {labels:?} stays at {:?}", self.metric(name, labels)),
        }
    }

    #[track_caller]
    pub fn await_metric(&self, name: &str, labels: Labels, expected: usize) {
        self.await_metric_where(name, labels, |value| value == expected as f64);
    }
}

/// The metrics at one moment.
pub(super) struct Page(Scrape);

impl Page {
    /// The sum over the series that have these labels; of a histogram, its number of samples.
    pub fn sum(&self, name: &str, labels: Labels) -> Option<f64> {
        let matching = self.0.samples.iter().filter(|sample| {
            let has = |&(label, value): &(&str, &str)| sample.labels.get(label) == Some(value);
            sample.metric == name && labels.iter().all(has)
        });
        let values = matching.map(|sample| match &sample.value {
            Value::Counter(value) | Value::Gauge(value) | Value::Untyped(value) => *value,
            Value::Histogram(buckets) => buckets
                .iter()
                .map(|bucket| bucket.count)
                .fold(0.0, f64::max),
            Value::Summary(_) => panic!("{name} is a summary, which cannot be aggregated"),
        });
        values.reduce(|sum, value| sum + value)
    }
}
