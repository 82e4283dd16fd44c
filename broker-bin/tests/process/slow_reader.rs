//! A client that asks and never reads is paused: not buffered for, and not dropped.

use std::collections::HashSet;
use std::io::{BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use ringmq_remoting::client::Pull;
use ringmq_remoting::code::{request, response};
use ringmq_remoting::{Command, Encoding, Head, Scratch, frame_len};

use crate::support::{Broker, raw_connection};

const PULLS: i32 = 16_000;
/// Queue 0's answer is short enough to be copied, and queue 1's long enough for sendfile.
const BODY_LENS: [usize; 2] = [20 * 1024, 64 * 1024];
/// The answers add up to about 350 MiB.
const ALLOWED_GROWTH_BYTES: u64 = 64 << 20;
/// Being paused is the absence of progress, so it can only be seen as a write that times out.
const STALL: Duration = Duration::from_secs(1);

fn queue_of(opaque: i32) -> u32 {
    u32::from(opaque % 16 == 0)
}

fn pulls() -> Vec<u8> {
    let padding = "x".repeat(8 * 1024);
    let mut pulls = Vec::new();
    for opaque in 0..PULLS {
        // The first half asks for the most per byte. The second outgrows any socket buffer.
        let remark = if opaque < PULLS / 2 { "" } else { &padding };
        let head = Head::request(Encoding::Json, request::PULL_MESSAGE, opaque);
        let header = Pull::new("slow", "orders", queue_of(opaque), 0).header();
        header
            .write(head.write_with_remark(&mut pulls, remark))
            .finish();
    }
    pulls
}

/// Writes until the peer stops reading, and returns what is left.
fn write_until_stalled<'a>(mut stream: &TcpStream, mut bytes: &'a [u8]) -> &'a [u8] {
    let usual_timeout = stream.write_timeout().unwrap();
    stream.set_write_timeout(Some(STALL)).unwrap();
    while !bytes.is_empty() {
        match stream.write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) => panic!("the slow reader was dropped: {error}"),
        }
    }
    stream.set_write_timeout(usual_timeout).unwrap();
    bytes
}

fn read_frame(stream: &mut impl Read, frame: &mut Vec<u8>) {
    frame.resize(4, 0);
    stream.read_exact(frame).unwrap();
    let len = frame_len(frame).unwrap().unwrap();
    frame.extend_from_slice(&vec![0; len - 4]);
    stream.read_exact(&mut frame[4..]).unwrap();
}

#[test]
fn a_client_that_stops_reading_is_paused_and_later_gets_every_answer() {
    let broker = Broker::fresh(&[]);
    let mut other = broker.connect();
    other.create_topic("orders", 2);
    let answers = [0, 1].map(|queue| {
        other.send("orders", queue, &vec![b'x'; BODY_LENS[queue as usize]]);
        other.pull("slow", "orders", queue, 0)
    });
    let memory_before = broker.process.anonymous_memory_bytes();

    let stream = raw_connection(broker.address);
    let pulls = pulls();
    let unsent = write_until_stalled(&stream, &pulls);
    assert!(
        !unsent.is_empty(),
        "the broker took every pull without being read from"
    );
    // Several, so that one shares a core with the paused connection.
    for _ in 0..8 {
        broker.connect().assert_serves();
    }
    let growth = broker
        .process
        .anonymous_memory_bytes()
        .saturating_sub(memory_before);
    assert!(
        growth < ALLOWED_GROWTH_BYTES,
        "the broker grew by {growth} bytes"
    );

    thread::scope(|scope| {
        scope.spawn(|| (&stream).write_all(unsent).unwrap());
        let mut reader = BufReader::new(&stream);
        let (mut frame, mut scratch) = (Vec::new(), Scratch::default());
        let mut unanswered: HashSet<i32> = (0..PULLS).collect();
        while !unanswered.is_empty() {
            read_frame(&mut reader, &mut frame);
            let Command {
                head, body, remark, ..
            } = Command::decode(&frame, &mut scratch).unwrap();
            assert_eq!(head.code, response::SUCCESS, "{remark:?}");
            assert!(
                unanswered.remove(&head.opaque),
                "pull {} is answered twice",
                head.opaque
            );
            assert!(
                body == answers[queue_of(head.opaque) as usize],
                "pull {}",
                head.opaque
            );
        }
    });
}
