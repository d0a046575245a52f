"""What every estimator shares: input checks, the thread pool, blocks of rows and progress."""
