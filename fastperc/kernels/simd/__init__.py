"""The vector language that kernels are written in: tiles in registers, their arithmetic, loads and stores."""
