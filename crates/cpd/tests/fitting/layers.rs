//! The import graph of `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may import only those of later rows.
const LAYERS: [&[&str]; 10] = [
    &["analysis"],
    &["pipeline"],
    &["warnings", "synthetic"],
    &["search"],
    &["init", "solver"],
    &["problem"],
    &["planner", "objective", "validation"],
    &["options", "driver", "data"],
    &["constraint", "control", "model"],
    &["error"],
];

fn find_layer(module: &str) -> usize {
    let layer = LAYERS.iter().position(|layer| layer.contains(&module));
    layer.unwrap_or_else(|| panic!("the module `{module}` has no layer"))
}

fn list_files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| list_files(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

#[test]
fn no_import_points_up() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut import_count = 0;
    for path in list_files(root.clone()).into_iter().filter(|path| !path.ends_with("lib.rs")) {
        let top = Path::new(path.strip_prefix(&root).unwrap().iter().next().unwrap());
        let module = top.file_stem().unwrap().to_str().unwrap();
        for line in fs::read_to_string(&path).unwrap().lines() {
            let Some(rest) = line.strip_prefix("use crate::") else { continue };
            let imported = rest.split([':', ';']).next().unwrap();
            let points_down = imported == module || find_layer(imported) > find_layer(module);
            assert!(points_down, "{} imports {imported}", path.display());
            import_count += 1;
        }
    }
    assert!(import_count > 100);
}
