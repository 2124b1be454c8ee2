"""The rules of the product, as pure functions: no Redis, model, clock or host."""
