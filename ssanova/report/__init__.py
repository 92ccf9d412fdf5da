"""Tables, plots, and the objects that carry them."""
