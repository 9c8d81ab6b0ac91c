//! Which files are read, and that none is passed over in silence.

use crate::fixtures::{path, run};
use argwall_audit::{Options, audit};
use flate2::{Compression, write::GzEncoder};
use std::{fs, io::Write};

fn script() -> Vec<u8> {
    fs::read(path("python/scripts/serve")).unwrap()
}

#[test]
fn a_folder_named_target_is_skipped_only_where_cargo_made_it() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("target")).unwrap();
    fs::write(folder.path().join("target/server.py"), script()).unwrap();
    assert_eq!(run(folder.path(), &Options::default()).files, 1);
    fs::write(folder.path().join("Cargo.toml"), "").unwrap();
    assert_eq!(run(folder.path(), &Options::default()).files, 0);
}

#[test]
fn a_file_under_two_paths_is_read_once() {
    let paths = [path("python/scripts"), path("python/scripts/serve")];
    assert_eq!(audit(&paths, &Options::default(), &|_, _| {}).unwrap().files, 2);
}

#[test]
fn a_tarball_is_read_through_every_gzip_member() {
    let (script, mut archive) = (script(), tar::Builder::new(Vec::new()));
    let mut add = |name: &str| {
        let mut header = tar::Header::new_gnu();
        header.set_size(script.len() as u64);
        archive.append_data(&mut header, name, &script[..]).unwrap();
        archive.get_ref().len()
    };
    let first = add("package/server.py");
    add("package/bin/serve");
    let (bytes, folder) = (archive.into_inner().unwrap(), tempfile::tempdir().unwrap());
    let members = [&bytes[..first], &bytes[first..]].map(|part| {
        let mut member = GzEncoder::new(Vec::new(), Compression::fast());
        member.write_all(part).unwrap();
        member.finish().unwrap()
    });
    let file = folder.path().join("package.tgz");
    fs::write(&file, members.concat()).unwrap();
    assert_eq!(run(&file, &Options::default()).files, 2);
}

#[cfg(unix)]
#[test]
fn links_that_hide_source_are_reported() {
    let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let link = |target: &std::path::Path, name| std::os::unix::fs::symlink(target, folder.path().join(name)).unwrap();
    link(elsewhere.path(), "shared");
    link(folder.path(), "inside");
    link("absent".as_ref(), "gone.py");
    link("absent".as_ref(), "gone.txt");
    let findings = run(folder.path(), &Options::default()).findings;
    assert!(findings.iter().all(|finding| finding.rule == "unreadable-file"));
    let names: Vec<_> = findings.iter().filter_map(|finding| finding.path.as_deref()?.rsplit('/').next()).collect();
    assert_eq!(names, ["gone.py", "shared"]);
}
