"""Methods for large models, and their kernels."""
