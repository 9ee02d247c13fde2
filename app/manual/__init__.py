"""The manual, read from inside the product with no network."""
