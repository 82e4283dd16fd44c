//! A set of connections, and the requests in flight on each.

use std::collections::VecDeque;
use std::net::TcpStream;

use anyhow::{Context, Result};
use ringmq_remoting::Command;
use ringmq_remoting::client::Connection;

use super::schedule::Clock;
use crate::target::Target;

/// `T` is what the workload remembers of a request.
pub struct Lanes<T> {
    lanes: Vec<Lane<T>>,
    /// One entry for each request that a lane has room for.
    room: VecDeque<u32>,
    unflushed: Vec<usize>,
    in_flight: u64,
}

struct Lane<T> {
    connection: Connection,
    /// Opaques count up, so a request's place is its distance from `oldest_opaque`.
    requests: VecDeque<Option<T>>,
    oldest_opaque: i32,
    has_output: bool,
}

impl<T> Lanes<T> {
    pub fn connect(target: &Target, connections: u32, in_flight: u32) -> Result<Self> {
        let lane = |connection| Lane {
            connection,
            requests: VecDeque::new(),
            oldest_opaque: 0,
            has_output: false,
        };
        Ok(Self {
            lanes: (0..connections)
                .map(|_| target.connect().map(lane))
                .collect::<Result<_, _>>()?,
            room: (0..in_flight).flat_map(|_| 0..connections).collect(),
            unflushed: Vec::new(),
            in_flight: 0,
        })
    }

    pub fn len(&self) -> usize {
        self.lanes.len()
    }

    pub fn sockets(&self) -> impl Iterator<Item = &TcpStream> {
        self.lanes.iter().map(|lane| lane.connection.socket())
    }

    pub fn has_room(&self) -> bool {
        !self.room.is_empty()
    }

    pub fn in_flight(&self) -> u64 {
        self.in_flight
    }

    /// Notes a request, and gives the connection on which the caller must queue exactly that one.
    pub fn begin(&mut self, request: T) -> &mut Connection {
        let index = self
            .room
            .pop_front()
            .expect("the caller has checked for room") as usize;
        let lane = &mut self.lanes[index];
        if !std::mem::replace(&mut lane.has_output, true) {
            self.unflushed.push(index);
        }
        lane.requests.push_back(Some(request));
        self.in_flight += 1;
        &mut lane.connection
    }

    /// Writes to the lanes with new requests. One whose socket is full goes on in `receive`.
    pub fn flush(&mut self) -> Result<()> {
        for index in self.unflushed.drain(..) {
            let lane = &mut self.lanes[index];
            lane.has_output = !lane.connection.try_flush()?;
        }
        Ok(())
    }

    /// Reads once, passes on each response with its request and its time of arrival, and says
    /// whether to read again.
    pub fn receive(
        &mut self,
        index: usize,
        clock: Clock,
        mut handle: impl FnMut(T, &Command<'_>, u64) -> Result<()>,
    ) -> Result<bool> {
        let lane = &mut self.lanes[index];
        if lane.has_output {
            lane.has_output = !lane.connection.try_flush()?;
        }
        let more = lane.connection.try_receive()?;
        let now_ns = clock.now_ns();
        while let Some(command) = lane.connection.next_received()? {
            if !command.head.is_response() {
                continue;
            }
            let opaque = command.head.opaque;
            let place = opaque.wrapping_sub(lane.oldest_opaque) as u32 as usize;
            let request = lane
                .requests
                .get_mut(place)
                .and_then(Option::take)
                .with_context(|| {
                    format!("the broker answered request {opaque}, which was not in flight")
                })?;
            while lane
                .requests
                .pop_front_if(|oldest| oldest.is_none())
                .is_some()
            {
                lane.oldest_opaque = lane.oldest_opaque.wrapping_add(1);
            }
            self.room.push_back(index as u32);
            self.in_flight -= 1;
            handle(request, &command, now_ns)?;
        }
        Ok(more)
    }
}
