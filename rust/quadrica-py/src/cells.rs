//! Delimited text as cells that keep their text and their line, for the command line.
//!
//! `csv_core` finds where each cell ends. The cells reach Python as Arrow views of the text itself.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, StringViewBuilder};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator, UInt64Array};
use bytes::Bytes;
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyCapsule;
use rayon::prelude::*;

use crate::run::Run;

/// The bytes that one thread splits at a time.
const PIECE: usize = 4 << 20;
/// Each piece has an array for each column, so a wide table's pieces are longer, by this much.
const PIECE_A_COLUMN: usize = 4096;
/// Short rows are padded, so a few bytes could ask for any amount of memory.
const MOST_CELLS_A_BYTE: usize = 32;

/// A line, counted from 1, and what is wrong with it.
type Fault = (u64, &'static str);

/// Lines end in `\n`, whatever `\r` comes before it, or else in `\r` alone.
fn line_ends(text: &str) -> u64 {
    let end = if text.contains('\n') { b'\n' } else { b'\r' };
    text.bytes().filter(|&byte| byte == end).count() as u64
}

struct Splitter<'a> {
    reader: Reader,
    delimiter: char,
    rest: &'a str,
    line: u64,
    /// The cells in the row before.
    last_length: usize,
}

impl<'a> Splitter<'a> {
    fn new(text: &'a str, delimiter: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(delimiter).build();
        Self { reader, delimiter: delimiter.into(), rest: text, line: 1, last_length: 0 }
    }

    /// Puts the next row in `cells`, and gives the line that it starts on.
    fn row(&mut self, cells: &mut Vec<Cow<'a, str>>) -> Result<Option<u64>, Fault> {
        let start = self.rest.trim_start_matches(['\r', '\n', ' ']);
        self.line += line_ends(&self.rest[..self.rest.len() - start.len()]);
        self.rest = start;
        let line = self.line;
        cells.clear();
        let mut is_last = start.is_empty();
        while !is_last {
            let written;
            (written, is_last) = self.written();
            cells.push(self.unquoted(written)?);
        }
        self.last_length = cells.len();
        Ok((!cells.is_empty()).then_some(line))
    }

    /// The next cell with any quotes, and whether it ends its row. The line end is left unread.
    fn written(&mut self) -> (&'a str, bool) {
        let text = self.rest.trim_start_matches(' ');
        let Some(end) = self.end_of_cell(text.as_bytes()) else {
            self.rest = "";
            return (text, true);
        };
        let is_last = !text[end..].starts_with(self.delimiter);
        self.rest = &text[end + usize::from(!is_last)..];
        (&text[..end], is_last)
    }

    fn end_of_cell(&mut self, text: &[u8]) -> Option<usize> {
        // Most cells have no quotes, and a vector search finds their ends in half the time.
        if !text.starts_with(b"\"") {
            return memchr::memchr3(self.delimiter as u8, b'\r', b'\n', text);
        }
        let mut taken = 0;
        loop {
            let (result, read, _) = self.reader.read_field(&text[taken..], &mut [0; 64]);
            taken += read;
            match result {
                ReadFieldResult::OutputFull => {}
                ReadFieldResult::Field { .. } if read > 0 => return Some(taken - 1),
                _ => return None,
            }
        }
    }

    /// Whether `text` has a row's delimiters for each of its line ends, as between two ditto marks.
    /// In prose, a space follows a comma.
    fn holds_whole_rows(&self, text: &str, lines: u64) -> bool {
        let delimiters = text.split(self.delimiter).skip(1).filter(|rest| !rest.starts_with(' '));
        let expected = self.last_length.saturating_sub(1) * lines as usize;
        expected > 0
            && self.delimiter != ' '
            && !text.contains('"')
            && delimiters.count() == expected
    }

    /// Quotes that do not enclose a cell are part of its text, unless they hide other cells.
    fn unquoted(&mut self, written: &'a str) -> Result<Cow<'a, str>, Fault> {
        if !written.starts_with('"') {
            return Ok(written.trim().into());
        }
        let breaks = [self.delimiter, '\r', '\n'];
        let enclosed = written.trim_end()[1..].strip_suffix('"');
        let Some(text) = enclosed.filter(|text| text.split("\"\"").all(|part| !part.contains('"')))
        else {
            let fault = (self.line, "opens a quote that no cell closes. Correct it.");
            return if written.contains(breaks) { Err(fault) } else { Ok(written.trim().into()) };
        };
        let lines = line_ends(text);
        if lines > 0 && self.holds_whole_rows(text, lines) {
            let fault = "has a stray quote, which joins whole rows into one cell. Correct it.";
            return Err((self.line, fault));
        }
        self.line += lines;
        Ok(if text.contains('"') { text.replace("\"\"", "\"").into() } else { text.into() })
    }
}

/// The rows of some whole lines. Empty lines are left out.
struct Piece {
    lines: Vec<u64>,
    line_ends: u64,
    /// The cells in each row, up to its last that is filled.
    lengths: Vec<u64>,
    columns: Vec<ArrayRef>,
}

/// One column's cells, as views of `text` wherever they are written plainly in it.
struct Column<'a> {
    text: &'a str,
    block: Option<u32>,
    cells: StringViewBuilder,
}

impl<'a> Column<'a> {
    fn new(text: &'a str, file: &Bytes) -> Self {
        let mut cells = StringViewBuilder::with_capacity(0);
        let is_addressable = i32::try_from(text.len()).is_ok();
        let block =
            is_addressable.then(|| cells.append_block(file.slice_ref(text.as_bytes()).into()));
        Self { text, block, cells }
    }

    fn push(&mut self, cell: Option<&Cow<'a, str>>) {
        match (cell.filter(|cell| !cell.is_empty()), self.block) {
            (Some(Cow::Borrowed(cell)), Some(block)) => {
                let offset = cell.as_ptr().addr() - self.text.as_ptr().addr();
                let view = self.cells.try_append_view(block, offset as u32, cell.len() as u32);
                view.expect("a borrowed cell is a part of the text");
            }
            (cell, _) => self.cells.append_option(cell),
        }
    }
}

/// `text` is a part of `file`.
fn split_piece(text: &str, file: &Bytes, delimiter: u8, width: usize) -> Result<Piece, Fault> {
    let mut splitter = Splitter::new(text, delimiter);
    let mut columns: Vec<_> = (0..width).map(|_| Column::new(text, file)).collect();
    let mut lines = Vec::new();
    let mut lengths = Vec::new();
    let mut cells = Vec::new();
    while let Some(line) = splitter.row(&mut cells)? {
        let last = cells.iter().rposition(|cell| !cell.trim().is_empty());
        if lines.len() * width > MOST_CELLS_A_BYTE * text.len().max(PIECE) {
            return Err((line, "and most others have far fewer cells than the header."));
        }
        lines.push(line);
        lengths.push(last.map_or(0, |last| last + 1) as u64);
        for (at, column) in columns.iter_mut().enumerate() {
            column.push(cells.get(at));
        }
    }
    let columns =
        columns.iter_mut().map(|column| ArrayBuilder::finish(&mut column.cells)).collect();
    Ok(Piece { lines, line_ends: splitter.line - 1, lengths, columns })
}

/// A cut inside a quoted cell leaves its quote open, and then the text is split whole.
fn split_pieces(file: &Bytes, delimiter: u8, width: usize) -> Result<Vec<Piece>, Fault> {
    let text = str::from_utf8(file).map_err(|_| (1, "or a later one is not UTF-8"))?;
    let split = |text| split_piece(text, file, delimiter, width);
    let piece = PIECE.max(PIECE_A_COLUMN * width);
    let mut texts = Vec::new();
    let mut rest = text;
    while let Some(end) = rest.as_bytes().iter().skip(piece).position(|&byte| byte == b'\n') {
        texts.push(&rest[..=piece + end]);
        rest = &rest[piece + end + 1..];
    }
    texts.push(rest);
    let in_parallel = || texts.par_iter().map(|t| split(t).ok()).collect();
    match (texts.len() > 1).then(in_parallel) {
        Some(Some(pieces)) => Ok(pieces),
        _ => Ok(vec![split(text)?]),
    }
}

/// An Arrow table: each row's line, its length, and then the columns of text.
#[pyclass(frozen)]
pub struct Cells(Vec<RecordBatch>);

#[pymethods]
impl Cells {
    #[new]
    fn new(
        py: Python,
        text: PyBackedBytes,
        delimiter: u8,
        width: usize,
        run: Run,
    ) -> PyResult<Self> {
        let text = Bytes::from_owner(text);
        let pieces = run
            .go(py, text.len() as f64, |_| Ok(split_pieces(&text, delimiter, width)))?
            .map_err(|(line, fault)| PyValueError::new_err(format!("line {line} {fault}")))?;
        let mut before = 0;
        let batches = pieces.into_iter().map(|piece| {
            let lines = UInt64Array::from_iter_values(piece.lines.iter().map(|at| before + at));
            before += piece.line_ends;
            let places = [lines, piece.lengths.into()].map(|array| Arc::new(array) as ArrayRef);
            let arrays = places.into_iter().chain(piece.columns).enumerate();
            let fields = arrays.map(|(at, array)| (at.to_string(), array, true));
            RecordBatch::try_from_iter_with_nullable(fields).expect("the columns are of one length")
        });
        Ok(Self(batches.collect()))
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let batches =
            RecordBatchIterator::new(self.0.clone().into_iter().map(Ok), self.0[0].schema());
        let stream = FFI_ArrowArrayStream::new(Box::new(batches));
        PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
    }
}

/// The rows before any fault, with their lines: those of the start of a file show its layout.
#[pyfunction]
pub fn first_rows(text: &str, delimiter: u8) -> Vec<(u64, Vec<Cow<'_, str>>)> {
    let mut splitter = Splitter::new(text, delimiter);
    let mut rows = Vec::new();
    let mut cells = Vec::new();
    while let Ok(Some(line)) = splitter.row(&mut cells) {
        rows.push((line, std::mem::take(&mut cells)));
    }
    rows
}
