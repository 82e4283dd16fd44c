//! Sizes, depths and allocations.

use ringmq_amqp_wire::*;

#[test]
fn a_frame_past_frame_max_is_refused_from_its_head() {
    let split = |len| {
        let mut head = Vec::new();
        write_body_head(&mut head, 1, len);
        split_frame(&head, 8192).map(|split| assert_eq!(split, Split::Wants(len + 8)))
    };
    assert_eq!(split(8192), Ok(()));
    for len in [8193, u32::MAX] {
        assert_eq!(
            split(len as usize),
            Err(WireError::FrameTooLarge {
                len,
                frame_max: 8192
            })
        );
    }
}

#[test]
fn a_body_is_cut_to_fit_and_heads_alone_give_the_same_bytes() {
    for (len, frames) in [(0, 0), (1, 1), (4088, 1), (4089, 2), (3 * 4088, 3)] {
        let body: Vec<u8> = (0..len).map(|at| at as u8).collect();
        let (mut whole, mut pieced, mut rest) = (Vec::new(), Vec::new(), &body[..]);
        write_body(&mut whole, 1, &body, 4096);
        for len in body_frame_lens(len, 4096) {
            write_body_head(&mut pieced, 1, len);
            pieced.extend(rest.split_off(..len).unwrap());
            pieced.push(FRAME_END);
        }
        assert_eq!(whole, pieced);
        assert_eq!(whole.len(), len + frames * FRAME_OVERHEAD);
    }
    assert!(body_frame_lens(1 << 30, 0).eq([1 << 30]));
    assert!(body_frame_lens(2, 1).eq([1, 1]));
}

#[test]
fn nesting_stops_at_the_stated_depth() {
    for opening in [&b"A"[..], b"\0F"] {
        let nested = |depth: usize| {
            let mut bytes = if opening == b"A" { vec![0] } else { Vec::new() };
            for inside in (0..depth - 1).rev() {
                bytes.extend(opening);
                bytes.extend(((inside * (opening.len() + 4)) as u32).to_be_bytes());
            }
            bytes
        };
        let deepest = nested(MAX_DEPTH);
        let deepest = Value::Table(Table::decode(&deepest).unwrap());
        let mut outer = TableBuf::default();
        assert_eq!(
            outer.push(ShortStr::EMPTY, deepest).as_table(),
            Err(WireError::TooDeep)
        );
        for depth in [MAX_DEPTH + 1, 200_000] {
            assert_eq!(Table::decode(&nested(depth)), Err(WireError::TooDeep));
        }
    }
}

#[test]
fn a_short_string_cannot_be_too_long() {
    assert!(ShortStr::new(&[0xff; 255]).is_ok());
    assert_eq!(ShortStr::new(&[0; 256]), Err(TooLong(256)));
    let text = "é".repeat(200);
    assert_eq!(ShortStr::truncated(&text).to_str(), Some(&text[..254]));
}

#[test]
fn only_the_right_protocol_header_opens_a_connection() {
    assert_eq!(split_protocol_header(b"AMQP"), Ok(Split::Wants(8)));
    assert_eq!(
        split_protocol_header(b"AMQP\0\0\x09\x01x"),
        Ok(Split::Whole((), b"x"))
    );
    for other in [b"AMQP\0\x01\0\0", b"GET / HT"] {
        assert_eq!(split_protocol_header(other), Err(WireError::ProtocolHeader));
    }
}

#[test]
fn a_publish_is_decoded_without_allocating() {
    let (name, mut table) = (ShortStr::truncated("orders"), TableBuf::default());
    let headers = Some(table.push(name, Value::I32(7)).as_table().unwrap());
    let (mut raw, mut bytes) = (Vec::new(), Vec::new());
    PropertyValues {
        headers,
        ..Default::default()
    }
    .write(&mut raw);
    let publish = Method::BasicPublish {
        exchange: name,
        routing_key: name,
        mandatory: true,
        immediate: false,
    };
    publish.write(&mut bytes, 1);
    ContentHeader::write_stored(&mut bytes, 1, 1024, &raw);
    write_body(&mut bytes, 1, &[0; 1024], 4096);

    let (mut rest, mut seen) = (&bytes[..], 0);
    let allocations = allocation_counter::measure(|| {
        while let Split::Whole(frame, after) = split_frame(rest, 4096).unwrap() {
            if let Payload::Header(header) = frame.decode().unwrap() {
                let value = header.properties.headers().unwrap().get("orders");
                assert_eq!(value.and_then(Value::as_integer), Some(7));
            }
            (rest, seen) = (after, seen + 1);
        }
    });
    assert_eq!((seen, allocations.count_total), (3, 0));
}
