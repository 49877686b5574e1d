"""Methods `gpmp` and `stein`."""
