//! A page of metrics, in Prometheus's text format. The only user of `prometheus`.

use prometheus::core::Collector;
use prometheus::{Counter, HistogramOpts, Opts, Registry, TextEncoder};
pub use prometheus::{CounterVec, Gauge, GaugeVec, HistogramVec};

#[derive(Default)]
pub struct Page(Registry);

impl Page {
    pub fn counter(&self, name: &str, labels: &[&str], help: &str) -> CounterVec {
        self.add(CounterVec::new(options(name, help), labels))
    }

    pub fn gauge(&self, name: &str, labels: &[&str], help: &str) -> GaugeVec {
        self.add(GaugeVec::new(options(name, help), labels))
    }

    /// A gauge with no labels.
    pub fn value(&self, name: &str, help: &str, value: f64) {
        self.add(Gauge::with_opts(options(name, help))).set(value);
    }

    /// A counter with no labels.
    pub fn total(&self, name: &str, help: &str, total: f64) {
        self.add(Counter::with_opts(options(name, help))).inc_by(total);
    }

    pub fn histogram(
        &self,
        name: &str,
        labels: &[&str],
        help: &str,
        buckets: &[f64],
    ) -> HistogramVec {
        let options = HistogramOpts::from(options(name, help)).buckets(buckets.into());
        self.add(HistogramVec::new(options, labels))
    }

    pub fn text(&self) -> String {
        TextEncoder::new().encode_to_string(&self.0.gather()).expect("no family is empty")
    }

    fn add<T: Collector + Clone + 'static>(&self, made: prometheus::Result<T>) -> T {
        let metric = made.expect("the name and labels are valid");
        self.0.register(Box::new(metric.clone())).expect("the name is used once");
        metric
    }
}

fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("slipway")
}
