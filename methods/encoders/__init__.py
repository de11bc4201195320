"""One file per encoder. Each graph-level encoder is also a source-only method of the same name."""
