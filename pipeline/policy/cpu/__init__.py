"""The CPU backend: compiled kernels that compute what the plain torch code does, only faster."""
