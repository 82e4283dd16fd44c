//! Timers and halves: each is delivered once, never early, in order, and never after a discard.

use std::time::Duration;

use ringmq_broker::{Queue, Refusal, Reply, Request};
use ringmq_engine::{HeldKey, RecordKind, Settlement, Verdict, WriteError};

use crate::message::{self, MessageId};
use crate::model::Hold;
use crate::scenario::MAX_AGE;
use crate::workload::Workload;

/// Some timers outlive retention several times.
pub const LONGEST_DELAY: Duration = MAX_AGE.saturating_mul(4);

impl Workload<'_> {
    pub fn hold(&mut self, core: usize, queue: Queue) {
        let Some(ids) = self.new_messages(core, queue, 1) else {
            return;
        };
        let (id, now) = (MessageId(ids.start), self.sim.now().unix);
        let due = match self.random.u8(..5) {
            0 => HeldKey::NEVER,
            1 | 2 => now + LONGEST_DELAY.mul_f64(self.random.f64()),
            _ => now + Duration::from_millis(self.random.u64(..4) * 10),
        };
        self.model.sent[id.0].hold = Some(Hold::new(due));
        let request = Request::Hold {
            queue: queue.id,
            kind: RecordKind(1),
            record: id.record(self.random.usize(..self.scenario.max_body)),
            due,
        };
        self.ask_then(
            core,
            queue.shard,
            request,
            move |clients, answer| match answer {
                Ok(Reply::Appended(placed)) => {
                    let key = HeldKey {
                        due,
                        id: placed[0].position,
                    };
                    clients.model.sent[id.0].said.key = Some(key);
                }
                other => clients.learn_refusal(ids, other),
            },
        );
    }

    /// Gives a random verdict on a random held message, whether it is still held or not.
    pub fn settle_any(&mut self, core: usize) {
        let held = self
            .model
            .held()
            .filter(|(_, sent)| sent.said.key.is_some());
        let Some(id) = self.random.choice(Vec::from_iter(held.map(|(id, _)| id))) else {
            return;
        };
        let is_half = self.model.sent[id.0].hold.as_ref().unwrap().due == HeldKey::NEVER;
        let verdict = match self.random.u8(..3) {
            0 if is_half => Verdict::Release,
            1 => Verdict::Discard,
            _ => Verdict::Renew(1),
        };
        self.settle(core, id, verdict);
    }

    fn settle(&mut self, core: usize, id: MessageId, verdict: Verdict) {
        let sent = &mut self.model.sent[id.0];
        let hold = sent.hold.as_mut().unwrap();
        hold.was_asked_to_release |= verdict == Verdict::Release;
        hold.discards += u32::from(verdict == Verdict::Discard);
        let request = Request::Settle(Settlement {
            key: sent.said.key.unwrap(),
            verdict,
            is_meant: Box::new(move |record| message::parse(record)[0].1 == id),
        });
        let shard = self.model.queues[&sent.queue].queue.shard;
        self.ask_then(core, shard, request, move |clients, answer| {
            let may_be_damaged = clients.model.has_flipped_bit;
            let sent = &mut clients.model.sent[id.0];
            let hold = sent.hold.as_mut().unwrap();
            match &answer {
                Ok(Reply::Done) if verdict == Verdict::Discard => {
                    assert_eq!(sent.offset, None, "{id:?} was delivered, and yet discarded");
                    sent.said.is_discarded = true;
                }
                Ok(Reply::Done) => sent.said.is_released |= verdict == Verdict::Release,
                // This alone may have taken effect.
                Err(Refusal::Write(WriteError::Failed(_))) => {}
                Err(_) => hold.discards -= u32::from(verdict == Verdict::Discard),
                Ok(other) => panic!("{other:?} answers a verdict"),
            }
            let may_be_gone =
                hold.discards > 0 || !message::releases(id).is_empty() || may_be_damaged;
            assert!(
                may_be_gone || !matches!(answer, Err(Refusal::NotHeld)),
                "{id:?} is not held"
            );
        });
    }

    /// The acknowledged messages that nobody has withdrawn, and that have not been delivered.
    pub fn undelivered(&self) -> Vec<MessageId> {
        let owed = self.model.held().filter(|(id, sent)| {
            let known = &self.model.queues[&sent.queue];
            // Retention or damage may have taken it from its queue before any pull came.
            let was_missed = message::releases(*id).last().is_some_and(|placed| {
                !known.known.contains_key(&placed.offset) && placed.offset < known.audited_to
            });
            let is_withdrawn = sent.hold.as_ref().unwrap().discards > 0;
            sent.said.key.is_some() && sent.offset.is_none() && !is_withdrawn && !was_missed
        });
        owed.map(|(id, _)| id).collect()
    }

    pub fn release_halves(&mut self) {
        for id in self.undelivered() {
            let sent = &self.model.sent[id.0];
            if sent.hold.as_ref().unwrap().due == HeldKey::NEVER && !sent.said.is_released {
                self.settle(0, id, Verdict::Release);
            }
        }
    }

    /// Checks that no timer came early, and that those of a queue came in order.
    pub fn check_timers(&self) {
        for (id, sent) in self.model.held() {
            let hold = sent.hold.as_ref().unwrap();
            for placed in message::releases(id) {
                assert!(
                    placed.time >= hold.due || hold.was_asked_to_release,
                    "{id:?} came early"
                );
            }
        }
        // Damage makes a timer late.
        for known in (self.model.queues.values()).filter(|_| !self.model.has_flipped_bit) {
            let keys = known
                .known
                .values()
                .filter_map(|id| self.model.sent[id.0].said.key);
            let keys = Vec::from_iter(keys.filter(|key| key.due != HeldKey::NEVER));
            for pair in keys.windows(2) {
                let is_overtaken = pair[0].due >= pair[1].due && pair[0].id > pair[1].id;
                assert!(!is_overtaken, "timers came in the order {pair:?}");
            }
        }
    }
}
