//! A group that borrows: nothing comes again while it is lent or once it is returned, and all else does.

use std::collections::BTreeSet;
use std::task::Waker;
use std::time::Duration;

use ringmq_broker::{Borrow, Filter, Queue, Reply, Request};
use ringmq_engine::ReadLimit;
use ringmq_io::UnixMillis;

use crate::machine::Answer;
use crate::message::MessageId;
use crate::workload::Workload;

const GROUP: &str = "borrower";
pub const LONGEST_LEASE: Duration = Duration::from_secs(100);

fn borrow(queue: Queue, records: usize, time: Duration, in_order: bool) -> Request {
    Request::Borrow(Box::new(Borrow {
        queues: vec![queue.id],
        group: GROUP.into(),
        limit: ReadLimit {
            records,
            bytes: 16 << 10,
        },
        filter: Filter::default(),
        only_theirs: None,
        time,
        in_order,
        from_first: true,
        bell: Waker::noop().clone(),
    }))
}

/// All of this goes through core 0, so that answers keep their order.
impl Workload<'_> {
    pub fn borrow(&mut self, queue: Queue) {
        let time = [Duration::from_millis(5), LONGEST_LEASE][self.random.usize(..2)];
        let request = borrow(
            queue,
            self.random.usize(1..8),
            time,
            self.random.u8(..4) == 0,
        );
        let until = self.sim.now().unix + time;
        self.ask_then(0, queue.shard, request, move |clients, answer| {
            for id in clients.learn_loans(answer, until) {
                if clients.random.u8(..4) > 0 {
                    clients.give_back(queue, id);
                }
            }
        });
    }

    /// Gives the messages that were lent, as far as the model can tell which they are.
    fn learn_loans(&mut self, answer: Answer, until: UnixMillis) -> Vec<MessageId> {
        let (mut lent, now) = (Vec::new(), self.sim.now().unix);
        let loans = match answer {
            Ok(Reply::Borrowed(borrowed)) => borrowed.loans,
            Ok(other) => panic!("{other:?} answers a borrower"),
            Err(_) => return lent,
        };
        for loan in loans {
            let Some(messages) = self.observe_runs(loan.queue, &loan.runs) else {
                continue;
            };
            assert!(messages.iter().map(|(offset, _)| offset).eq(&loan.offsets));
            for (_, id) in messages {
                let said = &mut self.model.sent[id.0].said;
                assert!(!said.is_returned, "{id:?} was lent after it was returned");
                assert!(now >= said.hidden_until, "{id:?} was lent twice at once");
                said.hidden_until = until;
                lent.push(id);
            }
        }
        lent
    }

    fn give_back(&mut self, queue: Queue, id: MessageId) {
        let sent = &mut self.model.sent[id.0];
        sent.was_given_back = true;
        let request = Request::Return {
            queue: queue.id,
            group: GROUP.into(),
            offsets: sent.offset.into_iter().collect(),
            extension: None,
        };
        self.ask_then(0, queue.shard, request, move |clients, answer| {
            clients.model.sent[id.0].said.is_returned |= answer.is_ok();
        });
    }

    /// Once all leases have run out, checks that the group still gets all that it has not returned.
    pub fn check_nothing_is_skipped(&mut self, queue: Queue) {
        let (mut lent, before) = (BTreeSet::new(), self.model.queue(queue.id).known.clone());
        loop {
            let until = self.sim.now().unix + LONGEST_LEASE;
            let answer =
                self.call_when_indexed(queue.shard, || borrow(queue, 100, LONGEST_LEASE, false));
            match &answer {
                Ok(Reply::Borrowed(borrowed)) if borrowed.loans.is_empty() => break,
                Ok(_) => lent.extend(self.learn_loans(answer, until)),
                // The disk is too full even for leases, or the group waits at damage.
                Err(_) => return,
            }
        }
        for (_, id) in before.range(self.bounds(queue).start..) {
            let is_done_with = self.model.sent[id.0].was_given_back;
            assert!(
                is_done_with || lent.contains(id),
                "{id:?} is never lent again"
            );
        }
    }
}
