"""What every method shares: batches, layers, loops and the registry."""
