//! Mail between threads, in batches, through one single-producer ring for each pair.
//!
//! A thread is woken only if it has said that it is about to sleep, so busy threads exchange mail
//! without a system call.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use rtrb::{Consumer, Producer, PushError, RingBuffer};

/// Batches between one pair. While its ring is full, the next batch just grows.
const RING_BATCHES: usize = 32;

/// A thread with a mailbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Peer(pub u16);

/// Mail from one peer to another arrives in order.
pub struct Mailbox<T> {
    own: Peer,
    outgoing: Vec<Outgoing<T>>,
    incoming: Vec<Consumer<Vec<T>>>,
    bells: Arc<[Bell]>,
}

struct Outgoing<T> {
    batch: Vec<T>,
    ring: Producer<Vec<T>>,
}

/// On a cache line of its own, since its owner writes it in every turn.
#[derive(Default)]
#[repr(align(128))]
struct Bell {
    asleep: AtomicBool,
    waker: OnceLock<Waker>,
}

impl<T> Mailbox<T> {
    /// A mailbox for each of `peers` threads, in order of [`Peer`].
    pub fn connect(peers: u16) -> Vec<Self> {
        let bells: Arc<[Bell]> = (0..peers).map(|_| Bell::default()).collect();
        let mailbox = |own| Self {
            own: Peer(own),
            outgoing: Vec::new(),
            incoming: Vec::new(),
            bells: bells.clone(),
        };
        let mut mailboxes: Vec<_> = (0..peers).map(mailbox).collect();
        for from in 0..mailboxes.len() {
            for to in 0..mailboxes.len() {
                let (ring, consumer) = RingBuffer::new(RING_BATCHES);
                let batch = Vec::new();
                mailboxes[from].outgoing.push(Outgoing { batch, ring });
                mailboxes[to].incoming.push(consumer);
            }
        }
        mailboxes
    }

    pub fn own(&self) -> Peer {
        self.own
    }

    pub fn peers(&self) -> usize {
        self.outgoing.len()
    }

    /// Sets how the owner is woken. It must come before the first [`Mailbox::may_sleep`].
    pub fn wake_with(&self, waker: Waker) {
        self.bell().waker.get_or_init(|| waker);
    }

    /// Mail to another peer leaves with the next [`Mailbox::flush`].
    pub fn send(&mut self, to: Peer, mail: T) {
        self.outgoing[usize::from(to.0)].batch.push(mail);
    }

    /// Returns false if a peer's ring was full. Nobody says when it has room, so try again soon.
    pub fn flush(&mut self) -> bool {
        let mut all_left = true;
        for (to, (outgoing, bell)) in self.outgoing.iter_mut().zip(&*self.bells).enumerate() {
            if outgoing.batch.is_empty() || to == usize::from(self.own.0) {
                continue;
            }
            if let Err(PushError::Full(batch)) = outgoing.ring.push(mem::take(&mut outgoing.batch))
            {
                (outgoing.batch, all_left) = (batch, false);
                continue;
            }
            // With the fence in `may_sleep`: either they see the batch, or we see them asleep.
            fence(Ordering::SeqCst);
            if bell.asleep.load(Ordering::Relaxed)
                && bell.asleep.swap(false, Ordering::Acquire)
                && let Some(waker) = bell.waker.get()
            {
                waker.wake_by_ref();
            }
        }
        all_left
    }

    /// Moves the mail that has come, the owner's own included, to `mail`.
    pub fn receive(&mut self, mail: &mut Vec<T>) {
        self.bell().asleep.store(false, Ordering::Relaxed);
        for ring in &mut self.incoming {
            // No more than is there now, so that a fast peer cannot keep us here.
            for _ in 0..ring.slots() {
                mail.extend(ring.pop().into_iter().flatten());
            }
        }
        let own = &mut self.outgoing[usize::from(self.own.0)].batch;
        if mail.is_empty() {
            mem::swap(mail, own);
        } else {
            mail.append(own);
        }
    }

    /// Whether there is no mail. If so, the next to come fires the waker.
    pub fn may_sleep(&self) -> bool {
        self.bell().asleep.store(true, Ordering::Release);
        fence(Ordering::SeqCst);
        self.outgoing[usize::from(self.own.0)].batch.is_empty()
            && self.incoming.iter().all(Consumer::is_empty)
    }

    fn bell(&self) -> &Bell {
        &self.bells[usize::from(self.own.0)]
    }
}

#[cfg(test)]
mod tests {
    use std::task::Wake;
    use std::thread::{self, Thread};

    use super::*;

    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    /// A lost wake-up would hang it.
    #[test]
    fn two_threads_that_sleep_between_turns_lose_no_mail() {
        const LAST: u32 = 20_000;
        let threads = Mailbox::<u32>::connect(2).into_iter().map(|mut mailbox| {
            thread::spawn(move || {
                mailbox.wake_with(Arc::new(Unpark(thread::current())).into());
                let (other, mut seen) = (Peer(1 - mailbox.own().0), Vec::new());
                mailbox.send(other, 0);
                while seen.last() != Some(&LAST) {
                    if mailbox.flush() && mailbox.may_sleep() {
                        thread::park();
                    }
                    let known = seen.len();
                    mailbox.receive(&mut seen);
                    for number in seen[known..].iter().filter(|&&number| number < LAST) {
                        mailbox.send(other, number + 1);
                    }
                }
                mailbox.flush();
                assert!(seen.into_iter().eq(0..=LAST));
            })
        });
        (threads.collect::<Vec<_>>().into_iter()).for_each(|thread| thread.join().unwrap());
    }

    #[test]
    fn mail_waits_in_order_while_a_ring_is_full() {
        let mut mailboxes = Mailbox::connect(2);
        let left: Vec<_> = (0..40)
            .map(|number| {
                mailboxes[0].send(Peer(1), number);
                mailboxes[0].flush()
            })
            .collect();
        assert_eq!(left.iter().filter(|&&left| left).count(), RING_BATCHES);
        let mut seen = Vec::new();
        mailboxes[1].receive(&mut seen);
        assert!(mailboxes[0].flush());
        mailboxes[1].receive(&mut seen);
        assert!(seen.into_iter().eq(0..40));
    }
}
