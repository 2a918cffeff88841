"""The benchmark of `definition` clashes. `__main__` has the method."""
