//! The hand-written JSON reader and writer, against serde_json.

use std::collections::BTreeMap;

use fastrand::Rng;
use ringmq_remoting::{Command, Encoding, Head, Scratch};
use serde_json::{Map, Value, json};

use crate::support::{JAVA_SEND, damage, frame, text};

fn any_value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 7 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => rng.i64(..).into(),
        3 => (f64::from(rng.i32(..)) / 8.0).into(),
        4 => text(rng).into(),
        5 => (0..rng.u8(..4))
            .map(|_| any_value(rng, depth - 1))
            .collect(),
        _ => (0..rng.u8(..4))
            .map(|_| (text(rng), any_value(rng, depth - 1)))
            .collect(),
    }
}

/// Writes `value` with random white space, key order and choice of escapes.
fn spell(rng: &mut Rng, value: &Value) -> String {
    let spelled = match value {
        Value::String(text) => {
            let spell_char = |c: char| match rng.u8(..8) {
                0 => c
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04X}"))
                    .collect(),
                _ if c == '/' => "\\/".to_owned(),
                _ => {
                    let quoted = json!(c).to_string();
                    quoted[1..quoted.len() - 1].to_owned()
                }
            };
            format!("\"{}\"", text.chars().map(spell_char).collect::<String>())
        }
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| spell(rng, item)).collect();
            format!("[{}]", items.join(","))
        }
        Value::Object(members) => {
            let member =
                |(key, value)| format!("{}:{}", spell(rng, &json!(key)), spell(rng, value));
            let mut members: Vec<_> = members.iter().map(member).collect();
            rng.shuffle(&mut members);
            format!("{{{}}}", members.join(","))
        }
        scalar => scalar.to_string(),
    };
    let mut space = || ["", "", "", " ", "\n\t", "\r"][rng.usize(..6)];
    format!("{}{spelled}{}", space(), space())
}

fn assert_agrees(command: &Command<'_>, oracle: &Value, seed: u64) {
    let head = command.head;
    let number = |key| oracle[key].as_i64().unwrap_or(0) as i32;
    assert_eq!(
        [head.code, head.version, head.opaque, head.flag],
        ["code", "version", "opaque", "flag"].map(number),
        "seed {seed}"
    );
    assert_eq!(
        command.remark.unwrap_or(""),
        oracle["remark"].as_str().unwrap_or(""),
        "seed {seed}"
    );

    let no_fields = Map::new();
    let fields = oracle["extFields"].as_object().unwrap_or(&no_fields);
    let expected = fields
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            (key.clone().into_bytes(), text.into_bytes())
        });
    let found = command
        .fields
        .iter()
        .map(|(key, value)| (key.to_vec(), value.to_vec()));
    assert_eq!(
        BTreeMap::from_iter(found),
        BTreeMap::from_iter(expected),
        "seed {seed}"
    );
}

#[test]
fn any_spelling_of_a_header_reads_as_serde_reads_it() {
    let mut scratch = Scratch::default();
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let fields: Value = (0..rng.u8(..12))
            .map(|_| (text(rng), any_value(rng, 0)))
            .collect();
        let mut header = json!({
            "code": rng.i32(..),
            "opaque": rng.i32(..),
            "flag": rng.bool().then(|| rng.i32(0..4)),
            "version": rng.i32(0..500),
            "remark": rng.bool().then(|| text(rng)),
            "extFields": (rng.u8(..8) > 0).then_some(fields),
        });
        for _ in 0..rng.u8(..3) {
            header[format!("x{}", text(rng))] = any_value(rng, 3);
        }
        let spelled = spell(rng, &header);
        let bytes = frame(0, &spelled, b"body");
        let command = Command::decode(&bytes, &mut scratch)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_agrees(&command, &serde_json::from_str(&spelled).unwrap(), seed);
        assert_eq!(command.body, b"body");
    }
}

#[test]
fn a_damaged_header_is_refused_or_read_as_serde_reads_it() {
    let (mut scratch, mut refused, mut compared) = (Scratch::default(), 0, 0);
    for seed in 0..20_000 {
        let header = damage(&mut Rng::with_seed(seed), JAVA_SEND.as_bytes());
        let bytes = frame(0, &header, b"");
        match (
            Command::decode(&bytes, &mut scratch),
            serde_json::from_slice(&header),
        ) {
            (Ok(command), Ok(oracle)) => {
                assert_agrees(&command, &oracle, seed);
                compared += 1;
            }
            (Ok(_), Err(_)) => {}
            (Err(_), _) => refused += 1,
        }
    }
    assert!(
        refused > 1000 && compared > 1000,
        "{refused} refused, {compared} compared"
    );
}

#[test]
fn a_written_header_is_standard_json() {
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let (remark, value, number) = (format!("r{}", text(rng)), text(rng), rng.i64(..));
        let mut out = Vec::new();
        let head = Head::request(Encoding::Json, 11, 5).response(17);
        head.write_with_remark(&mut out, &remark)
            .field("text", &value)
            .field("number", number)
            .finish();
        let expected = json!({
            "code": 17, "flag": 1, "language": "JAVA", "opaque": 5, "version": 479, "remark": remark,
            "extFields": {"text": value, "number": number.to_string()},
        });
        assert_eq!(
            serde_json::from_slice::<Value>(&out[8..]).unwrap(),
            expected,
            "seed {seed}"
        );
    }
}
