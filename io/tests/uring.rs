//! What the broker assumes of the kernel, checked on real files and sockets.

use std::cell::Cell;
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::FileExt;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use ringmq_io::{Chores, Completion, Io, Op, Output, Socket, Token, Uring, allowed_cpus, block_on};
use rustix::fs::{Advice, fadvise};

fn ring() -> Uring {
    Uring::new(&allowed_cpus().unwrap()).unwrap()
}

fn connect(listener: &TcpListener) -> (TcpStream, Socket) {
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (client, listener.accept().unwrap().0.try_into().unwrap())
}

fn next_completions(io: &mut Uring) -> Vec<Completion> {
    let mut completions = Vec::new();
    while completions.is_empty() {
        io.wait(None, &mut completions).unwrap();
    }
    completions
}

#[test]
fn a_write_may_have_more_pieces_than_the_kernel_takes_at_once() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let pieces = Vec::from_iter((0..3000).map(|number| Bytes::from(format!("{number},"))));
    let written = block_on(&mut ring(), async |disk| {
        let file = disk.open(file.path()).await?;
        disk.write_pieces(&file, 0, pieces.clone(), false).await
    });
    written.unwrap();
    assert_eq!(std::fs::read(&file).unwrap(), pieces.concat());
}

#[test]
fn the_kernel_takes_a_request_to_start_writeback() {
    let (mut io, temporary) = (ring(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&temporary, [1; 8192]).unwrap();
    let file = block_on(&mut io, async |disk| disk.open(temporary.path()).await).unwrap();
    let (at, len) = (4096, 4096);
    io.submit(
        Token { owner: 0, index: 0 },
        Op::StartWriteback { file, at, len },
    );
    assert!(matches!(
        next_completions(&mut io)[0].result,
        Ok(Output::Done)
    ));
}

#[test]
fn written_bytes_come_back_by_read_map_and_sendfile() {
    let folder = tempfile::tempdir().unwrap();
    let mut io = ring();
    let range = block_on(&mut io, async |disk| {
        let nested = folder.path().join("a/b");
        disk.make_folder(&nested).await?;
        let file = disk.create(&nested.join("new")).await?;
        disk.allocate(&file, 1 << 20).await?;
        let pieces = ["he", "", "llo"].map(Bytes::from).into();
        disk.write_pieces(&file, 4094, pieces, true).await?;
        (disk.rename(&nested.join("new"), &nested.join("kept"))).await?;
        let entries = disk.list(&nested).await?;
        assert_eq!(
            (entries[0].name.as_str(), entries[0].size),
            ("kept", 1 << 20)
        );
        assert!(disk.data_end(&file).await? >= 4099);
        assert_eq!(disk.read(&file, 4093, 7).await?, b"\0hello\0");
        assert_eq!(disk.read(&file, (1 << 20) - 2, 7).await?, [0, 0]);
        let mapping = disk.map(&file, 1 << 20).await?;
        assert!(mapping.range((1 << 20) - 2, 3).is_none());
        let range = mapping.range(4094, 5).unwrap();
        disk.warm(range.clone()).await?;
        std::io::Result::Ok(range)
    })
    .unwrap();
    assert!(range.is_resident());
    assert_eq!(range.read(<[u8]>::to_vec), b"hello");

    let (mut client, socket) = connect(&TcpListener::bind("127.0.0.1:0").unwrap());
    assert_eq!(io.send(&socket, b"> ", true).unwrap(), 2);
    assert_eq!(io.send_file(&socket, &range).unwrap(), 5);
    io.shut_down(&socket);
    let mut text = String::new();
    client.read_to_string(&mut text).unwrap();
    assert_eq!(text, "> hello");
}

#[test]
fn pages_that_nobody_touched_are_not_resident() {
    let folder = tempfile::tempdir().unwrap();
    block_on(&mut ring(), async |disk| {
        let file = disk.create(&folder.path().join("cold")).await.unwrap();
        disk.allocate(&file, 8 << 20).await.unwrap();
        let mapping = disk.map(&file, 8 << 20).await.unwrap();
        let range = mapping.range(100, 3 << 20).unwrap();
        assert!(!range.is_resident());
        disk.warm(range.clone()).await.unwrap();
        assert!(range.is_resident());
    });
}

#[test]
fn a_cold_page_is_told_from_its_warm_neighbours_and_an_eviction_is_noticed() {
    let page = rustix::param::page_size();
    // A file in memory cannot be evicted.
    let file = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    file.as_file().set_len((100 * page + 10) as u64).unwrap();
    let mapping = block_on(&mut ring(), async |disk| {
        let file = disk.open(file.path()).await.unwrap();
        disk.map(&file, (100 * page + 10) as u64).await.unwrap()
    });
    let write = |index: usize| file.as_file().write_all_at(&[1], (index * page) as u64);
    (0..=100)
        .filter(|&index| index != 40)
        .try_for_each(write)
        .unwrap();
    let is_resident = |at: usize, len| mapping.range(at as u64, len).unwrap().is_resident();
    for _ in 0..2 {
        assert!(is_resident(0, 40 * page) && is_resident(41 * page, 59 * page + 10));
        assert!(!is_resident(0, 40 * page + 1) && !is_resident(41 * page - 1, 2));
    }

    file.as_file().sync_all().unwrap();
    fadvise(file.as_file(), 0, None, Advice::DontNeed).unwrap();
    std::thread::sleep(Duration::from_millis(50));
    assert!(!is_resident(0, 40 * page));
}

#[test]
fn more_sockets_than_buffers_all_get_their_bytes() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut io = ring();
    let mut clients = Vec::new();
    for index in 0..300u32 {
        let (mut client, socket) = connect(&listener);
        client.write_all(&index.to_be_bytes()).unwrap();
        io.submit(Token { owner: 0, index }, Op::Receive(socket));
        clients.push(client);
    }
    let mut seen = 0;
    while seen < clients.len() {
        for Completion { token, result } in next_completions(&mut io) {
            let Ok(Output::Received(received)) = result else {
                panic!("{result:?}");
            };
            assert_eq!(*received, token.index.to_be_bytes());
            io.recycle(received);
            seen += 1;
        }
    }
}

#[test]
fn shutting_down_completes_what_waits_on_a_socket() {
    let (_client, socket) = connect(&TcpListener::bind("127.0.0.1:0").unwrap());
    let mut io = ring();
    let token = Token { owner: 0, index: 0 };
    io.submit(token, Op::Receive(socket.clone()));
    let mut completions = Vec::new();
    io.wait(Some(Instant::now()), &mut completions).unwrap();
    assert!(completions.is_empty());
    io.shut_down(&socket);
    assert!(matches!(
        next_completions(&mut io)[0].result,
        Ok(Output::Done)
    ));
}

#[test]
fn every_wake_up_ends_a_wait() {
    let mut io = ring();
    let deadline = Instant::now() + Duration::from_secs(60);
    for _ in 0..3 {
        let waker = io.waker();
        std::thread::spawn(move || waker.wake());
        io.wait(Some(deadline), &mut Vec::new()).unwrap();
        assert!(io.now().instant < deadline);
    }
}

#[test]
fn a_chore_that_waits_runs_once_another_makes_its_condition_true() {
    let mut io = ring();
    let mut chores = Chores::new(7);
    let (error, seen) = (Rc::new(Cell::new(None)), Rc::new(Cell::new(None)));
    let (found, waited_for, copy) = (error.clone(), error, seen.clone());
    chores.start(&io, async move |disk| {
        disk.until(|| waited_for.get().is_some()).await;
        copy.set(waited_for.get());
    });
    chores.start(&io, async move |disk| {
        let missing = disk.open("/no/such/file".as_ref()).await;
        found.set(missing.err().map(|error| error.kind()));
    });
    assert_eq!(chores.advance(&mut io), None);
    let completion = next_completions(&mut io).remove(0);
    assert_eq!(completion.token.owner, 7);
    chores.complete(completion);
    chores.advance(&mut io);
    assert_eq!(seen.get(), Some(ErrorKind::NotFound));
}

#[test]
fn discarding_spares_a_file_that_has_another_name() {
    let folder = tempfile::tempdir().unwrap();
    let (path, backup) = (folder.path().join("file"), folder.path().join("backup"));
    std::fs::write(&path, "data").unwrap();
    std::fs::hard_link(&path, &backup).unwrap();
    block_on(&mut ring(), async |disk| {
        let file = disk.open(&path).await.unwrap();
        for (name, left) in [(&path, b"data"), (&backup, &[0; 4])] {
            disk.remove(name).await.unwrap();
            disk.discard(&file, 0, 2 << 20).await.unwrap();
            assert_eq!(disk.read(&file, 0, 4).await.unwrap(), left);
        }
    });
}
