//! Gives each broker its turn. One broker's failure does not cost the figures of the others.

use anyhow::Result;

use super::brokers::Broker;
use super::cases::Case;
use super::child;
use super::results::Results;
use super::rig::Rig;
use super::series::Series;

pub struct Turns<'a> {
    pub rig: &'a Rig<'a>,
    /// In order, so with RingMQ last.
    pub brokers: Vec<Broker>,
    pub cases: &'a [Case],
    pub invocation: usize,
    pub results: &'a mut Results,
    pub failures: Vec<String>,
}

impl<'a> Turns<'a> {
    /// Returns what failed.
    pub fn take(mut self) -> Result<Vec<String>> {
        for broker in self.brokers.clone() {
            let outcome = self.rig.install(broker);
            self.settle(broker, outcome)?;
        }
        while let Some(&broker) = self.brokers.first() {
            let outcome = self.take_turn(broker);
            self.settle(broker, outcome)?;
            self.brokers.retain(|&other| other != broker);
        }
        Ok(self.failures)
    }

    fn take_turn(&mut self, broker: Broker) -> Result<()> {
        let (owed, mut series) = (self.owed_by(broker), self.series(broker));
        if !owed.is_empty() {
            series.try_variants(self.results)?;
        }
        for case in owed {
            self.measure(&mut series, case)?;
            // A machine's pace drifts, so the two sides of a ratio are taken back to back.
            let mut to_come = self.brokers[1..].iter();
            if to_come.find(|&&other| case.applies_to(other)) == Some(&Broker::RingMq) {
                let outcome =
                    series.paused(|| self.measure(&mut self.series(Broker::RingMq), case));
                self.settle(Broker::RingMq, outcome)?;
            }
        }
        Ok(())
    }

    fn series(&self, broker: Broker) -> Series<'a> {
        Series::new(self.rig, broker, self.invocation)
    }

    fn measure(&mut self, series: &mut Series, case: &Case) -> Result<()> {
        let (broker, measurement) = (series.broker, series.measure(case, self.results)?);
        if measurement.runs.is_empty() {
            self.failures.push(format!("{broker}, {}", case.name));
        }
        (self.results.of_mut(broker).cases).insert(case.name.clone(), measurement);
        self.results.save()
    }

    fn owed_by(&self, broker: Broker) -> Vec<&'a Case> {
        let is_owed = |case: &&Case| {
            let measured = self.results.get(broker, &case.name);
            case.applies_to(broker) && measured.is_none_or(|it| it.invocation != self.invocation)
        };
        self.cases.iter().filter(is_owed).collect()
    }

    /// A broker that fails is out, and does not keep the figures of an earlier build.
    fn settle(&mut self, broker: Broker, outcome: Result<()>) -> Result<()> {
        child::check_interrupt()?;
        if let Err(error) = outcome {
            eprintln!("{broker}: {error:#}");
            self.failures.push(broker.to_string());
            self.brokers.retain(|&other| other != broker);
            for case in self.owed_by(broker) {
                self.results.of_mut(broker).cases.remove(&case.name);
            }
        }
        self.results.save()
    }
}
