"""Large-margin classifiers on a Gram matrix."""
