"""What every call runs on: the thread pool, progress, parameter checks and the guard around a fit."""
