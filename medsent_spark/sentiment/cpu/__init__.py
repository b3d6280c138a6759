"""AC-BiLSTM's tuned CPU path. It needs numba and numpy, and never imports torch.

`vectors` gives numba a SIMD type, `product` builds a matrix product on it, `kernels` runs the
network with both, and `scorer` lays the weights out the way they need.
"""
