//! Each of this crate and `amq-protocol` reads what the other writes.

use amq_protocol::frame::{AMQPFrame, ProtocolVersion, parse_frame};
use amq_protocol::protocol::{AMQPClass, connection};
use fastrand::Rng;
use ringmq_amqp_wire::*;

use crate::decode;
use crate::sample::{self, their_bytes};

fn they_read(bytes: &[u8]) -> AMQPFrame {
    let (rest, frame) = parse_frame(bytes).unwrap();
    assert!(rest.is_empty());
    frame
}

#[test]
fn every_method() {
    for seed in 0..100 {
        let methods = sample::methods(&mut Rng::with_seed(seed));
        assert!(
            methods
                .iter()
                .map(|(ours, _)| ours.id())
                .eq(Method::IDS.iter().copied())
        );
        for (ours, theirs) in methods {
            let mut bytes = Vec::new();
            ours.write(&mut bytes, sample::channel_for(&ours));
            assert_eq!(they_read(&bytes), theirs, "seed {seed}");
            assert_eq!(
                decode(&their_bytes(&theirs)),
                Ok(Payload::Method(ours)),
                "seed {seed}"
            );
            assert_eq!(bytes, their_bytes(&theirs), "seed {seed}: {}", ours.name());
        }
    }
}

#[test]
fn every_field_type() {
    let mut random = Rng::with_seed(1);
    for kind in (0..sample::VALUE_TYPES).cycle().take(1000) {
        let (ours, theirs) = sample::value(kind, &mut random);
        let mut start = connection::StartOk::default();
        start.client_properties.insert("k".into(), theirs);
        let start = AMQPClass::Connection(connection::AMQPMethod::StartOk(start));
        let bytes = their_bytes(&AMQPFrame::Method(0, start));
        let Ok(Payload::Method(Method::ConnectionStartOk {
            client_properties, ..
        })) = decode(&bytes)
        else {
            panic!("{ours:?}")
        };
        assert_eq!(client_properties.get("k"), Some(ours));
        assert_eq!(client_properties.get("other"), None);
        let mut built = TableBuf::default();
        assert_eq!(
            built.push(ShortStr::truncated("k"), ours).as_table(),
            Ok(client_properties)
        );
        if let Value::Array(array) = ours {
            let mut copy = ArrayBuf::default();
            array.iter().for_each(|item| _ = copy.push(item));
            assert_eq!(copy.as_array(), Ok(array));
        }
    }
}

#[test]
fn any_set_of_properties() {
    for seed in 0..1000 {
        let mut random = Rng::with_seed(seed);
        let body_len = random.u64(..);
        let (ours, theirs) = sample::header(&mut random, body_len);
        let (mut raw, mut written, mut again) = (Vec::new(), Vec::new(), Vec::new());
        ours.write(&mut raw);
        ContentHeader::write_stored(&mut written, 258, body_len, &raw);
        assert_eq!(they_read(&written), theirs, "seed {seed}");

        let bytes = their_bytes(&theirs);
        let Ok(Payload::Header(header)) = decode(&bytes) else {
            panic!("seed {seed}")
        };
        assert_eq!(
            (header.body_len, header.properties.values()),
            (body_len, ours)
        );
        assert_eq!(header.properties.as_bytes(), raw);
        header.write(&mut again, 258);
        assert_eq!(again, bytes);
    }
}

#[test]
fn bodies_heartbeats_and_the_protocol_header() {
    let mut bytes = Vec::new();
    write_body(&mut bytes, 258, b"body", 4096);
    assert_eq!(bytes, their_bytes(&AMQPFrame::Body(258, b"body".into())));
    assert_eq!(decode(&bytes), Ok(Payload::Body(b"body")));
    assert_eq!(their_bytes(&AMQPFrame::Heartbeat), HEARTBEAT);
    assert_eq!(decode(&HEARTBEAT), Ok(Payload::Heartbeat));
    let opening = AMQPFrame::ProtocolHeader(ProtocolVersion::amqp_0_9_1());
    assert_eq!(their_bytes(&opening), PROTOCOL_HEADER);
}
