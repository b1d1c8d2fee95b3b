use tensor_io::{
    OutputKind, check_output, check_output_size, read_model, write_bytes, write_model,
};

use crate::models::real_model;
use crate::*;

#[test]
fn outputs_are_checked_before_the_work() {
    let directory = Directory::new();
    let input = directory.file("x.npz", "data");
    let check = |name: &str, kind| check_output(directory.path(name), kind, &[&input]);
    for name in ["m.npz", "m.MAT", "m.tns", "m/"] {
        check(name, OutputKind::Model).unwrap();
    }
    check("page.html", OutputKind::Page).unwrap();
    assert_eq!(fs::read_dir(&directory.0).unwrap().count(), 1, "checking leaves nothing behind");

    assert_rejected(check("m.csv", OutputKind::Model), &["m.csv", ".npz, .mat, .tns"]);
    assert_rejected(check("b.mat", OutputKind::Blocks), &["ends in .npz"]);
    assert_rejected(check("missing/m.npz", OutputKind::Model), &["missing does not exist"]);
    assert_rejected(check("./x.npz", OutputKind::Model), &["would replace the input"]);
    assert_rejected(check("x.npz/", OutputKind::Model), &["not a directory"]);
    assert_rejected(check("", OutputKind::Model), &["would replace the input"]);
    assert_rejected(
        check_output(&input, OutputKind::Model, &[&directory.0]),
        &["would replace the input"],
    );
    assert_rejected(check_output_size("x.mat", 1 << 31), &["x.mat", "2 GB"]);
    check_output_size("x.npz", 1 << 31).unwrap();
    fs::hard_link(&input, directory.path("link.npz")).unwrap();
    assert_rejected(check("link.npz", OutputKind::Tensor), &["would replace the input"]);
}

#[test]
fn only_a_model_directory_is_replaced() {
    let directory = Directory::new();
    write_model(directory.path("m/"), &real_model()).unwrap();
    let stale = directory.file("m/factor_3.csv", "of an earlier model");
    write_model(directory.path("m/"), &real_model()).unwrap();
    assert!(!stale.exists());
    let notes = directory.file("m/notes.txt", "mine");
    assert_rejected(write_model(directory.path("m/"), &real_model()), &["notes.txt"]);
    assert!(notes.exists());
    assert_eq!(fs::read_dir(&directory.0).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_permissions_and_its_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let directory = Directory::new();
    let (page, link) = (directory.file("private.html", "old"), directory.path("link.html"));
    fs::set_permissions(&page, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&page, &link).unwrap();
    write_bytes(&link, b"new").unwrap();
    assert!(link.is_symlink() && fs::read(&page).unwrap() == b"new");
    assert_eq!(page.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[cfg(unix)]
#[test]
fn a_model_directory_keeps_its_identity_and_its_metadata_files() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    let directory = Directory::new();
    let path = directory.path("m/");
    write_model(&path, &real_model()).unwrap();
    let (inode, metadata) = (path.metadata().unwrap().ino(), directory.file("m/.DS_Store", "view"));
    let other = tensor_io::Model::new(real_model().kruskal);
    write_model(&path, &other).unwrap();
    assert_eq!(read_model(&path).unwrap(), other);
    assert!(path.metadata().unwrap().ino() == inode && metadata.exists());

    fs::set_permissions(path.join("weights.csv"), fs::Permissions::from_mode(0o444)).unwrap();
    assert_rejected(write_model(&path, &real_model()), &["weights.csv", "read-only"]);
    assert_eq!(read_model(&path).unwrap(), other);
}

/// What a reader can see at any moment is what a killed writer would leave.
#[cfg(target_os = "linux")]
#[test]
fn a_model_directory_exists_throughout_its_replacement() {
    let directory = Directory::new();
    let path = directory.path("m/");
    write_model(&path, &real_model()).unwrap();
    std::thread::scope(|scope| {
        let writer =
            scope.spawn(|| (0..40).for_each(|_| write_model(&path, &real_model()).unwrap()));
        while !writer.is_finished() {
            assert!(path.is_dir());
        }
    });
}
