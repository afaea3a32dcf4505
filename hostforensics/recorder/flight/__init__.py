"""`collect --keep`: a recording without end, from which incidents seal bundles of their own."""
