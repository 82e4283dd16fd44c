//! A name server and broker in one, held in memory, that can mistreat one message on purpose.

use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use ringmq_remoting::body::{Body, BrokerData, ClusterInfo, QueueData, TopicRoute};
use ringmq_remoting::code::{request, response};
use ringmq_remoting::message::{Batch, BatchEntry, NewRecord, stamp};
use ringmq_remoting::{Command, PullHeader, Scratch, SendHeader, frame_len};

const QUEUES: u32 = 8;
/// The number of the send request that a fault strikes.
const VICTIM: usize = 20;
/// Fewer than a pull asks for, as RocketMQ gives for large or cold messages.
const MOST_PER_PULL: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    Refuse,
    Ignore,
    Lose,
    Duplicate,
    /// Changes the body before its checksum is taken.
    Garble,
    /// Changes the body afterwards.
    Rot,
    Misnumber,
}

struct Store {
    addr: SocketAddr,
    fault: Fault,
    sends: usize,
    queues: Vec<Vec<Vec<u8>>>,
}

/// Serves until the test process ends, and gives the address.
pub fn start(fault: Fault) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let addr = listener.local_addr().unwrap();
    let store = Arc::new(Mutex::new(Store {
        addr,
        fault,
        sends: 0,
        queues: vec![Vec::new(); QUEUES as usize],
    }));
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let store = Arc::clone(&store);
            thread::spawn(move || serve(&socket, &store));
        }
    });
    addr.to_string()
}

fn serve(mut socket: &TcpStream, store: &Mutex<Store>) -> Option<()> {
    socket.set_nodelay(true).ok()?;
    let mut input = BufReader::new(socket);
    loop {
        let (mut frame, mut out, mut scratch) = (vec![0; 4], Vec::new(), Scratch::default());
        input.read_exact(&mut frame).ok()?;
        frame.resize(frame_len(&frame).ok()??, 0);
        input.read_exact(&mut frame[4..]).ok()?;
        store
            .lock()
            .unwrap()
            .answer(&Command::decode(&frame, &mut scratch).unwrap(), &mut out);
        socket.write_all(&out).ok()?;
    }
}

impl Store {
    fn answer(&mut self, request: &Command<'_>, out: &mut Vec<u8>) {
        let success = request.head.response(response::SUCCESS);
        let broker = BrokerData {
            broker_addrs: [(0, self.addr.to_string())].into(),
            ..Default::default()
        };
        match request.head.code {
            request::GET_BROKER_CLUSTER_INFO => {
                let info = ClusterInfo {
                    broker_addr_table: [(String::new(), broker)].into(),
                    ..Default::default()
                };
                success.write(out).finish_with_body(&info.encode());
            }
            request::GET_ROUTEINFO_BY_TOPIC => {
                let queues = QueueData {
                    perm: 6,
                    read_queue_nums: QUEUES,
                    write_queue_nums: QUEUES,
                    ..Default::default()
                };
                let route = TopicRoute {
                    order_topic_conf: None,
                    broker_datas: vec![broker],
                    queue_datas: vec![queues],
                };
                success.write(out).finish_with_body(&route.encode());
            }
            request::GET_MIN_OFFSET => success.write(out).field("offset", 0).finish(),
            request::GET_MAX_OFFSET => {
                let queue_id: u32 = request.fields.required("queueId").unwrap();
                success
                    .write(out)
                    .field("offset", self.queues[queue_id as usize].len())
                    .finish();
            }
            request::PULL_MESSAGE => self.pull(request, out),
            _ => self.send(request, out),
        }
    }

    fn send(&mut self, request: &Command<'_>, out: &mut Vec<u8>) {
        let header = SendHeader::decode(request).unwrap();
        self.sends += 1;
        let fault = if self.sends == VICTIM {
            self.fault
        } else {
            Fault::None
        };
        let copies = match fault {
            Fault::Refuse => {
                return request
                    .head
                    .response(response::SYSTEM_BUSY)
                    .write_with_remark(out, "busy")
                    .finish();
            }
            Fault::Ignore => return,
            Fault::Lose => 0,
            Fault::Duplicate => 2,
            _ => 1,
        };
        let single = BatchEntry {
            flag: 0,
            body: request.body,
            properties: header.properties,
        };
        let entries = if header.batch {
            Batch::new(request.body).flatten().collect()
        } else {
            vec![single]
        };
        for entry in entries.repeat(copies) {
            self.store(&header, entry, fault);
        }
        request
            .head
            .response(response::SUCCESS)
            .write(out)
            .field("queueId", header.queue_id)
            .finish();
    }

    fn store(&mut self, header: &SendHeader<'_>, entry: BatchEntry<'_>, fault: Fault) {
        let (mut body, mut record) = (entry.body.to_vec(), Vec::new());
        body[100] ^= u8::from(fault == Fault::Garble);
        let new = NewRecord {
            queue_id: header.queue_id as u32,
            flag: 0,
            sys_flag: 0,
            born_time_ms: header.born_time_ms,
            born_host: self.addr,
            store_host: self.addr,
            reconsume_times: 0,
            prepared_offset: 0,
            body: &body,
            topic: header.topic,
            properties: &[entry.properties],
        };
        new.encode(&mut record).unwrap();
        record[200] ^= u8::from(fault == Fault::Rot);
        let queue = &mut self.queues[header.queue_id as usize];
        stamp(
            &mut record,
            queue.len() as u64 + u64::from(fault == Fault::Misnumber),
            0,
            0,
        );
        queue.push(record);
    }

    fn pull(&self, request: &Command<'_>, out: &mut Vec<u8>) {
        let header = PullHeader::decode(request).unwrap();
        let (queue, start) = (
            &self.queues[header.queue_id as usize],
            header.queue_offset as usize,
        );
        let end = queue
            .len()
            .min(start + MOST_PER_PULL.min(header.max_messages as usize));
        let code = if end > start {
            response::SUCCESS
        } else {
            response::PULL_NOT_FOUND
        };
        request
            .head
            .response(code)
            .write(out)
            .field("nextBeginOffset", end)
            .field("minOffset", 0)
            .field("maxOffset", queue.len())
            .finish_with_body(&queue[start..end].concat());
    }
}
