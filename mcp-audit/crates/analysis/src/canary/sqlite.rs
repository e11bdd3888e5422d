//! The smallest SQLite database: one table with one row.

const PAGE: usize = 512;
const HEADER: usize = 100;

/// The row and the table's definition must each fit in a page.
pub fn one_row(table: &str, definition: &str, row: &[&str]) -> Vec<u8> {
    let mut file = vec![0; 2 * PAGE];
    file[..16].copy_from_slice(b"SQLite format 3\0");
    file[16..18].copy_from_slice(&(PAGE as u16).to_be_bytes());
    // Format versions, reserved bytes a page, and the three fixed payload fractions.
    file[18..24].copy_from_slice(&[1, 1, 0, 64, 32, 32]);
    // The low bytes of the page count, the schema format and the text encoding.
    (file[31], file[47], file[59]) = (2, 4, 1);

    let root_page = (1, &[2][..]);
    let (first, second) = file.split_at_mut(PAGE);
    write_leaf(first, HEADER, &[text("table"), text(table), text(table), root_page, text(definition)]);
    write_leaf(second, 0, &row.iter().map(|value| text(value)).collect::<Vec<_>>());
    file
}

/// A column's serial type, and its bytes.
type Column<'a> = (usize, &'a [u8]);

fn text(value: &str) -> Column<'_> {
    (13 + 2 * value.len(), value.as_bytes())
}

/// Writes a table's leaf page with one cell, whose row id is 1.
fn write_leaf(page: &mut [u8], at: usize, columns: &[Column]) {
    let types: Vec<u8> = columns.iter().flat_map(|(kind, _)| varint(*kind)).collect();
    let values: Vec<u8> = columns.iter().flat_map(|(_, bytes)| bytes.iter().copied()).collect();
    let record = [varint(types.len() + 1), types, values].concat();
    let cell = [varint(record.len()), varint(1), record].concat();
    let start = PAGE - cell.len();
    let [high, low] = (start as u16).to_be_bytes();
    page[at..at + 10].copy_from_slice(&[13, 0, 0, 0, 1, high, low, 0, high, low]);
    page[start..].copy_from_slice(&cell);
}

fn varint(number: usize) -> Vec<u8> {
    match (number >> 7, number as u8 & 0x7f) {
        (0, low) => vec![low],
        (high, low) => vec![0x80 | high as u8, low],
    }
}
