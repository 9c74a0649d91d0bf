"""The SQL query.

`sqlite`, `duckdb` and `postgres` are run in the tests, and agree with `predict` within 1e-9. `tsql`,
`bigquery` and `snowflake` are only parsed. SQLite needs version 3.35 and its mathematical functions, and
SQL Server must be 2022 or later. A query or a name beyond a database's limits is refused.

| column | in the database |
|---|---|
| number, cost, exposure | numeric, in training's unit: `0.12` for `12%`, and days for a length of time |
| true or false | a boolean, or 1 and 0; in Snowflake, 1 and 0 |
| date | a date or a timestamp; in SQLite, text such as `2024-01-31 08:30:00` |
| category | text, a number or a boolean |

- Names are quoted, so spell them as in training. To rename or convert columns, export for a view.
- For timestamps with a zone, set the session's zone to training's. BigQuery takes UTC.
- Text such as `12%` gives `NULL` results in SQLite, and an error elsewhere. A missing or negative cost or
  exposure gives `NULL`.
- Levels match as in `predict`, but the query does not undo decimal commas, thousands marks or `="007"`, and
  needs composed accents (NFC).
- A value exactly on a cut, or a tie between actions, may round the other way.
- For trees in PostgreSQL, `SET jit = off` avoids a long compilation.
"""
