//! Cut and flipped frames are refused or understood, and never panic.

use fastrand::Rng;
use ringmq_amqp_wire::*;

use crate::sample::{self, their_bytes};

fn frames(seed: u64) -> Vec<Vec<u8>> {
    let mut random = Rng::with_seed(seed);
    let methods = sample::methods(&mut random).into_iter().map(|pair| pair.1);
    let headers = (0..10).map(|len| sample::header(&mut random, len).1);
    methods
        .chain(headers)
        .map(|frame| their_bytes(&frame))
        .collect()
}

/// Iteration must reach the end of whatever validation let through.
fn walk(value: Value) {
    match value {
        Value::Table(table) => {
            let mut copy = TableBuf::default();
            for (name, value) in table.iter() {
                walk(value);
                copy.push(name, value);
            }
            assert_eq!(
                copy.as_table().unwrap().as_bytes().len(),
                table.as_bytes().len()
            );
        }
        Value::Array(array) => array.iter().for_each(walk),
        _ => {}
    }
}

#[test]
fn a_cut_frame_asks_for_the_rest_and_a_cut_payload_is_refused() {
    for bytes in (0..5).flat_map(frames) {
        for len in 0..bytes.len() {
            let wants = if len < 7 { 7 } else { bytes.len() };
            assert_eq!(split_frame(&bytes[..len], 0), Ok(Split::Wants(wants)));
        }
        let Ok(Split::Whole(frame, [])) = split_frame(&bytes, 0) else {
            panic!()
        };
        for len in 0..frame.payload.len() {
            let payload = &frame.payload[..len];
            assert_eq!(
                Frame { payload, ..frame }.decode(),
                Err(WireError::Truncated)
            );
        }
        let payload = &[frame.payload, &[0]].concat();
        assert_eq!(
            Frame { payload, ..frame }.decode(),
            Err(WireError::TrailingBytes)
        );
    }
}

#[test]
fn any_flipped_bit_is_refused_or_gives_something_whole() {
    for mut bytes in (0..5).flat_map(frames) {
        for bit in 0..bytes.len() * 8 {
            bytes[bit / 8] ^= 1 << (bit % 8);
            if let Ok(Split::Whole(frame, _)) = split_frame(&bytes, 1 << 17) {
                let mut again = Vec::new();
                match frame.decode() {
                    Ok(Payload::Method(method)) => {
                        method.write(&mut again, frame.channel);
                        assert_eq!(crate::decode(&again), Ok(Payload::Method(method)));
                    }
                    Ok(Payload::Header(ContentHeader { properties, .. })) => {
                        properties.values().write(&mut again);
                        assert_eq!(again[2..], properties.as_bytes()[2..]);
                        walk(Value::Table(properties.headers().unwrap_or_default()));
                    }
                    _ => {}
                }
            }
            bytes[bit / 8] ^= 1 << (bit % 8);
        }
    }
}
