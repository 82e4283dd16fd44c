//! What a connection has received and not yet handled.
//!
//! Whole frames are parsed where the kernel put them. Only the rest is copied, and the buffer
//! stays in proportion to what has arrived, whatever length the peer announces.

/// A long frame's buffer grows by this factor, since each step may copy all that it holds.
const GROWTH: usize = 16;

/// How far a parser got.
#[derive(Clone, Copy, Debug)]
pub struct Parsed {
    pub consumed: usize,
    /// The length that the rest must have before the parser can go on; `None` if it has stopped
    /// for a reason of its own.
    pub wants: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Inbox {
    kept: Vec<u8>,
}

impl Inbox {
    /// Shows `parse` what was kept and then `arrived`, and keeps what it leaves.
    pub fn feed(&mut self, mut arrived: &[u8], mut parse: impl FnMut(&[u8]) -> Parsed) {
        while !self.kept.is_empty() {
            let Parsed { consumed, wants } = parse(&self.kept);
            if consumed == self.kept.len() {
                crate::empty(&mut self.kept);
            } else {
                self.kept.drain(..consumed);
            }
            match wants {
                Some(_) if self.kept.is_empty() => {}
                Some(wants) if !arrived.is_empty() => {
                    let missing = wants.saturating_sub(self.kept.len()).max(1);
                    let (head, rest) = arrived.split_at(missing.min(arrived.len()));
                    let len = self.kept.len() + head.len();
                    if len > self.kept.capacity() {
                        let room = wants.clamp(len, GROWTH * len);
                        self.kept.reserve_exact(room - self.kept.len());
                    }
                    self.kept.extend_from_slice(head);
                    arrived = rest;
                }
                _ => return self.kept.extend_from_slice(arrived),
            }
        }
        let consumed = parse(arrived).consumed;
        self.kept.extend_from_slice(&arrived[consumed..]);
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_announced_length_does_not_size_the_buffer() {
        let (mut inbox, wants) = (Inbox::default(), Some(16 << 20));
        for count in 1..100 {
            inbox.feed(&[0; 100], |_| Parsed { consumed: 0, wants });
            assert!(inbox.kept.capacity() <= GROWTH * 100 * count);
        }
    }

    #[test]
    fn frames_come_out_whole_however_they_are_cut_and_stopped() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let sent: Vec<Vec<u8>> = (0..50).map(|i| vec![i; random.usize(..40)]).collect();
            let framed = sent
                .iter()
                .map(|body| [&[body.len() as u8], &body[..]].concat());
            let stream = framed.collect::<Vec<_>>().concat();
            let (mut inbox, mut rest, mut seen) = (Inbox::default(), &stream[..], Vec::new());
            while !rest.is_empty() || !inbox.is_empty() {
                let arrived = rest
                    .split_off(..random.usize(..100).min(rest.len()))
                    .unwrap();
                inbox.feed(arrived, |bytes| {
                    let mut consumed = 0;
                    loop {
                        let len = 1 + usize::from(bytes.get(consumed).copied().unwrap_or(0));
                        let wants = (random.u8(..8) > 0).then_some(len);
                        match bytes.get(consumed..consumed + len) {
                            Some(frame) if wants.is_some() => seen.push(frame[1..].to_vec()),
                            _ => return Parsed { consumed, wants },
                        }
                        consumed += len;
                    }
                });
            }
            assert_eq!(seen, sent, "seed {seed}");
        }
    }
}
