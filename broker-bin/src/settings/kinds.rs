//! The kinds of value that a setting can take: how each is read, written and described.

use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

pub trait Kind {
    type Value;
    /// What `--help` calls the value.
    const PLACEHOLDER: &'static str;
    /// What the flag means when no value follows it.
    const BARE_FLAG: Option<&'static str> = None;

    fn parse(&self, text: &str) -> Option<Self::Value>;
    /// Text that `parse` reads back as the same value.
    fn show(&self, value: &Self::Value) -> String;
    /// Completes the sentence "It must be ...".
    fn allowed(&self) -> String;
}

pub struct Switch;

impl Kind for Switch {
    type Value = bool;
    const PLACEHOLDER: &'static str = "BOOL";
    const BARE_FLAG: Option<&'static str> = Some("true");

    fn parse(&self, text: &str) -> Option<bool> {
        text.to_ascii_lowercase().parse().ok()
    }

    fn show(&self, value: &bool) -> String {
        value.to_string()
    }

    fn allowed(&self) -> String {
        "true or false".into()
    }
}

pub struct Number<T>(pub RangeInclusive<T>);

impl<T: FromStr + PartialOrd + Display> Kind for Number<T> {
    type Value = T;
    const PLACEHOLDER: &'static str = "NUMBER";

    fn parse(&self, text: &str) -> Option<T> {
        text.parse().ok().filter(|number| self.0.contains(number))
    }

    fn show(&self, value: &T) -> String {
        value.to_string()
    }

    fn allowed(&self) -> String {
        format!("a whole number from {} to {}", self.0.start(), self.0.end())
    }
}

pub struct Millis(pub Number<u64>);

impl Kind for Millis {
    type Value = Duration;
    const PLACEHOLDER: &'static str = "MILLISECONDS";

    fn parse(&self, text: &str) -> Option<Duration> {
        self.0.parse(text).map(Duration::from_millis)
    }

    fn show(&self, value: &Duration) -> String {
        value.as_millis().to_string()
    }

    fn allowed(&self) -> String {
        format!("{}, in milliseconds", self.0.allowed())
    }
}

/// A number, or 0 for none.
pub struct OrZero(pub Number<u64>);

impl Kind for OrZero {
    type Value = u64;
    const PLACEHOLDER: &'static str = Number::<u64>::PLACEHOLDER;

    fn parse(&self, text: &str) -> Option<u64> {
        Number(0..=0).parse(text).or(self.0.parse(text))
    }

    fn show(&self, value: &u64) -> String {
        value.to_string()
    }

    fn allowed(&self) -> String {
        format!("0, or {}", self.0.allowed())
    }
}

pub struct Hours;

impl Kind for Hours {
    type Value = Duration;
    const PLACEHOLDER: &'static str = "HOURS";

    fn parse(&self, text: &str) -> Option<Duration> {
        let hours = Number(0.0..=f64::from(i32::MAX)).parse(text)?;
        Some(Duration::from_secs_f64(hours * 3600.0))
    }

    fn show(&self, value: &Duration) -> String {
        (value.as_secs_f64() / 3600.0).to_string()
    }

    fn allowed(&self) -> String {
        "a number of hours, such as 72 or 0.5".into()
    }
}

pub struct Delays;

impl Delays {
    const UNITS: [(char, u64); 4] = [('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];
}

impl Kind for Delays {
    type Value = Vec<Duration>;
    const PLACEHOLDER: &'static str = "DELAYS";

    fn parse(&self, text: &str) -> Option<Vec<Duration>> {
        let parse = |word: &str| {
            Self::UNITS.iter().find_map(|&(unit, seconds)| {
                let count: u32 = word.strip_suffix(unit)?.parse().ok()?;
                Some(Duration::from_secs(u64::from(count) * seconds))
            })
        };
        let delays: Vec<_> = text.split_whitespace().map(parse).collect::<Option<_>>()?;
        (!delays.is_empty()).then_some(delays)
    }

    fn show(&self, delays: &Vec<Duration>) -> String {
        let show = |delay: &Duration| {
            let mut units = Self::UNITS.iter();
            let (unit, seconds) =
                units.find(|(_, seconds)| delay.as_secs().is_multiple_of(*seconds))?;
            Some(format!("{}{unit}", delay.as_secs() / seconds))
        };
        Vec::from_iter(delays.iter().filter_map(show)).join(" ")
    }

    fn allowed(&self) -> String {
        "whole numbers that end in s, m, h or d, separated by spaces, such as 1s 5m 2h".into()
    }
}

pub struct HoursOfDay;

impl Kind for HoursOfDay {
    type Value = Vec<u8>;
    const PLACEHOLDER: &'static str = "HOURS";

    fn parse(&self, text: &str) -> Option<Vec<u8>> {
        if text == "*" {
            return Some((0..24).collect());
        }
        let hours = text.trim_end_matches(';').split(';');
        hours
            .map(|hour| Number(0..=23).parse(hour.trim()))
            .collect()
    }

    fn show(&self, value: &Vec<u8>) -> String {
        let hours: Vec<_> = value.iter().map(|hour| format!("{hour:02}")).collect();
        hours.join(";")
    }

    fn allowed(&self) -> String {
        "hours from 00 to 23 with ; between them, or * for any hour".into()
    }
}

pub struct Port {
    pub lowest: u16,
}

impl Kind for Port {
    type Value = u16;
    const PLACEHOLDER: &'static str = "PORT";

    fn parse(&self, text: &str) -> Option<u16> {
        let port = text.parse().ok()?;
        (port == 0 || port >= self.lowest).then_some(port)
    }

    fn show(&self, value: &u16) -> String {
        value.to_string()
    }

    fn allowed(&self) -> String {
        format!(
            "a port from {} to 65535, or 0 for any free port",
            self.lowest
        )
    }
}

/// A broker or cluster name. Clients split route data on punctuation by hand, so little is safe.
pub struct Name;

impl Name {
    const MAX_LEN: usize = 127;
}

impl Kind for Name {
    type Value = String;
    const PLACEHOLDER: &'static str = "NAME";

    fn parse(&self, text: &str) -> Option<String> {
        let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let fits = (1..=Self::MAX_LEN).contains(&text.len());
        (fits && text.chars().all(is_safe)).then(|| text.to_owned())
    }

    fn show(&self, value: &String) -> String {
        value.clone()
    }

    fn allowed(&self) -> String {
        format!(
            "1 to {} ASCII letters, digits, hyphens, underscores or dots",
            Self::MAX_LEN
        )
    }
}

pub struct Ip;

impl Kind for Ip {
    type Value = IpAddr;
    const PLACEHOLDER: &'static str = "IP";

    fn parse(&self, text: &str) -> Option<IpAddr> {
        if text.eq_ignore_ascii_case("localhost") {
            return Some(Ipv4Addr::LOCALHOST.into());
        }
        let ip = text.parse::<IpAddr>().ok()?.to_canonical();
        (!ip.is_multicast()).then_some(ip)
    }

    fn show(&self, value: &IpAddr) -> String {
        value.to_string()
    }

    fn allowed(&self) -> String {
        "an IPv4 or IPv6 address, with no port and no host name".into()
    }
}

/// A folder, made absolute so that messages about it are unambiguous.
pub struct Folder;

impl Kind for Folder {
    type Value = PathBuf;
    const PLACEHOLDER: &'static str = "FOLDER";

    fn parse(&self, text: &str) -> Option<PathBuf> {
        // Each of these is legal in a path, but is a slip that would put the data somewhere else.
        let is_slip = text.starts_with(['"', '\''])
            || text.contains("${")
            || text.contains(" #")
            || text.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER);
        if is_slip {
            return None;
        }
        let path = match Path::new(text).strip_prefix("~") {
            Ok(below_home) => std::env::home_dir()?.join(below_home),
            Err(_) if text.starts_with('~') => return None,
            Err(_) => text.into(),
        };
        std::path::absolute(path).ok()
    }

    fn show(&self, value: &PathBuf) -> String {
        value.display().to_string()
    }

    fn allowed(&self) -> String {
        "a path in UTF-8, with no quotes or variables; ~/ is the home folder, if there is one"
            .into()
    }
}

/// When a send is acknowledged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FlushDiskType {
    /// Once it is on disk.
    Sync,
    /// Once the kernel has it.
    Async,
}

pub struct FlushMode;

impl Kind for FlushMode {
    type Value = FlushDiskType;
    const PLACEHOLDER: &'static str = "MODE";

    fn parse(&self, text: &str) -> Option<FlushDiskType> {
        [FlushDiskType::Sync, FlushDiskType::Async]
            .into_iter()
            .find(|mode| self.show(mode).eq_ignore_ascii_case(text))
    }

    fn show(&self, value: &FlushDiskType) -> String {
        match value {
            FlushDiskType::Sync => "SYNC_FLUSH".into(),
            FlushDiskType::Async => "ASYNC_FLUSH".into(),
        }
    }

    fn allowed(&self) -> String {
        "SYNC_FLUSH or ASYNC_FLUSH".into()
    }
}
