"""MixCNN in PyTorch, its folded twin in Numba, and the model that users load."""
