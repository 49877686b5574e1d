"""A small learned model of how people move. `docs/motion-prior.md` is its model card."""
