"""The methods and experiments of Zheng et al. (2016) and of Zhang, Guo and Zhang (2017)."""
