use eem::{AxisRanges, Eems, WavelengthRange, read_eems, read_export};
use tensor_io::{ReadOptions, read_tensor_with};

use super::*;

const AQUALOG: &str = "Sample - Blank\t260\t250\r\nnm\t\t\r\nNormalized by 7,5\t\t\r\n\
                       300,5\t2\t1\r\n310\t4\t3,5\r\n320\t6\t5\r\n";
const CARY: &str = "s_EX_250.00,,s_EX_260.00,,\n\
                    Wavelength (nm),Intensity (a.u.),Wavelength (nm),Intensity (a.u.),\n\
                    300.5,1,300.5,2,\n310,3.5,310,4,\n320,5,320,6,\n\ns_EX_250.00,\nScan mode   Emission\n230,1\n";
const F900: &str = "title\n\nLabels;Ex1 250.00nm;Ex1 260.00nm;\nType;Emission Scan;Emission Scan;\n\
                    Start;300.50;300.50;\n\n300.50;1.0E+0;2;\n310.00;3.5;4;\n320.00;5;6;\n";
const RF_6000: &[u8] = b"\"\x97v\x96\xf1\"\n\"a:\",\"LabSolutions RF\"\n\n\"RawData\"\n\
                         \"\x97\xe3\x8bN/\x8cu\",300.5,310.0,320.0\n250.0,1,3.5,5\n260.0,2,4,6\n";
const PANORAMA: &[u8] =
    b"\"\xd0\xe5\xe3\"\t300.5 \t310 \t320 \r\n\"\xc2\xee\xe7\xe1\xf3\xe6\xe4\xe5\xed\xe8\xe5\"\r\n\
                          250 \t1 \t3.5 \t5 \r\n260 \t2 \t4 \t6 \r\n";

fn read(name: &str, content: impl AsRef<[u8]>, encoding: Option<&str>) -> eem::Result<Eems> {
    let options = ReadOptions { encoding: encoding.map(Into::into), ..Default::default() };
    read_eems(&[write_file(name, content)], &options, &AxisRanges::default())
}

#[test]
fn every_layout_gives_the_same_matrix() {
    for (name, content, encoding) in [
        ("aqualog.dat", AQUALOG.as_bytes(), None),
        ("cary.csv", CARY.as_bytes(), None),
        ("cary_semicolons.csv", CARY.replace(',', ";").replace('.', ",").as_bytes(), None),
        ("f900.txt", F900.as_bytes(), None),
        ("rf_6000.txt", RF_6000, None),
        ("panorama.txt", PANORAMA, Some("windows-1251")),
        ("exponents.dat", AQUALOG.replace("\t260", "\t2,6E+2").as_bytes(), None),
        ("plain.csv", b",X250,X260\n300.5,1,2\n310,3.5,4\n320,5,6\n", None),
    ] {
        let eems = read(name, content, encoding).unwrap();
        assert_eq!(
            (eems.emission(), eems.excitation()),
            (&[300.5, 310.0, 320.0][..], &[250.0, 260.0][..]),
            "{name}"
        );
        assert_eq!(eems.get_matrix(0), [1.0, 2.0, 3.5, 4.0, 5.0, 6.0], "{name}");
    }
}

#[test]
fn a_damaged_export_names_its_line() {
    assert_rejected(
        read("bad_1.dat", AQUALOG.replace("310\t4", "310\tx"), None),
        "line 5: \"x\" in column 2",
    );
    assert_rejected(
        read("bad_2.dat", AQUALOG.replace("\t6\t5\r\n", "\t6"), None),
        "line 6: this row ends",
    );
    assert_rejected(
        read("bad_3.csv", CARY.replace("3.5,310", "3.5,312"), None),
        "line 4: the scans have different",
    );
    assert_rejected(
        read("bad_4.txt", F900.replace("310.00", "x"), None),
        "line 8: this row does not start",
    );
    assert_rejected(
        read("bad_6.dat", AQUALOG.replace("\t260", "\t"), None),
        "line 1: column 2 has no wavelength",
    );
    assert_rejected(read("bad_5.txt", PANORAMA, None), "encoding=");
}

#[test]
fn consecutive_scans_need_their_excitation() {
    let format_point = |index: u32| format!("{}.000000  \t{index}  \r\n", 300 + 2 * (index % 20));
    let text = String::from_iter((0..60).map(format_point));
    assert_rejected(read("scans.txt", &text, None), "excitation= must give");
    let ranges = AxisRanges { excitation: Some(WavelengthRange(250.0, 260.0)), emission: None };
    let eems =
        read_eems(&[write_file("scans.txt", &text)], &ReadOptions::default(), &ranges).unwrap();
    assert_eq!(
        (eems.excitation(), &eems.get_matrix(0)[3..6]),
        (&[250.0, 255.0, 260.0][..], &[1.0, 21.0, 41.0][..])
    );
    assert_rejected(
        read("cut_scans.txt", String::from_iter((0..59).map(format_point)), None),
        "last scan is shorter",
    );

    // One scan is an ordinary table, and an option declares any file to be one.
    let declared = ReadOptions { key_columns: Some(Vec::new()), ..Default::default() };
    let dataset =
        read_tensor_with(&[write_file("scans.txt", &text)], &declared, read_export).unwrap();
    assert_eq!(dataset.tensor.shape(), [60, 2]);
    let one_scan = write_file("one_scan.txt", String::from_iter((0..20).map(format_point)));
    assert_eq!(read_export(&tensor_io::TextFile::open(&one_scan, None).unwrap()), Ok(None));
}
