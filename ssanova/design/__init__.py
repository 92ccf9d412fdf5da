"""Terms and marginal spaces, turned into subspaces, features and their cross-products."""
