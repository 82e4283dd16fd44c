//! What the broker acts on among a message's properties, and when that makes it visible.

use std::time::Duration;

use ringmq_engine::HeldKey;
use ringmq_io::UnixMillis;
use ringmq_remoting::Excerpt;
use ringmq_remoting::code::response;
use ringmq_remoting::flags::sys;
use ringmq_remoting::message::properties;

use crate::failure::Failure;
use crate::options::Options;

/// The clock's millisecond has already begun, and nothing may come early.
const BEGUN: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Default)]
pub(crate) struct Meaning<'a> {
    pub tag: Option<&'a [u8]>,
    pub unique_key: Option<&'a [u8]>,
    pub keys: Option<&'a [u8]>,
    /// Whether it has a POP receipt, which would pass for its own when it is popped again.
    pub has_receipt: bool,
    level: Option<&'a [u8]>,
    delay_seconds: Option<&'a [u8]>,
    delay_millis: Option<&'a [u8]>,
    deliver_at: Option<&'a [u8]>,
    /// A timer's message that is sent on is not timed again.
    was_timed: bool,
    is_transactional: bool,
}

/// Why a message is not visible at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hold {
    Level(u32, UnixMillis),
    Timer(UnixMillis),
    Half,
}

impl Hold {
    /// Levels count from 1, and any past the last means the last.
    pub fn after_level(level: u32, options: &Options, now: UnixMillis) -> Self {
        let level = level.clamp(1, options.delay_levels.len() as u32);
        Self::Level(
            level,
            now + options.delay_levels[level as usize - 1] + BEGUN,
        )
    }

    pub fn due(self) -> UnixMillis {
        match self {
            Self::Level(_, due) | Self::Timer(due) => due,
            Self::Half => HeldKey::NEVER,
        }
    }
}

impl<'a> Meaning<'a> {
    pub fn of(properties: &'a [u8]) -> Self {
        let mut meaning = Self::default();
        for (key, value) in properties::iter(properties) {
            match key {
                b"TAGS" => meaning.tag = Some(value),
                b"UNIQ_KEY" => meaning.unique_key = Some(value),
                b"KEYS" => meaning.keys = Some(value),
                b"DELAY" => meaning.level = Some(value),
                b"TIMER_DELAY_SEC" => meaning.delay_seconds = Some(value),
                b"TIMER_DELAY_MS" => meaning.delay_millis = Some(value),
                b"TIMER_DELIVER_MS" => meaning.deliver_at = Some(value),
                b"POP_CK" => meaning.has_receipt = true,
                b"TIMER_OUT_MS" => meaning.was_timed = true,
                b"TRAN_MSG" => meaning.is_transactional = value.eq_ignore_ascii_case(b"true"),
                _ => {}
            }
        }
        meaning
    }

    /// `is_retry` is whether the message has been consumed before.
    pub fn hold(
        &self,
        sys_flag: i32,
        is_retry: bool,
        options: &Options,
        now: UnixMillis,
    ) -> Result<Option<Hold>, Failure> {
        let delay = self.delay(options, now)?;
        let is_half =
            self.is_transactional || sys_flag & sys::TRANSACTION_MASK == sys::TRANSACTION_PREPARED;
        match delay {
            // A consumer's copy of a committed message still says that it is transactional.
            Some(Hold::Level(..)) if is_retry => Ok(delay),
            _ if !is_half => Ok(delay),
            Some(_) => Err(Failure::illegal(
                "a transactional message cannot be delayed",
            )),
            None if options.transactions.are_refused => Err(Failure::new(
                response::NO_PERMISSION,
                "transactional messages are off, since rejectTransactionMessage is true",
            )),
            None => Ok(Some(Hold::Half)),
        }
    }

    fn delay(&self, options: &Options, now: UnixMillis) -> Result<Option<Hold>, Failure> {
        if let Some(level @ 1..) = number("DELAY", self.level)? {
            let level = level.try_into().unwrap_or(u32::MAX);
            return Ok(Some(Hold::after_level(level, options, now)));
        }
        if self.was_timed {
            return Ok(None);
        }
        let millis = if let Some(seconds) = number("TIMER_DELAY_SEC", self.delay_seconds)? {
            seconds.saturating_mul(1000)
        } else if let Some(millis) = number("TIMER_DELAY_MS", self.delay_millis)? {
            millis
        } else {
            return match number("TIMER_DELIVER_MS", self.deliver_at)? {
                Some(time) => timer(UnixMillis(time) - now, UnixMillis(time), options),
                None => Ok(None),
            };
        };
        let delay = Duration::from_millis(millis);
        timer(delay, now + delay + BEGUN, options)
    }
}

fn timer(delay: Duration, due: UnixMillis, options: &Options) -> Result<Option<Hold>, Failure> {
    if delay > options.longest_timer {
        let (asked, limit) = (delay.as_secs(), options.longest_timer.as_secs());
        return Err(Failure::illegal(format_args!(
            "the message is timed {asked} s ahead, and timerMaxDelaySec is {limit}"
        )));
    }
    Ok((!delay.is_zero()).then_some(Hold::Timer(due)))
}

/// A negative number counts as 0.
#[inline]
fn number(name: &str, value: Option<&[u8]>) -> Result<Option<u64>, Failure> {
    let parse = |value: &[u8]| {
        let number = str::from_utf8(value)
            .ok()
            .and_then(|text| text.parse::<i64>().ok());
        number
            .map(|number| number.try_into().unwrap_or(0))
            .ok_or_else(|| {
                let value = Excerpt::new(value);
                Failure::illegal(format_args!("{name} is {value}, which is no whole number"))
            })
    };
    value.map(parse).transpose()
}
