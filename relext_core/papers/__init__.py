"""This package reproduces Zheng et al. (2016), and Zhang, Guo and Zhang (2017)."""
