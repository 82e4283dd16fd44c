//! The workloads that check whether a gain is general. Each differs from the usual in one thing.

use super::cases::{Case, GB, Load, usual_in_flight};

/// How many times as fast as the peer RingMQ should be everywhere.
pub const FACTOR: f64 = 2.0;

const KIB: u64 = 1024;
const MIB: u64 = KIB * KIB;
const MOST_QUEUES: u32 = 10_000;
const USUAL_IN_FLIGHT: u64 = 256;

pub fn cases() -> Vec<Case> {
    // First, while a peer that is not restarted between cases has the disk to itself.
    let mut cases = Vec::from([(100, "100 B"), (KIB, "1 KiB")].map(|(bytes, size)| {
        let title = format!("Send, long run, {size} bodies");
        Case::new(format!("long-{bytes}"), title, Load::Send).with(|case| {
            (case.body_size, case.is_long) = (bytes, true);
            // A second run would not fit on the disk.
            (case.most_bytes, case.single_run) = (20 * GB, true);
        })
    }));

    for (load, verb) in [(Load::Send, "Send"), (Load::Pull, "Pull")] {
        let mut add = |name: String, title: String, change: &dyn Fn(&mut Case)| {
            let name = format!("{}-{name}", verb.to_lowercase());
            let case = Case::new(name, format!("{verb}, {title}"), load);
            cases.push(case.with(|case| case.most_bytes = GB).with(change));
        };
        add("usual".into(), "the usual load".into(), &|_| {});
        add("binary".into(), "binary headers".into(), &|case| {
            case.binary_headers = true
        });
        for (bytes, size) in [
            (100, "100 B"),
            (16 * KIB, "16 KiB"),
            (256 * KIB, "256 KiB"),
            (4 * MIB, "4 MiB"),
        ] {
            add(format!("body-{bytes}"), format!("{size} bodies"), &|case| {
                case.body_size = bytes;
                case.in_flight = usual_in_flight(bytes);
            });
        }
        for queues in [1, 256, MOST_QUEUES] {
            add(
                format!("queues-{queues}"),
                format!("queues: {queues}"),
                &|case| case.queues = queues,
            );
        }
        for connections in [1, 256, 5000] {
            add(
                format!("connections-{connections}"),
                format!("connections: {connections}"),
                &|case| {
                    case.connections = connections;
                    case.in_flight = USUAL_IN_FLIGHT.div_ceil(connections);
                },
            );
        }
    }
    // Last, since a peer would go on flushing all those queues during the other cases.
    cases.sort_by_key(|case| case.queues == MOST_QUEUES);
    cases
}
