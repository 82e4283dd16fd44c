//! What each fault closes the connection with.

use ringmq_amqp_wire::FRAME_END;

fn frame(kind: u8, channel: u8, payload: &[u8]) -> Vec<u8> {
    let head = [kind, 0, channel, 0, 0, 0, payload.len() as u8];
    [&head, payload, &[FRAME_END]].concat()
}

fn header(class: u8, weight: u8, properties: &[u8]) -> Vec<u8> {
    frame(
        2,
        1,
        &[&[0, class, 0, weight][..], &[0; 8], properties].concat(),
    )
}

fn with_headers(entries: &[u8]) -> Vec<u8> {
    header(
        60,
        0,
        &[&[0x20, 0, 0, 0, 0, entries.len() as u8], entries].concat(),
    )
}

fn check(cases: &[(Vec<u8>, Option<u16>)]) {
    for (bytes, code) in cases {
        let error = crate::decode(bytes).err();
        assert_eq!(
            error.map(|error| error.reply_code()),
            *code,
            "{bytes:?}: {error:?}"
        );
    }
}

#[test]
fn these_are_what_rabbitmq_4_2_5_answers() {
    check(&[
        (frame(9, 1, b""), Some(501)),
        (vec![8, 0, 0, 0, 0, 0, 0, 0], Some(501)),
        (frame(8, 0, b"x"), Some(501)),
        (frame(1, 1, b"\0"), Some(501)),
        (frame(1, 1, b"\0\x3c\0\x28\0\0\x05a"), Some(501)),
        (frame(1, 1, b"\0\x3c\0\x28\0\0\0\0\0\0"), Some(501)),
        (frame(2, 1, b"\0\x3c"), Some(501)),
        (frame(8, 1, b""), Some(505)),
        (frame(3, 0, b"x"), Some(505)),
        (header(50, 0, b"\0\0"), Some(505)),
        (header(60, 1, b"\0\0"), Some(505)),
        (header(60, 0, b"\0\x01"), None),
        (header(60, 0, b"\0\x02"), None),
        (with_headers(b"\x01kt\x02"), None),
        (
            with_headers(b"\x01kL\xff\xff\xff\xff\xff\xff\xff\xff"),
            None,
        ),
        (frame(1, 1, b"\0\x3c\0\x28\0\0\0\x01\xff\0"), None),
    ]);
}

#[test]
fn where_rabbitmq_fails_inside_the_code_names_the_fault() {
    check(&[
        (frame(1, 1, b"\0\x3c\0\x63"), Some(540)),
        (header(60, 0, b"\x80\0\x05a"), Some(501)),
        (header(60, 0, b"\0\0x"), Some(501)),
        (with_headers(b"\x01kZ"), Some(502)),
        (with_headers(b"\x01kU\0\0"), Some(502)),
    ]);
}
