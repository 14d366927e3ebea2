"""The run file: schema, migrations, reads and writes. No other package contains SQL."""
