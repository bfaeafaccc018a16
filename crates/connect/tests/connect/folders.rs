//! Uploads, and the server's folders, which a job can't leave.

use std::{
    fs,
    io::Write,
    os::unix::{fs::symlink, net::UnixListener},
};

use headrace_api::{
    job::{Place, StoredFile},
    sync::FileFormat,
};
use headrace_connect::local_files;

use crate::{disk::*, support::*};

#[tokio::test]
async fn the_server_and_the_cli_match_the_same_files() {
    let disk = Disk::new();
    for name in
        ["a.csv", "b [1]+%20.csv", "c.txt", "old/d.csv", "old/x/e.csv", ".f.csv", "old/_SUCCESS"]
    {
        disk.put(name, format!("{name}\n"));
    }
    symlink(disk.path("a.csv"), disk.path("same.csv")).unwrap();
    symlink(disk.path("old"), disk.path("old/x/loop")).unwrap();
    let _socket = UnixListener::bind(disk.path("socket.csv")).unwrap();
    for (pattern, expected) in [
        ("*.csv", &["a.csv", "b [1]+%20.csv"][..]),
        ("?.*", &["a.csv", "c.txt"]),
        ("b [1]+%20.csv", &["b [1]+%20.csv"]),
        ("old", &["old/d.csv", "old/x/e.csv"]),
        ("*/*.csv", &["old/d.csv"]),
        ("**/?.csv", &["a.csv", "old/d.csv", "old/x/e.csv"]),
        (".f.csv", &[".f.csv"]),
    ] {
        let read = disk.read(pattern, FileFormat::default()).await.unwrap();
        let names: Vec<_> = sorted(read.rows()).into_iter().flatten().flatten().collect();
        assert_eq!(names, expected, "{pattern}");
        let paths: Vec<_> = expected.iter().map(|name| disk.root().join(name)).collect();
        assert_eq!(local_files(&disk.path(pattern)).unwrap(), paths, "{pattern}");
    }
    for pattern in ["*.gz", "none.csv", "none/*"] {
        assert_refused(disk.read(pattern, FileFormat::default()).await, "paths", "No file matches");
        assert!(local_files(&disk.path(pattern)).unwrap().is_empty());
    }
    assert_refused(disk.read("socket.csv", FileFormat::default()).await, "paths", "regular file");
}

#[tokio::test]
async fn no_path_leads_outside_or_shows_what_is_there() {
    let disk = Disk::new();
    for name in ["in/a.csv", "in2/a.csv", "out/a.csv"] {
        disk.put(name, "1\n");
    }
    let source = headrace_connect::open(&Place::Folders(vec![disk.root().join("in")]), control());
    let source = source.unwrap();
    let attempt =
        async |path: &str| read(&*source, &file(path, FileFormat::default()), ONE_READER).await;
    assert_eq!(attempt(&disk.path("in/../in/./a.csv")).await.unwrap().rows(), rows(&[["1"]]));
    assert_refused(attempt("in/a.csv").await, "paths", "full path");
    assert_refused(attempt(&disk.path("in2/a.csv")).await, "paths", "leads outside");
    symlink(disk.path("out"), disk.path("in/folder")).unwrap();
    symlink(disk.path("out/a.csv"), disk.path("in/link.csv")).unwrap();

    let refusals = async || {
        let mut refusals = Vec::new();
        for path in [
            "out/a.csv",
            "out/*",
            "*/a.csv",
            "in/../out/a.csv",
            "out/../in/a.csv",
            "in/none/../../out/a.csv",
            "in/folder/a.csv",
            "in/folder/../in/a.csv",
            "in/link.csv",
            "in/*.csv",
            "in/*/a.csv",
            "in",
        ] {
            let outcome = attempt(&disk.path(path)).await;
            refusals.push(outcome.as_ref().expect_err(path).clone());
            assert_refused(outcome, "paths", "leads outside");
        }
        refusals
    };
    let while_there = refusals().await;
    fs::remove_dir_all(disk.path("out")).unwrap();
    assert_eq!(refusals().await, while_there);
}

#[tokio::test]
async fn a_server_without_folders_names_both_ways_out() {
    let (disk, source) = (Disk::new(), headrace_connect::open(&Place::Folders(vec![]), control()));
    disk.put("a.csv", "1\n");
    let reader = file(&disk.path("a.csv"), FileFormat::default());

    let problem = read(&*source.unwrap(), &reader, ONE_READER).await.unwrap_err().to_string();

    assert!(problem.contains("uploads") && problem.contains("serve --allow-read DIR"), "{problem}");
}

#[tokio::test]
async fn a_file_that_grows_or_shrinks_while_it_is_read_fails() {
    let disk = Disk::new();
    for grows in [true, false] {
        disk.put("a.csv", format!("1,{}\n", "a".repeat(97)).repeat(30_000));
        let scan = disk.scan("a.csv", FileFormat::default(), &[], &[]).await.unwrap();
        let mut file = fs::OpenOptions::new().append(true).open(disk.path("a.csv")).unwrap();
        if grows { file.write_all(b"2,b\n") } else { file.set_len(2_000_000) }.unwrap();
        assert_refused(drain(scan).await, "paths", "changed while");
    }
}

#[tokio::test]
async fn uploads_are_read_in_order_under_their_names() {
    let disk = Disk::new();
    let stored = [("z.csv", "1"), ("a.csv", "2")].map(|(name, id)| {
        disk.put(id, format!("{id}\n"));
        StoredFile { name: name.into(), path: disk.path(id).into(), ..StoredFile::default() }
    });
    let source = headrace_connect::open(&Place::Uploads(stored.into()), control()).unwrap();

    let read = read(&*source, &file("*.csv", FileFormat::default()), ONE_READER).await.unwrap();

    assert_eq!(read.rows(), rows(&[["1"], ["2"]]));
    assert_eq!(read.batches[1].origin.describe(0), "a.csv, line 1");
}
