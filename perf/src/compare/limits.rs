//! What the disk and loopback can do with no broker in the way.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::rig::{Aim, Rig, pin_thread};
use crate::report::MIB;

const CHUNK: usize = 1 << 20;
const MOST_CHUNKS_ON_DISK: u64 = 2048;
const PAGE: usize = 4096;
const SYNCED_PAGES: u64 = 2048;
const PING: usize = 1024;
/// The time between two requests at 10,000 a second.
const PING_MICROS: u64 = 100;

#[derive(Serialize, Deserialize)]
pub struct Limits {
    pub invocation: usize,
    pub figures: Vec<Limit>,
}

#[derive(Serialize, Deserialize)]
pub struct Limit {
    pub title: String,
    pub runs: Vec<f64>,
}

type Probe = fn(&Rig, Duration) -> Result<f64>;

pub fn measure(rig: &Rig, invocation: usize) -> Result<Limits> {
    let probes: [(&str, Aim, Probe); 5] = [
        (
            "Loopback: p99.9 round trip of 1 KiB, µs",
            Aim::Tail,
            round_trip_tail,
        ),
        (
            "Loopback: mean round trip of 1 KiB, µs",
            Aim::Rate,
            round_trip,
        ),
        ("Loopback: one stream, MiB/s", Aim::Rate, bulk_transfer),
        (
            "Disk: sequential write through the page cache, then a sync, MiB/s",
            Aim::Rate,
            sequential_write,
        ),
        (
            "Disk: overwrite of 4 KiB and `fdatasync`, a second",
            Aim::Rate,
            synced_writes,
        ),
    ];
    let measure_one = |(title, aim, probe): (&str, Aim, Probe)| {
        let run = |_| {
            rig.prepare_for_measured_run(aim)?;
            probe(rig, rig.options.duration / 2)
        };
        let runs = (0..rig.options.runs()).map(run).collect::<Result<_>>()?;
        Ok(Limit {
            title: title.to_owned(),
            runs,
        })
    };
    let figures = probes.into_iter().map(measure_one).collect::<Result<_>>()?;
    Ok(Limits {
        invocation,
        figures,
    })
}

/// Repeats `step` until the time is up or it has been done `most` times, and says how many.
fn repeat(
    duration: Duration,
    most: u64,
    mut step: impl FnMut(u64) -> io::Result<()>,
) -> Result<f64> {
    let (start, mut count) = (Instant::now(), 0);
    while count == 0 || (count < most && start.elapsed() < duration) {
        step(count)?;
        count += 1;
    }
    Ok(count as f64)
}

fn steps_per_second(duration: Duration, step: impl FnMut(u64) -> io::Result<()>) -> Result<f64> {
    let start = Instant::now();
    Ok(repeat(duration, u64::MAX, step)? / start.elapsed().as_secs_f64())
}

/// A virtual disk may treat zeros specially.
fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::fill(&mut bytes);
    bytes
}

fn scratch_file(rig: &Rig) -> io::Result<File> {
    tempfile::tempfile_in(rig.scratch())
}

fn sequential_write(rig: &Rig, duration: Duration) -> Result<f64> {
    let (mut file, chunk) = (scratch_file(rig)?, noise(CHUNK));
    let start = Instant::now();
    let chunks = repeat(duration, MOST_CHUNKS_ON_DISK, |_| file.write_all(&chunk))?;
    file.sync_data()?;
    Ok(chunks * CHUNK as f64 / MIB / start.elapsed().as_secs_f64())
}

/// Over blocks that are already written, so that no sync waits for the file system's journal.
fn synced_writes(rig: &Rig, duration: Duration) -> Result<f64> {
    let (mut file, page) = (scratch_file(rig)?, noise(PAGE));
    // Page by page: one large write would be cached in large folios, each written back whole.
    (0..SYNCED_PAGES).try_for_each(|_| file.write_all(&page))?;
    file.sync_all()?;
    steps_per_second(duration, |count| {
        file.write_all_at(&page, count % SYNCED_PAGES * PAGE as u64)?;
        file.sync_data()
    })
}

fn bulk_transfer(rig: &Rig, duration: Duration) -> Result<f64> {
    let chunk = noise(CHUNK);
    let chunks_per_second = over_loopback(
        rig,
        duration,
        |_, _| Ok(()),
        |socket| socket.write_all(&chunk),
    )?;
    Ok(chunks_per_second * CHUNK as f64 / MIB)
}

fn round_trip(rig: &Rig, duration: Duration) -> Result<f64> {
    let mut ping = noise(PING);
    let trips_per_second = over_loopback(rig, duration, TcpStream::write_all, |socket| {
        socket.write_all(&ping)?;
        socket.read_exact(&mut ping)
    })?;
    Ok(1e6 / trips_per_second)
}

/// As a paced load would see it: a stall also delays the requests that were due during it.
fn round_trip_tail(rig: &Rig, duration: Duration) -> Result<f64> {
    let (mut ping, mut micros) = (noise(PING), Histogram::<u64>::new(3)?);
    over_loopback(rig, 2 * duration, TcpStream::write_all, |socket| {
        let start = Instant::now();
        socket.write_all(&ping)?;
        socket.read_exact(&mut ping)?;
        (micros.record_correct(start.elapsed().as_micros() as u64, PING_MICROS))
            .map_err(io::Error::other)
    })?;
    Ok(micros.value_at_quantile(0.999) as f64)
}

/// The rate of `step` on the load's core, while `answer` gets all that arrives at the broker's.
fn over_loopback(
    rig: &Rig,
    duration: Duration,
    answer: fn(&mut TcpStream, &[u8]) -> io::Result<()>,
    mut step: impl FnMut(&mut TcpStream) -> io::Result<()>,
) -> Result<f64> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, rig.options.broker_port))?;
    let mut client = TcpStream::connect(listener.local_addr()?)?;
    let (mut server, _) = listener.accept()?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;

    let core = rig.options.broker_cpu;
    let serving = thread::spawn(move || -> Result<()> {
        pin_thread(core)?;
        let mut buffer = vec![0; CHUNK];
        while let len @ 1.. = server.read(&mut buffer)? {
            answer(&mut server, &buffer[..len])?;
        }
        Ok(())
    });
    let rate = steps_per_second(duration, |_| step(&mut client));
    drop(client);
    serving.join().expect("the serving thread does not panic")?;
    rate
}
