//! Records, batches, properties, ids, tags and names.

use std::net::SocketAddr;

use fastrand::Rng;
use ringmq_remoting::flags::sys;
use ringmq_remoting::message::{
    Batch, BatchEntry, BatchError, NewRecord, OffsetId, Record, Records, properties, stamp,
    tag_hash, tags_of_expression,
};
use ringmq_remoting::name::{validate_group, validate_topic};

use crate::support::damage;

fn addr(text: &str) -> SocketAddr {
    text.parse().unwrap()
}

fn sample() -> NewRecord<'static> {
    NewRecord {
        queue_id: 3,
        flag: 4,
        sys_flag: sys::COMPRESSED,
        born_time_ms: 5,
        born_host: addr("127.0.0.2:258"),
        store_host: addr("127.0.0.1:10911"),
        reconsume_times: 6,
        prepared_offset: 7,
        body: b"123456789",
        topic: "t",
        properties: &[b"k\x01v"],
    }
}

fn stored(record: &NewRecord<'_>) -> Vec<u8> {
    let mut out = Vec::new();
    record.encode(&mut out).unwrap();
    assert_eq!(record.encoded_len(), Ok(out.len()));
    stamp(&mut out, 8, 9, 10);
    out
}

#[test]
fn a_record_has_rocketmqs_layout() {
    // The CRC is the standard check value CBF43926 less its top bit.
    let expected = "00000068 daa320a7 4bf43926 00000003 00000004 0000000000000008 0000000000000009 \
        00000001 0000000000000005 7f00000200000102 000000000000000a 7f00000100002a9f 00000006 \
        0000000000000007 00000009 313233343536373839 01 74 0003 6b0176";
    let found: String = stored(&sample())
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    assert_eq!(found, expected.replace(' ', ""));
}

#[test]
fn hosts_decide_the_ipv6_bits_whatever_the_client_claims() {
    let (v4, mapped, v6) = (
        addr("127.0.0.1:1"),
        addr("[::ffff:127.0.0.1]:1"),
        addr("[::1]:2"),
    );
    let hosts = [(v4, v4), (mapped, v4), (v6, v6)];
    for (born_host, born_read) in hosts {
        for (store_host, store_read) in hosts {
            let bytes = stored(&NewRecord {
                born_host,
                store_host,
                sys_flag: 0x31,
                ..sample()
            });
            let (record, _) = Record::decode(&bytes).unwrap();
            assert_eq!(
                (record.born_host, record.store_host),
                (born_read, store_read)
            );
            assert_eq!(
                (
                    record.queue_offset,
                    record.physical_offset,
                    record.store_time_ms
                ),
                (8, 9, 10)
            );
            let bits = 1 | i32::from(born_host == v6) << 4 | i32::from(store_host == v6) << 5;
            assert_eq!(record.sys_flag, bits);
        }
    }
}

#[test]
fn only_a_topic_above_127_bytes_gets_version_2() {
    for (len, last_magic_byte) in [(127, 0xA7), (128, 0xAB), (255, 0xAB)] {
        let topic = &"t".repeat(len);
        let bytes = stored(&NewRecord { topic, ..sample() });
        assert_eq!(
            (bytes[7], Record::decode(&bytes).unwrap().0.topic),
            (last_magic_byte, &**topic)
        );
    }
}

#[test]
fn a_part_too_long_for_its_length_field_writes_nothing() {
    let (topic, pairs, mut out) = (&"t".repeat(256), [b'p'; properties::MAX_LEN], Vec::new());
    assert_eq!(
        NewRecord { topic, ..sample() }
            .encode(&mut out)
            .unwrap_err()
            .part,
        "topic"
    );
    let crowded = NewRecord {
        properties: &[&pairs, b"k\x01v"],
        ..sample()
    };
    assert_eq!(crowded.encode(&mut out).unwrap_err().part, "properties");
    assert!(out.is_empty());
    assert!(
        NewRecord {
            properties: &[&pairs],
            ..sample()
        }
        .encode(&mut out)
        .is_ok()
    );
}

#[test]
fn property_pieces_are_joined_and_the_last_value_wins() {
    let bytes = stored(&NewRecord {
        properties: &[b"a\x011", b"", b"b\x012\x02", b"a\x013"],
        ..sample()
    });
    let (record, _) = Record::decode(&bytes).unwrap();
    assert_eq!(record.properties, b"a\x011\x02b\x012\x02a\x013");
    assert_eq!(
        (record.property("a"), record.property("c")),
        (Some(&b"3"[..]), None)
    );
}

#[test]
fn incomplete_properties_are_dropped_as_java_drops_them() {
    let pairs: Vec<_> = properties::iter(b"\x01v\x02k\x01\x02bare\x02\x02a\x01b\x01c").collect();
    assert_eq!(pairs, [(&b"a"[..], &b"b\x01c"[..])]);
}

#[test]
fn damaged_records_end_the_iteration_or_keep_their_checksum_honest() {
    let intact = stored(&sample()).repeat(3);
    assert_eq!(
        Records::new(&intact)
            .flatten()
            .filter(Record::body_matches_crc)
            .count(),
        3
    );
    for seed in 0..10_000 {
        let bytes = damage(&mut Rng::with_seed(seed), &intact);
        let results: Vec<_> = Records::new(&bytes).collect();
        assert!(
            results.iter().rev().skip(1).all(Result::is_ok),
            "seed {seed}"
        );
        let mut trusted = results
            .iter()
            .flatten()
            .filter(|record| record.body_matches_crc());
        assert!(
            trusted.all(|record| record.body == b"123456789"),
            "seed {seed}"
        );
    }
}

#[test]
fn a_batch_reads_back_and_a_cut_one_names_the_broken_message() {
    let entries = [
        BatchEntry {
            flag: 1,
            body: b"one",
            properties: b"k\x01v",
        },
        BatchEntry {
            flag: -2,
            body: b"",
            properties: b"",
        },
    ];
    let mut bytes = Vec::new();
    entries
        .iter()
        .for_each(|entry| entry.encode(&mut bytes).unwrap());
    assert_eq!(Batch::new(&bytes).collect::<Vec<_>>(), entries.map(Ok));
    for len in entries[0].encoded_len() + 1..bytes.len() {
        let cut: Vec<_> = Batch::new(&bytes[..len]).collect();
        assert_eq!(cut, [Ok(entries[0]), Err(BatchError { number: 2 })]);
    }
}

#[test]
fn offset_ids_are_upper_case_hex_and_parse_back() {
    let id = OffsetId {
        store_host: addr("127.0.0.1:10911"),
        physical_offset: 0x0123_4567_89AB_CDEF,
    };
    assert_eq!(id.to_string(), "7F00000100002A9F0123456789ABCDEF");
    for id in [
        id,
        OffsetId {
            store_host: addr("[::1]:9"),
            ..id
        },
    ] {
        assert_eq!(OffsetId::parse(&id.to_string()), Some(id));
    }
    for text in ["", "7F", &"G".repeat(32), &"é".repeat(16)] {
        assert_eq!(OffsetId::parse(text), None);
    }
}

#[test]
fn tag_hashes_are_javas() {
    let tags = ["", "TagA", "polygenelubricants", "消息", "🚀"];
    assert_eq!(
        tags.map(tag_hash),
        [
            0,
            2_598_919,
            i32::MIN,
            0x6D88 * 31 + 0x606F,
            0xD83D * 31 + 0xDE80
        ]
    );
}

#[test]
fn an_expression_is_split_on_double_bars_and_trimmed() {
    let tags = |expression| tags_of_expression(expression).map(Vec::from_iter);
    assert_eq!(tags(" a ||b|c|| ||"), Some(vec!["a", "b|c"]));
    assert_eq!(["*", "", " || "].map(tags), [None, None, None]);
}

#[test]
fn names_are_held_to_rocketmqs_alphabet_and_lengths() {
    let long = |len| "n".repeat(len);
    for good in ["a-Z_9%|", &long(127), &format!("%RETRY%{}", long(248))] {
        assert_eq!(validate_topic(good), Ok(()));
    }
    for bad in [
        "",
        "a b",
        "../a",
        "é",
        &long(128),
        &format!("%RETRY%{}", long(249)),
    ] {
        assert!(validate_topic(bad).is_err(), "{bad}");
    }
    assert!(validate_group(&long(255)).is_ok() && validate_group(&long(256)).is_err());
}
