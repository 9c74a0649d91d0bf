"""Reading and writing tables.

A table is CSV or TSV (also .gz, or a pipe), Excel, OpenDocument, Parquet or a folder of it, SAS, Stata or
SPSS. In Python it may be a frame, an Arrow stream, a dict of columns, a list of dicts, or an array, whose
columns are `x0`, `x1` and so on. A file's first bytes tell its format.

- **Text** in UTF-8, Windows-1252, or UTF-16 or UTF-32 with a byte-order mark is recognised. Any other needs
  `--encoding`. A short row is filled with blanks, and a long one is an error.
- **A workbook** gives its first visible sheet that has the needed columns and is not far smaller than another
  such. A formula counts as its saved value. A merged cell fills its range in .xlsx and .xls only.
- **A folder** is read with its subfolders, and one like `year=2024` becomes a column. Delta, Iceberg and Hudi
  tables are refused, because their files also hold deleted rows.
- **SAS, Stata and SPSS** missing codes are blanks. A column with labels on over half of its values is a
  category; later rows may hold labels or codes. Variable labels are not used. SAS keeps its labels in a
  .sas7bcat beside the table, of the same name or named `formats`.

The header is sought in the first 100 filled rows. In text and workbooks, titles, units, survey questions,
totals, closing notes and repeated headers are skipped, with a warning. A word such as `Total` is never enough
alone. `--all-rows` keeps every row below the header.

Names match in any letter case, and a space matches an underscore. Columns of one name become `Name (1)` and
`Name (2)`. Messages number rows as a spreadsheet does. A pandas index is ignored.

**Output** appears only when it is whole, so a failed run leaves earlier files as they were. A killed one may
leave a `.costfit-*` folder, which can be deleted after the next run. In CSV, text that a spreadsheet would
run as a formula gets an apostrophe in front. Results go to standard output, and warnings to standard error.
Bad input exits with 2.

In .xlsx, what a cell cannot hold otherwise is written as text: a whole number of over 15 digits, infinity, a
date before March 1900, and a moment with a zone.

With `--test`, a reading flag goes to each table whose format it fits. `--sheet` and `--header` go to the
training table if they fit it, and otherwise to the test table.

`predict` takes text and Parquet in batches, so its memory does not grow with the rows. The first 5,000 rows
then settle the decimal mark and the order of dates, and a later cell that contradicts them stops it.
"""
