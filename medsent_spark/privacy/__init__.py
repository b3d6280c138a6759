"""What keeps authors out of the lake: keyed hashes of their names, and paths without them."""
