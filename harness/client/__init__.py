"""One call to a backend: admission, retries, health, budget, pricing and batches."""
