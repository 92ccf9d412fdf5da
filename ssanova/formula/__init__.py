"""Formula text, turned into terms."""
