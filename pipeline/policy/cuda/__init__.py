"""The GPU backend: one upload a step, and the decision as one CUDA graph. `Actor` is its only caller."""
