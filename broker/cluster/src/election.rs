//! Who can be made master without losing an acknowledged write.
//!
//! A member of the in-sync set that still runs has them all. One that has restarted may have come
//! back with less, and nothing in its store need show that. But at most one store is taken to have
//! lost data at a time, so of any two such brokers one has every write. Their shards may stand at
//! different points, so the first in line copies what others have more of, and is then elected.

use ringmq_engine::{Epoch, Head};

use crate::group::{Group, Member};
use crate::talk::Report;

pub(crate) enum Outcome<'a> {
    Elect(&'a Member),
    /// This broker must first follow these, shard by shard.
    Level(&'a Member, Vec<Option<Member>>),
}

/// The running member of the in-sync set that is furthest ahead, other than the master.
pub(crate) fn successor<'a>(
    group: &Group,
    up: &[&'a Report],
    wanted: Option<&str>,
) -> Option<&'a Member> {
    let candidates = up.iter().filter(|report| {
        let member = &report.member;
        report.is_fit
            && *member != group.master
            && group.in_sync.contains(member)
            && wanted.is_none_or(|address| address == member.address)
    });
    Some(&candidates.max_by_key(|report| &report.heads)?.member)
}

/// For a group that has no such member left.
pub(crate) fn among_restarted<'a>(
    group: &Group,
    version: u64,
    up: &[&'a Report],
) -> Option<Outcome<'a>> {
    let was_in_sync = |report: &Report| {
        (group.in_sync.iter()).any(|member| member.address == report.member.address)
    };
    // A report from before the last change may be from before the last write too.
    let witnesses = standbys(up, |report| {
        report.version == version && was_in_sync(report)
    });
    let has_served = |(_, heads): &(_, &[Head])| heads.iter().any(|head| head.epoch > Epoch(0));
    let is_enough = match group.in_sync.len() {
        1 => true,
        _ => witnesses.len() >= 2 && witnesses.iter().any(has_served),
    };
    is_enough.then(|| by_logs(&witnesses))?
}

/// For a new group: a broker that has served alone, if there is one.
pub(crate) fn founder<'a>(up: &[&'a Report]) -> Option<Outcome<'a>> {
    let all = standbys(up, |_| true);
    match by_logs(&all).filter(|_| all.len() == up.len())? {
        // Logs that have never had an elected master may have nothing to do with each other.
        Outcome::Level(first, _) if last_epoch(up) == Epoch(0) => Some(Outcome::Elect(first)),
        outcome => Some(outcome),
    }
}

pub(crate) fn last_epoch(up: &[&Report]) -> Epoch {
    let heads = up.iter().flat_map(|report| report.heads.iter().flatten());
    heads.map(|head| head.epoch).max().unwrap_or_default()
}

fn standbys<'a>(
    up: &[&'a Report],
    counts: impl Fn(&Report) -> bool,
) -> Vec<(&'a Report, &'a [Head])> {
    let counted = up.iter().filter(|report| counts(report));
    counted
        .filter_map(|&report| Some((report, report.heads.as_deref()?)))
        .collect()
}

fn by_logs<'a>(witnesses: &[(&'a Report, &[Head])]) -> Option<Outcome<'a>> {
    let fit = witnesses.iter().filter(|(report, _)| report.is_fit);
    let &(first, own) = fit.max_by_key(|(_, heads)| heads)?;
    let shards = witnesses.iter().map(|(_, heads)| heads.len()).max()?;
    let source = |shard: usize| {
        let head = |heads: &[Head]| heads.get(shard).copied().unwrap_or_default();
        let (report, heads) = witnesses.iter().max_by_key(|(_, heads)| head(heads))?;
        (head(heads) > head(own)).then(|| report.member.clone())
    };
    let sources = Vec::from_iter((0..shards).map(source));
    Some(match sources.iter().all(Option::is_none) {
        true => Outcome::Elect(&first.member),
        false => Outcome::Level(&first.member, sources),
    })
}
