//! The Tensor Toolbox's text format, with GenTen's variants: a keyword, the number of modes, their
//! lengths, then the values. Also FROSTT's format, which lists entries without a header.

use std::io::{BufRead, BufReader, Read, Write};

use tensor_core::{Layout, MAX_ORDER};

use crate::any::{AnyTensor, Raw, allocate_zeros};
use crate::error::{Error, Result, Setting, SettingValue, quote, reject};
use crate::limits::{Budget, MAX_NAME, check_density, entry_count};
use crate::options::{MatrixOrder, ReadOptions};
use crate::text::TextSource;

const KEYWORDS: [&str; 5] = ["tensor", "sptensor", "matrix", "facmatrix", "ktensor"];
/// GenTen's optional second word, for base 0 and base 1.
const INDEX_BASES: [&[u8]; 2] = [b"indices-start-at-zero", b"indices-start-at-one"];

fn is_comment(word: &[u8]) -> bool {
    matches!(word, [b'#' | b'%', ..] | [b'/', b'/', ..])
}

fn find_keyword(word: &[u8]) -> Option<&'static str> {
    KEYWORDS.into_iter().find(|keyword| word.eq_ignore_ascii_case(keyword.as_bytes()))
}

/// Whether text starts with a keyword on one line and a count on the next.
pub(crate) fn has_header(start: &[u8]) -> bool {
    let lines = start.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let mut lines = lines.filter(|line| !line.is_empty() && !is_comment(line));
    let (Some(first), Some(second)) = (lines.next(), lines.next()) else { return false };
    let keyword = INDEX_BASES.iter().find_map(|base| first.strip_suffix(*base)).unwrap_or(first);
    find_keyword(keyword.trim_ascii()).is_some() && second.iter().all(u8::is_ascii_digit)
}

pub(crate) fn read_tensor(
    source: &TextSource,
    options: &ReadOptions,
    budget: Budget,
) -> Result<AnyTensor> {
    if let Some(base @ 2..) = options.index_base {
        return Err(Error::invalid_option("index_base", format!("must be 0 or 1, not {base}")));
    }
    let mut words = Words::open(source)?;
    let tensor = match words.read_keyword()? {
        None | Some("sptensor") => return read_sparse(source, options.index_base, budget),
        Some("ktensor") => reject!("it holds a model, not a tensor"),
        Some(keyword) => {
            let shape = words.read_shape()?;
            let layout = match (keyword, options.matrix_order) {
                ("tensor", _) | (_, Some(MatrixOrder::Columns)) => Layout::Fortran,
                ("facmatrix", _) | (_, Some(MatrixOrder::Rows)) => Layout::C,
                _ => detect_matrix_layout(source)?,
            };
            words.read_values(&shape, layout, budget)?
        }
    };
    words.expect_end()?;
    Ok(tensor)
}

/// MATLAB lists a matrix by columns and pyttb by rows, both with one value per line. So only a
/// vector, or a file with one row per line, determines the order.
fn detect_matrix_layout(source: &TextSource) -> Result<Layout> {
    let mut words = Words::open(source)?;
    words.read_keyword()?;
    let shape = words.read_shape()?;
    let is_vector = shape.iter().filter(|&&length| length > 1).count() < 2;
    if is_vector || Some(&words.count_words_in_line()?) == shape.last() {
        return Ok(Layout::C);
    }
    Err(Error::ambiguous("the values of this matrix could be listed by rows or by columns")
        .with_remedy("if pyttb wrote it", [Setting::text("matrix_order", "rows")])
        .with_remedy("if MATLAB wrote it", [Setting::text("matrix_order", "columns")]))
}

/// The start of a list of entries.
struct SparseHeader {
    order: usize,
    /// With the number of entries. FROSTT's format has neither.
    shape: Option<(Vec<usize>, usize)>,
    index_base: Option<usize>,
}

/// Calls `visit` with the indices, as written, and the value of each entry.
fn visit_entries(
    source: &TextSource,
    visit: &mut dyn FnMut(&[usize], f64) -> Result<()>,
) -> Result<SparseHeader> {
    let mut words = Words::open(source)?;
    let header = match words.read_keyword()? {
        Some(_) => {
            let index_base = INDEX_BASES.iter().position(|&base| base == words.word);
            if index_base.is_some() {
                words.advance()?;
            }
            let (shape, count) = (words.read_shape()?, words.read_count()?);
            SparseHeader { order: shape.len(), shape: Some((shape, count)), index_base }
        }
        None => match Words::open(source)?.count_words_in_line()? {
            ..=1 => reject!("it starts with neither a keyword, such as tensor, nor an entry"),
            count => SparseHeader { order: count - 1, shape: None, index_base: None },
        },
    };
    if header.order > MAX_ORDER {
        return Err(tensor_core::Error::Order(header.order).into());
    }
    let (mut indices, mut count) = (vec![0; header.order], 0);
    while header.shape.as_ref().map_or(!words.word.is_empty(), |(_, stored)| count < *stored) {
        let line = words.line;
        for index in &mut indices {
            *index = words.read_count()?;
        }
        let (value_line, value) = (words.line, words.read_value()?);
        if header.shape.is_none() && (value_line != line || words.is_on_line(line)) {
            let detail = format!("an entry has {} indices and a value on one line", header.order);
            return Err(Error::invalid(detail).at_line(line));
        }
        visit(&indices, value).map_err(|error| error.at_line(line))?;
        count += 1;
    }
    words.expect_end()?;
    Ok(header)
}

/// The first pass finds the range of the indices, and the second stores the values.
fn read_sparse(
    source: &TextSource,
    index_base: Option<usize>,
    budget: Budget,
) -> Result<AnyTensor> {
    let (mut maxima, mut has_zero, mut count) = ([0; MAX_ORDER], false, 0);
    let header = visit_entries(source, &mut |indices, _| {
        maxima.iter_mut().zip(indices).for_each(|(max, &index)| *max = index.max(*max));
        has_zero |= indices.contains(&0);
        count += 1;
        Ok(())
    })?;
    let maxima = &maxima[..header.order];
    let base = match (index_base.or(header.index_base), &header.shape) {
        (Some(base), _) => base,
        _ if has_zero || count == 0 => 0,
        (_, Some((shape, _))) if maxima.iter().zip(shape).all(|(max, length)| max < length) => {
            let set_base = |base| [Setting::new("index_base", SettingValue::Number(base))];
            let detail = "no index is 0 or the length of its mode, so they could count from 0 or 1";
            return Err(Error::ambiguous(detail)
                .with_remedy("if MATLAB or pyttb wrote it", set_base(1))
                .with_remedy("if GenTen wrote it", set_base(0)));
        }
        _ => 1,
    };
    let shape = match header.shape {
        Some((shape, _)) => shape,
        None => maxima.iter().map(|max| max.saturating_add(1 - base)).collect(),
    };
    check_density(&shape, count, "of them")?;
    let mut tensor = allocate_zeros::<f64>(&shape, Layout::C, budget)?;
    visit_entries(source, &mut |indices, value| {
        let mut offset = 0;
        for (&index, &length) in indices.iter().zip(&shape) {
            if !(base..length + base).contains(&index) {
                reject!("index {index} is outside a mode of {length} that counts from {base}");
            }
            offset = offset * length + index - base;
        }
        if std::mem::replace(&mut tensor.data_mut()[offset], value) != 0.0 {
            reject!("this entry was given before");
        }
        Ok(())
    })?;
    Ok(AnyTensor::F64(tensor))
}

/// The weights and the factors.
pub(crate) fn read_model(source: &TextSource) -> Result<(AnyTensor, Vec<AnyTensor>)> {
    let mut words = Words::open(source)?;
    if words.read_keyword()? != Some("ktensor") {
        reject!("it holds a tensor, not a model");
    }
    let (shape, rank) = (words.read_shape()?, words.read_count()?);
    let weights = words.read_values(&[rank], Layout::C, Budget::UNLIMITED)?;
    let mut factors = Vec::new();
    for &length in &shape {
        let line = words.line;
        let is_matrix = matches!(words.read_keyword()?, Some("matrix" | "facmatrix"));
        if !is_matrix || words.read_shape()? != [length, rank] {
            let detail = format!("a matrix of shape {length}×{rank} should start here");
            return Err(Error::invalid(detail).at_line(line));
        }
        factors.push(words.read_values(&[length, rank], Layout::C, Budget::UNLIMITED)?);
    }
    words.expect_end()?;
    Ok((weights, factors))
}

/// The file as words between white space, without its comments.
struct Words {
    reader: BufReader<Box<dyn Read + Send>>,
    file_size: u64,
    /// The next word to be parsed. Empty at the end of the file.
    word: Vec<u8>,
    /// The line of `word`.
    line: usize,
}

impl Words {
    fn open(source: &TextSource) -> Result<Self> {
        let reader = BufReader::with_capacity(1 << 16, source.open()?);
        let mut words = Self { reader, file_size: source.byte_count()?, word: Vec::new(), line: 1 };
        words.advance()?;
        Ok(words)
    }

    fn advance(&mut self) -> Result<()> {
        self.word.clear();
        loop {
            let buffer = self.reader.fill_buf()?;
            let start = if self.word.is_empty() {
                buffer.len() - buffer.trim_ascii_start().len()
            } else {
                0
            };
            self.line += buffer[..start].iter().filter(|&&byte| byte == b'\n').count();
            let length = buffer[start..].iter().position(u8::is_ascii_whitespace);
            let end = length.map_or(buffer.len(), |length| start + length);
            self.word.extend_from_slice(&buffer[start..end]);
            let is_complete = length.is_some() || buffer.is_empty();
            self.reader.consume(end);
            if is_comment(&self.word) {
                self.reader.skip_until(b'\n')?;
                self.line += 1;
                self.word.clear();
            } else if is_complete {
                return Ok(());
            } else if self.word.len() > MAX_NAME {
                let detail = format!("a word has more than {MAX_NAME} bytes, the limit");
                return Err(Error::invalid(detail).at_line(self.line));
            }
        }
    }

    fn is_on_line(&self, line: usize) -> bool {
        self.line == line && !self.word.is_empty()
    }

    /// Consumes the rest of the line of the next word.
    fn count_words_in_line(&mut self) -> Result<usize> {
        let (line, mut count) = (self.line, 0);
        while self.is_on_line(line) {
            self.advance()?;
            count += 1;
        }
        Ok(count)
    }

    fn parse_word<T>(&mut self, expected: &str, parse: impl Fn(&[u8]) -> Option<T>) -> Result<T> {
        if self.word.is_empty() {
            return Err(Error::damaged(format!("it ends where {expected} should follow")));
        }
        let Some(value) = parse(&self.word) else {
            let detail = format!("{} is not {expected}", quote(&self.word));
            return Err(Error::invalid(detail).at_line(self.line));
        };
        self.advance()?;
        Ok(value)
    }

    /// Consumes nothing unless the next word is a keyword.
    fn read_keyword(&mut self) -> Result<Option<&'static str>> {
        let keyword = find_keyword(&self.word);
        if keyword.is_some() {
            self.advance()?;
        }
        // The base means nothing in a dense array.
        if keyword != Some("sptensor") && INDEX_BASES.contains(&&self.word[..]) {
            self.advance()?;
        }
        Ok(keyword)
    }

    fn read_count(&mut self) -> Result<usize> {
        self.parse_word("a whole number", |word| str::from_utf8(word).ok()?.parse().ok())
    }

    fn read_value(&mut self) -> Result<f64> {
        self.parse_word("a number", |word| fast_float2::parse(word).ok())
    }

    fn read_shape(&mut self) -> Result<Vec<usize>> {
        match self.read_count()? {
            order @ ..=MAX_ORDER => (0..order).map(|_| self.read_count()).collect(),
            order => Err(tensor_core::Error::Order(order).into()),
        }
    }

    fn read_values(
        &mut self,
        shape: &[usize],
        layout: Layout,
        budget: Budget,
    ) -> Result<AnyTensor> {
        let (count, size) = (entry_count(shape)?, self.file_size);
        // A value and its separator take at least two bytes.
        if count as u64 > size / 2 {
            return Err(Error::damaged(format!(
                "it announces {count} values, and has {size} bytes"
            )));
        }
        let mut tensor = allocate_zeros(shape, layout, budget)?;
        for entry in tensor.data_mut() {
            *entry = self.read_value()?;
        }
        Ok(AnyTensor::F64(tensor))
    }

    fn expect_end(&self) -> Result<()> {
        if !self.word.is_empty() {
            let detail = "there are more values than the header announces";
            return Err(Error::invalid(detail).at_line(self.line));
        }
        Ok(())
    }
}

fn write_heading(out: &mut dyn Write, keyword: &str, shape: &[usize]) -> Result<()> {
    let lengths: Vec<String> = shape.iter().map(usize::to_string).collect();
    Ok(writeln!(out, "{keyword}\n{}\n{}", shape.len(), lengths.join(" "))?)
}

fn write_rows(
    out: &mut dyn Write,
    values: &mut dyn Iterator<Item = f64>,
    width: usize,
) -> Result<()> {
    for (value, count) in values.zip(1..) {
        write!(out, "{value:e}{}", if count % width == 0 { '\n' } else { ' ' })?;
    }
    Ok(())
}

pub(crate) fn write_tensor(out: &mut dyn Write, tensor: Raw) -> Result<()> {
    if tensor.scalar.is_complex() {
        reject!("the .tns format has no complex numbers; write .npy, .npz or .mat");
    }
    write_heading(out, "tensor", tensor.shape)?;
    write_rows(out, &mut tensor.reals(), 1)
}

pub(crate) fn write_model(
    out: &mut dyn Write,
    weights: &[f64],
    factors: &[AnyTensor],
) -> Result<()> {
    let shape: Vec<usize> = factors.iter().map(|factor| factor.shape()[0]).collect();
    write_heading(out, "ktensor", &shape)?;
    writeln!(out, "{}", weights.len())?;
    write_rows(out, &mut weights.iter().copied(), weights.len())?;
    for factor in factors {
        write_heading(out, "matrix", factor.shape())?;
        write_rows(out, &mut factor.raw().values(Layout::C).map(|z| z.re), weights.len())?;
    }
    Ok(())
}
