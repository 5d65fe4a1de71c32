"""The compiled engine. `run.advance` is its one entry; importing any module here loads Numba."""
