//! A table in no format, built column by column. No text in it is escaped.

pub(crate) struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

pub(crate) struct Column {
    pub title: String,
    pub is_numeric: bool,
}

impl Table {
    /// Leaves out the columns that have nothing in them.
    pub fn of<T>(items: &[T], columns: Vec<(Column, Cell<'_, T>)>) -> Table {
        let (columns, cells): (Vec<_>, Vec<_>) = columns
            .into_iter()
            .filter(|(_, cell)| items.iter().any(|item| !cell(item).is_empty()))
            .unzip();
        let rows = items.iter().map(|item| cells.iter().map(|cell| cell(item)).collect());
        Table { columns, rows: rows.collect() }
    }
}

type Cell<'a, T> = Box<dyn Fn(&T) -> String + 'a>;

pub(crate) fn words<'a, T>(title: &str, cell: impl Fn(&T) -> String + 'a) -> (Column, Cell<'a, T>) {
    (Column { title: title.to_owned(), is_numeric: false }, Box::new(cell))
}

pub(crate) fn numbers<'a, T>(
    title: &str,
    cell: impl Fn(&T) -> String + 'a,
) -> (Column, Cell<'a, T>) {
    (Column { title: title.to_owned(), is_numeric: true }, Box::new(cell))
}
