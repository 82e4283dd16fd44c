//! The client, against scripted servers on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use ringmq_remoting::body::{Body, BrokerData, QueueData, TopicRoute};
use ringmq_remoting::client::{ClientError, Connection, Message, Producer};
use ringmq_remoting::code::{request, response};
use ringmq_remoting::{Command, Head, MAX_FRAME_LEN, Scratch, SendHeader, frame_len};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Serves one connection, and gives the address to dial.
fn serve(mut answer: impl FnMut(&Command<'_>, &mut Vec<u8>) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let addr = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        while let Some(frame) = read_frame(&mut socket) {
            let mut out = Vec::new();
            answer(
                &Command::decode(&frame, &mut Scratch::default()).unwrap(),
                &mut out,
            );
            socket.write_all(&out).unwrap();
        }
    });
    addr
}

fn read_frame(socket: &mut TcpStream) -> Option<Vec<u8>> {
    let mut frame = vec![0; 4];
    socket.read_exact(&mut frame).ok()?;
    frame.resize(frame_len(&frame).ok()??, 0);
    socket.read_exact(&mut frame[4..]).ok()?;
    Some(frame)
}

fn connect(addr: &str) -> Connection {
    Connection::connect(addr, TIMEOUT).unwrap()
}

fn echo(request: &Command<'_>, out: &mut Vec<u8>) {
    request
        .head
        .response(0)
        .write(out)
        .finish_with_body(request.body);
}

#[test]
fn a_call_passes_over_notices_and_stale_responses() {
    let mut connection = connect(&serve(|request, out| {
        let Head {
            encoding, opaque, ..
        } = request.head;
        Head::request(encoding, request::NOTIFY_CONSUMER_IDS_CHANGED, opaque)
            .one_way()
            .write(out)
            .finish();
        Head::request(encoding, 0, opaque - 1)
            .response(0)
            .write(out)
            .field("offset", 1)
            .finish();
        request
            .head
            .response(0)
            .write(out)
            .field("offset", 42)
            .finish();
    }));
    assert_eq!(connection.max_offset("orders", 0).unwrap(), 42);
    assert_eq!(connection.skipped_requests(), 1);
}

#[test]
fn pipelined_responses_of_any_size_come_back_whole() {
    let mut connection = connect(&serve(echo));
    let bodies = [0, 1, 20_000, 7, 3_000_000].map(|len| vec![len as u8; len]);
    for body in &bodies {
        connection.queue(1).1.finish_with_body(body);
    }
    connection.flush().unwrap();
    for (opaque, body) in (0..).zip(&bodies) {
        let response = connection.read().unwrap();
        assert!(
            response.head.opaque == opaque && response.body == body,
            "response {opaque}"
        );
    }
}

#[test]
fn a_connection_outlives_a_timeout_and_an_oversized_request() {
    let mut connection = connect(&serve(echo));
    let silence = connection.read_within(Duration::from_millis(10));
    assert!(
        matches!(silence, Err(ClientError::TimedOut { .. })),
        "{silence:?}"
    );
    let oversized = connection
        .call(1, |frame| frame, &vec![0; MAX_FRAME_LEN])
        .map(drop);
    assert!(
        matches!(oversized, Err(ClientError::RequestTooLarge(_))),
        "{oversized:?}"
    );
    assert_eq!(
        connection.call(1, |frame| frame, b"ping").unwrap().body,
        b"ping"
    );
}

#[test]
fn a_server_of_another_protocol_is_named_as_such() {
    let mut connection = connect(&serve(|_, out| out.extend(b"HTTP/1.1 400 Bad Request\r\n")));
    assert!(matches!(
        connection.route("orders"),
        Err(ClientError::Frame { .. })
    ));
}

#[test]
fn a_refusal_keeps_its_code_and_loses_its_control_characters() {
    let mut connection = connect(&serve(|request, out| {
        request
            .head
            .response(16)
            .write_with_remark(out, "no\x1b[2J")
            .finish();
    }));
    let error = connection
        .send("shop", "orders", 0, &Message::new("x"))
        .unwrap_err();
    assert_eq!(error.to_string(), "the server refused with code 16: no [2J");
}

#[test]
fn a_new_topic_is_sent_to_over_four_queues_of_the_default_route() {
    let broker = serve(|request, out| {
        let header = SendHeader::decode(request).unwrap();
        assert_eq!((header.topic, header.default_topic), ("orders", "TBW102"));
        let reply = request.head.response(0).write(out);
        reply
            .field("queueId", header.queue_id)
            .field("queueOffset", 0)
            .field("msgId", "00")
            .finish();
    });
    let route = TopicRoute {
        order_topic_conf: None,
        broker_datas: vec![BrokerData {
            broker_addrs: [(0, broker)].into(),
            ..Default::default()
        }],
        queue_datas: vec![QueueData {
            perm: 7,
            write_queue_nums: 8,
            ..Default::default()
        }],
    };
    let name_server = serve(move |request, out| match request.fields.required("topic") {
        Ok("TBW102") => request
            .head
            .response(0)
            .write(out)
            .finish_with_body(&route.encode()),
        _ => request
            .head
            .response(response::TOPIC_NOT_EXIST)
            .write(out)
            .finish(),
    });
    let mut producer = Producer::new(connect(&name_server), "shop");
    let queue_ids = [(); 5].map(|()| {
        producer
            .send("orders", &Message::new("x"))
            .unwrap()
            .1
            .queue_id
    });
    assert_eq!(queue_ids, [0, 1, 2, 3, 0]);
}
