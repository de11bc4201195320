"""Tables, statistics, figures and the report. Each is a function of records; `api` is the way in."""
