"""Multiple-instance data files: one module for each format, and ``read_bags`` over them."""
