"""Spans and Audit's records, sent over OTLP. Only `config` and `cursors` can be imported without the extra."""
