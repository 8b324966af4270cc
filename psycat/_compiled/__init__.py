"""The jit decorator, and the vector lanes and elementary functions that kernels build on."""
