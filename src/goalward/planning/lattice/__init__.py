"""The lattice planner: the partition function Z over positions and headings, solved once per scene.

`graph` discretises the free space, `solver` computes Z, `builder` assembles the arrays, and `lattice` caches them.
Kernels locate a position with `grid`, read Z with `table`, and sample paths with `policy`.
"""
