"""Time every public call, with its growth in the rows, beside the fastest of its peers."""
