//! One scrape's text. Cores count in plain integers, so a page is built anew from their counts.

use std::ops::RangeInclusive;

use metrics::{Key, Label, Level, Metadata, Recorder};
use metrics_exporter_prometheus::formatting::{
    write_help_line, write_metric_line, write_type_line,
};
use metrics_exporter_prometheus::{LabelSet, PrometheusBuilder, PrometheusRecorder};
use ringmq_engine::Histogram;

const METADATA: Metadata = Metadata::new(module_path!(), Level::INFO, None);

/// A metric's name and its help text.
pub struct Metric(pub &'static str, pub &'static str);

pub struct Page {
    recorder: PrometheusRecorder,
    common: Vec<Label>,
    histograms: String,
}

impl Page {
    /// Every series carries the `common` labels.
    pub fn new(common: &[(&'static str, &str)]) -> Self {
        Self {
            recorder: PrometheusBuilder::new().build_recorder(),
            common: common.iter().map(label).collect(),
            histograms: String::new(),
        }
    }

    /// Adds to the series, so that shards can each give their share.
    pub fn count(&self, Metric(name, help): Metric, labels: &[(&'static str, &str)], value: u64) {
        self.recorder
            .describe_counter(name.into(), None, help.into());
        (self
            .recorder
            .register_counter(&self.key(name, labels), &METADATA))
        .increment(value);
    }

    /// Adds to the series, like [`Page::count`].
    pub fn gauge(&self, Metric(name, help): Metric, labels: &[(&'static str, &str)], value: u64) {
        self.recorder.describe_gauge(name.into(), None, help.into());
        (self
            .recorder
            .register_gauge(&self.key(name, labels), &METADATA))
        .increment(value as f64);
    }

    /// The recorder takes only single samples, so counted buckets are written beside its text.
    /// Their bounds are two to the `exponents`, divided by `per_unit`.
    pub fn histogram(
        &mut self,
        Metric(name, help): Metric,
        histogram: &Histogram,
        exponents: RangeInclusive<u32>,
        per_unit: f64,
    ) {
        let (key, out) = (self.key(name, &[]), &mut self.histograms);
        write_help_line(out, name, None, None, help);
        write_type_line(out, name, None, None, "histogram");
        let labels = LabelSet::from_key_and_global(&key, &Default::default());
        let mut line = |suffix, bound: Option<String>, value: f64| {
            write_metric_line(
                out,
                name,
                Some(suffix),
                &labels,
                bound.map(|bound| ("le", bound)),
                value,
                None,
            );
        };
        for exponent in exponents {
            let bound = f64::from(1u32 << exponent) / per_unit;
            line(
                "bucket",
                Some(bound.to_string()),
                histogram.count_up_to(exponent) as f64,
            );
        }
        line("bucket", Some("+Inf".into()), histogram.count() as f64);
        line("sum", None, histogram.sum() as f64 / per_unit);
        line("count", None, histogram.count() as f64);
    }

    pub fn render(self) -> String {
        self.recorder.handle().render() + &self.histograms
    }

    fn key(&self, name: &'static str, labels: &[(&'static str, &str)]) -> Key {
        let labels = self.common.iter().cloned().chain(labels.iter().map(label));
        Key::from_parts(name, labels.collect::<Vec<_>>())
    }
}

fn label(&(key, value): &(&'static str, &str)) -> Label {
    Label::new(key, value.to_owned())
}
