"""What each column means.

A name alone never retypes or drops a column. `--numeric`, `--categorical` and `--drop` overrule a guess. Rows
with no target, or a weight of 0, are left out. A target of only 1 and 2, or −1 and 1, needs `--positive` or
`--loss`.

| column | is read as |
|---|---|
| `1,234.5`, `1.234,5`, `$12`, `(12)`, `12 kg`, `> 89` | a number. `12%` is 0.12, and stray words are blanks |
| lengths of time, such as `01:30:00` | a number of days |
| codes, such as `02134`, or recurring numbers under a name like `ward_id` | a category |
| other text | a category, in any letter case. `1` and `1.0` are one level; `007` and `7` are two |
| sentences, or text with its own value in 90% of rows | left out |
| e-mail addresses, phone numbers, ids like `patient_id` | no predictor; the group, if they repeat |

**Blanks** are empty cells, `?`, `.`, `NaN`, `null` and spreadsheet errors. `NA` is blank among numbers and
dates, and a level in text. `inf` is an error. A placeholder that stands apart, such as `-999` or
`9999-12-31`, is blank too. So is a rare value over 20 times as far from the median as any other.
`--numeric` keeps them. In a cost, an exposure or a duration, a placeholder is an error.

**`1,234`** is settled by `--decimal`, else by the column's other cells, training, the other columns, and last
the file's separator. **`01/02/2024`** is settled by `--date-order`, else by the column's other dates, else by
training. Without those, a fit leaves the column out and `predict` stops.

**A date** may be a day, a moment, a month (`2018-07`) or a quarter (`2018Q3`), but `20240131` is a number. It
gives a trend if the rows show one. It also gives a weekday, a month and an hour where those recur, which
flags can name: `--drop "admitted (weekday)"`. They follow the clock as written, so give later tables in the
same local time.

**A rare level,** which stands for one or two people, is pooled as `(other)`, so that no saved file names it.
Unknown levels then join that pool. Without `--group` or an id, each row counts as a person.

**Rules of `--exclude`** read values as the column's cells are read, and a label matches its code. A date
without a time is its whole day. `ward=A,` is A or blank, and `died_on!=` is anything but blank. A rule cannot
be on the target or its duration. A row is counted under the first rule that it matches.

**Later tables** are read as training was. Columns match by name, in any order. Other columns are ignored, and
a missing one is an error. A column of `--keep` whose name is taken, such as `risk`, becomes `input_risk`.
"""
