"""The public table API. The lazy loader resolves only modules inside this package."""

from sparsekit._io.column_names import read_column_names
from sparsekit._io.tables.errors import TableError, TableWarning
from sparsekit._io.tables.reading import read_table
from sparsekit._io.tables.writing import write_table

__all__ = ["TableError", "TableWarning", "read_column_names", "read_table", "write_table"]
