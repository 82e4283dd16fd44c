//! Send and pull headers, as each client writes them.

use ringmq_remoting::client::Pull;
use ringmq_remoting::code::request;
use ringmq_remoting::message::OffsetId;
use ringmq_remoting::{Command, Encoding, Head, PullHeader, Scratch, SendHeader};

use crate::support::{JAVA_SEND, frame};

const SEND: SendHeader<'_> = SendHeader {
    producer_group: "shop",
    topic: "orders",
    default_topic: "TBW102",
    default_topic_queue_nums: 4,
    queue_id: 3,
    sys_flag: 0,
    born_time_ms: 1_798_900_000_000,
    flag: 0,
    properties: b"UNIQ_KEY\x017F0000013EE618B4AAC208A1B2C30001\x02WAIT\x01true\x02TAGS\x01TagA\x02",
    reconsume_times: 0,
    max_reconsume_times: None,
    batch: false,
    broker_name: Some(b"broker-a"),
};

fn assert_reads_as(header: &str, expected: Result<SendHeader<'_>, &str>) {
    let (bytes, mut scratch) = (frame(0, header, b""), Scratch::default());
    let found = SendHeader::decode(&Command::decode(&bytes, &mut scratch).unwrap());
    assert_eq!(
        found.map_err(|error| error.to_string()),
        expected.map_err(str::to_owned)
    );
}

#[test]
fn our_send_is_byte_for_byte_what_java_writes() {
    let mut out = Vec::new();
    SEND.write(Head::request(Encoding::Json, SEND.code(), 12345).write(&mut out))
        .finish();
    assert_eq!(out, frame(0, JAVA_SEND, b""));
    assert_reads_as(JAVA_SEND, Ok(SEND));
}

#[test]
fn a_cpp_batch_with_bare_numbers_is_read() {
    let header = r#"{"code":310,"extFields":{"AccessKey":"","a":"shop","b":"orders","c":"TBW102","d":4,"e":3,"f":0,"g":"1798900000000","h":0,"i":null,"j":"0","k":"0","l":16,"m":"1"},"language":"CPP","remark":""}"#;
    let expected = SendHeader {
        properties: b"",
        max_reconsume_times: Some(16),
        batch: true,
        broker_name: None,
        ..SEND
    };
    assert_reads_as(&format!("{header}\n"), Ok(expected));
}

#[test]
fn a_go_send_with_long_names_is_read() {
    let header = r#"{"code":10,"language":"GO","version":317,"extFields":{"batch":"false","bornTimestamp":"1798900000000","defaultTopic":"TBW102","defaultTopicQueueNums":"4","flag":"0","maxReconsumeTimes":"","producerGroup":"shop","properties":"a\u0001b","queueId":"-1","sysFlag":"0","topic":"orders","unitMode":"false"}}"#;
    assert_reads_as(
        header,
        Ok(SendHeader {
            queue_id: -1,
            properties: b"a\x01b",
            broker_name: None,
            ..SEND
        }),
    );
}

#[test]
fn errors_give_the_long_name_and_a_safe_excerpt() {
    assert_reads_as(
        &JAVA_SEND.replace(r#""b":"orders","#, ""),
        Err("the header field topic is missing"),
    );
    let queue_id = |text: &str| JAVA_SEND.replace(r#""e":"3""#, &format!(r#""e":"{text}""#));
    let complaint = "the header field queueId must be a 32-bit integer, but is";
    assert_reads_as(
        &queue_id("2147483648"),
        Err(&format!(r#"{complaint} "2147483648""#)),
    );
    let shown = format!(r#"{complaint} "\n{}"..."#, "x".repeat(63));
    assert_reads_as(&queue_id(&format!("\\n{}", "x".repeat(9000))), Err(&shown));
}

#[test]
fn a_pull_header_reads_back_in_both_encodings() {
    let header = Pull {
        tags: "a || \"b\"",
        ..Pull::new("billing", "orders", 2, 1 << 40)
    }
    .header();
    for encoding in [Encoding::Json, Encoding::Binary] {
        let (mut out, mut scratch) = (Vec::new(), Scratch::default());
        header
            .write(Head::request(encoding, request::PULL_MESSAGE, 1).write(&mut out))
            .finish();
        assert_eq!(
            PullHeader::decode(&Command::decode(&out, &mut scratch).unwrap()),
            Ok(header)
        );
    }
    assert!(header.carries_subscription() && !header.may_suspend() && !header.commits_offset());
}

#[test]
fn reading_and_answering_a_send_allocates_nothing_once_warm() {
    let (input, mut output, mut scratch) =
        (frame(0, JAVA_SEND, b"body"), Vec::new(), Scratch::default());
    let id = OffsetId {
        store_host: ([127, 0, 0, 1], 10911).into(),
        physical_offset: 1 << 50,
    };
    let mut serve = || {
        let command = Command::decode(&input, &mut scratch).unwrap();
        let header = SendHeader::decode(&command).unwrap();
        output.clear();
        command
            .head
            .response(0)
            .write(&mut output)
            .field("msgId", id)
            .field("queueId", header.queue_id)
            .finish();
    };
    serve();
    assert_eq!(allocation_counter::measure(serve).count_total, 0);
}
