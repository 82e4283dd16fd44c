//! Warnings for keys that RingMQ does not read: RocketMQ's own, and misspellings.

use super::key::Keys;
use super::sources::{Given, Sources};

/// The names of RocketMQ's broker settings, 4.x and 5.x.
const ROCKETMQ_KEYS: &str = include_str!("rocketmq_keys.txt");
/// Below this share of matching letters, the nearest key is not worth calling a guess.
const LIKELY_TYPO: f64 = 0.6;
const LONGEST_NAME_SHOWN: usize = 80;

pub fn warnings<K: Keys>(sources: &Sources) -> Vec<String> {
    let ours: Vec<&str> = (K::used().iter().map(|key| key.name))
        .chain(K::unsupported())
        .collect();
    let mut warnings = Vec::new();
    let mut idle = Vec::new();
    for given in sources.all() {
        if ours.iter().any(|key| given.sets(key)) {
            continue;
        }
        match ROCKETMQ_KEYS.split_whitespace().find(|key| given.sets(key)) {
            Some(key) if idle.contains(&key) => {}
            Some(key) => idle.push(key),
            None => warnings.push(unknown_key(given, &ours)),
        }
    }
    if !idle.is_empty() {
        warnings.push(format!(
            "RocketMQ settings that have no effect in RingMQ: {}",
            idle.join(", ")
        ));
    }
    warnings
}

fn unknown_key(given: &Given, ours: &[&str]) -> String {
    let typed = shorten(&given.bare_name()).to_lowercase();
    let (likeness, key) = nearest(&typed, ours.iter().copied());
    let (their_likeness, their_key) = nearest(&typed, ROCKETMQ_KEYS.split_whitespace());
    let hint = if their_likeness > likeness && their_likeness >= LIKELY_TYPO {
        format!("the nearest is RocketMQ's {their_key}, which has no effect in RingMQ")
    } else if likeness >= LIKELY_TYPO {
        format!("did you mean {}?", given.spelling_of(key))
    } else {
        format!("the nearest is {}", given.spelling_of(key))
    };
    format!(
        "unknown setting {:?} ({}) is ignored; {hint}",
        shorten(&given.name),
        given.place()
    )
}

fn nearest<'k>(typed: &str, keys: impl Iterator<Item = &'k str>) -> (f64, &'k str) {
    keys.map(|key| {
        (
            strsim::normalized_damerau_levenshtein(typed, &key.to_lowercase()),
            key,
        )
    })
    .max_by(|a, b| a.0.total_cmp(&b.0))
    .unwrap_or_default()
}

fn shorten(name: &str) -> String {
    name.chars().take(LONGEST_NAME_SHOWN).collect()
}
