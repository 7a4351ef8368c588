"""MixCNN trains in PyTorch (`network`) and predicts in Numba (`folded`)."""
