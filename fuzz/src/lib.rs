//! What every target does with its bytes.

use tensor_io::{MatrixOrder, ReadOptions, read_blocks, read_model, read_tensor};

/// Reads `bytes` as a file that ends in `extension`, in every way that a caller can.
pub fn read(bytes: &[u8], extension: &str) {
    let path = std::env::temp_dir().join(format!("fuzz-{}.{extension}", std::process::id()));
    std::fs::write(&path, bytes).expect("the temporary directory takes files");
    let mut options = ReadOptions { max_bytes: Some(1 << 28), ..ReadOptions::default() };
    let defaults = options.clone();
    match extension {
        "csv" if bytes.len().is_multiple_of(2) => options.value = Some("value".into()),
        "csv" => options.key_columns = Some(vec!["1".into(), "2".into()]),
        "tns" => options.matrix_order = Some(MatrixOrder::Columns),
        _ => options.var = Some("X".into()),
    }
    let results = [
        read_tensor(&[&path], &options).map(drop),
        read_tensor(&[&path, &path], &defaults).map(drop),
        read_model(&path).map(drop),
        read_blocks(&path).map(drop),
    ];
    std::fs::remove_file(&path).expect("the file was just written");
    for error in results.into_iter().filter_map(Result::err) {
        assert!(error.is_bad_input() && error.path() == Some(&path), "{error}");
    }
}
