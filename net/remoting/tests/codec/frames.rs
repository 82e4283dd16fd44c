//! Splitting, decoding and writing frames.

use fastrand::Rng;
use ringmq_remoting::code::request;
use ringmq_remoting::{
    Command, Encoding, FrameError, Head, Language, MAX_FRAME_LEN, Scratch, split_frame,
};

use crate::support::{JAVA_SEND, damage, frame, text};

fn decode_head(frame: &[u8]) -> Result<Head, FrameError> {
    Command::decode(frame, &mut Scratch::default()).map(|command| command.head)
}

#[test]
fn a_frame_is_split_off_only_once_it_is_whole() {
    let whole = frame(0, JAVA_SEND, b"body");
    for len in 0..whole.len() {
        assert_eq!(split_frame(&whole[..len]), Ok(None));
    }
    let input = [&whole[..], b"next"].concat();
    assert_eq!(split_frame(&input), Ok(Some((&whole[..], &b"next"[..]))));
}

#[test]
fn a_bad_length_is_refused_from_the_prefix_alone() {
    let most = MAX_FRAME_LEN as i32 - 4;
    for len in [i32::MIN, -1, 0, 3] {
        assert_eq!(
            split_frame(&len.to_be_bytes()),
            Err(FrameError::TooSmall(len))
        );
    }
    for len in [most + 1, i32::MAX] {
        assert_eq!(
            split_frame(&len.to_be_bytes()),
            Err(FrameError::TooLarge(len))
        );
    }
    assert_eq!(split_frame(&most.to_be_bytes()), Ok(None));
}

#[test]
fn each_malformed_header_gets_its_own_error() {
    assert_eq!(
        decode_head(&frame(2, "{}", b"")),
        Err(FrameError::UnknownEncoding(2))
    );
    assert_eq!(
        decode_head(&frame(0, "{}", b"")),
        Err(FrameError::MissingCode)
    );
    assert_eq!(
        decode_head(&frame(0, "{}", b"")[..9]),
        Err(FrameError::HeaderPastFrame)
    );
    assert_eq!(
        decode_head(&frame(1, [0; 20], b"")),
        Err(FrameError::MalformedBinary)
    );
    for header in [
        "",
        "[]",
        r#"{"code":1"#,
        r#"{"code":1}x"#,
        r#"{"code":2147483648}"#,
        r#"{"code":1,"extFields":[]}"#,
        r#"{"code":1,"remark":"\q"}"#,
    ] {
        let result = decode_head(&frame(0, header, b""));
        assert!(
            matches!(result, Err(FrameError::MalformedJson { .. })),
            "{header}: {result:?}"
        );
    }
    let crowded = format!(
        r#"{{"code":1,"extFields":{{{}"a":0}}}}"#,
        r#""a":0,"#.repeat(2000)
    );
    assert_eq!(
        decode_head(&frame(0, crowded, b"")),
        Err(FrameError::TooManyFields)
    );
}

#[test]
fn deep_nesting_does_not_exhaust_the_stack() {
    let (open, close) = ("[".repeat(2_000_000), "]".repeat(2_000_000));
    let balanced = frame(0, format!(r#"{{"x":{open}{close},"code":7}}"#), b"");
    assert_eq!(decode_head(&balanced).unwrap().code, 7);
    assert!(decode_head(&frame(0, format!(r#"{{"x":{open}"#), b"")).is_err());
}

#[test]
fn a_lone_surrogate_reads_as_java_stores_it() {
    let bytes = frame(
        0,
        r#"{"code":1,"remark":"\ud83d\u0041\ude80\ud83d\ude80\ud83d"}"#,
        b"",
    );
    assert_eq!(
        Command::decode(&bytes, &mut Scratch::default())
            .unwrap()
            .remark,
        Some("?A?🚀?")
    );
}

#[test]
fn languages_are_read_by_name_and_unknown_ones_are_other() {
    let language = |name| {
        decode_head(&frame(
            0,
            format!(r#"{{"code":1,"language":"{name}"}}"#),
            b"",
        ))
        .unwrap()
        .language
    };
    assert_eq!(
        ["CPP", "GO", "COBOL"].map(language),
        [Language::CPP, Language::GO, Language::OTHER]
    );
}

#[test]
fn a_binary_header_has_rocketmqs_layout() {
    let mut out = Vec::new();
    let head = Head::request(Encoding::Binary, 310, 258).one_way();
    head.write_with_remark(&mut out, "hi")
        .field("b", "t")
        .finish_with_body(b"body");
    let header =
        b"\x01\x36\0\x01\xdf\0\0\x01\x02\0\0\0\x02\0\0\0\x02hi\0\0\0\x08\0\x01b\0\0\0\x01t";
    assert_eq!(out, frame(1, header, b"body"));
}

#[test]
fn what_is_written_reads_back_in_both_encodings() {
    let mut scratch = Scratch::default();
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let encoding = if rng.bool() {
            Encoding::Json
        } else {
            Encoding::Binary
        };
        let head = Head::request(encoding, rng.i32(0..400), rng.i32(..));
        let (remark, value, body, number) = (text(rng), text(rng), text(rng), rng.i64(..));

        let mut out = b"earlier".to_vec();
        let writer = head.write_with_remark(&mut out, &remark);
        writer
            .field("text", &value)
            .field("number", number)
            .field("yes", true)
            .finish_before_body(body.len());
        out.extend(body.as_bytes());

        let (frame, rest) = split_frame(&out[7..]).unwrap().unwrap();
        let command = Command::decode(frame, &mut scratch).unwrap();
        assert_eq!(
            (command.head, command.body, rest.len()),
            (head, body.as_bytes(), 0),
            "seed {seed}"
        );
        assert_eq!(command.remark.unwrap_or(""), remark, "seed {seed}");
        assert_eq!(command.fields.required("text"), Ok(&*value), "seed {seed}");
        assert_eq!(command.fields.required("number"), Ok(number), "seed {seed}");
        assert_eq!(command.fields.required("yes"), Ok(true));
    }
}

#[test]
fn a_code_too_wide_for_a_binary_header_goes_as_json() {
    let mut out = Vec::new();
    Head::request(Encoding::Binary, request::POP_MESSAGE, 1)
        .write(&mut out)
        .finish();
    assert_eq!(
        decode_head(&out),
        Ok(Head::request(Encoding::Json, request::POP_MESSAGE, 1))
    );
}

#[test]
fn a_damaged_binary_frame_never_yields_bytes_from_outside_it() {
    let mut intact = Vec::new();
    let writer = Head::request(Encoding::Binary, 11, 1).write_with_remark(&mut intact, "remark");
    writer
        .field("topic", "orders")
        .field("queueId", 3)
        .finish_with_body(b"body");
    let (mut scratch, mut accepted) = (Scratch::default(), 0);
    for seed in 0..20_000 {
        let bytes = damage(&mut Rng::with_seed(seed), &intact);
        if let Ok(command) = Command::decode(&bytes, &mut scratch) {
            let len: usize = command
                .fields
                .iter()
                .map(|(key, value)| key.len() + value.len())
                .sum();
            assert!(len + command.body.len() < bytes.len(), "seed {seed}");
            accepted += 1;
        }
    }
    assert!((1000..19_000).contains(&accepted), "{accepted} accepted");
}
