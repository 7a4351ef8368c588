"""These are the figures that the two papers give for SemEval-2010 task 8."""

# Zheng et al. 2016, sections 5.1 and 6.1. Scores are the official macro-F1.
MIXCNN_F1 = 84.8
BASELINES = {
    "CR-CNN with its ranking loss": 84.1,
    "CR-CNN with log loss": 82.5,
    "depLCNN": 81.3,
    "FCM": 80.4,
}
SUB_SENTENCE_GAIN, CONTEXT_GAIN, MERGING_GAIN = 10, 26, 2
WEAKEST_CLASSES = "Other", "Instrument-Agency(e1,e2)"

# Zhang, Guo and Zhang 2017. Scores are precision, recall and F1 over all 19 classes.
CLASSIFIERS = {
    "all": {"bayes": (0.21, 0.21, 0.15), "tree": (0.48, 0.47, 0.47), "forest": (0.45, 0.45, 0.44)},
    "cfs": {"bayes": (0.16, 0.16, 0.13), "tree": (0.44, 0.43, 0.43), "forest": (0.38, 0.38, 0.37)},
}
TREE_BY_CLASS = {
    "Component-Whole(e2,e1)": (0.35, 0.30, 0.32),
    "Component-Whole(e1,e2)": (0.51, 0.46, 0.49),
    "Member-Collection(e2,e1)": (0.67, 0.73, 0.70),
    "Member-Collection(e1,e2)": (0.43, 0.31, 0.36),
    "Entity-Origin(e1,e2)": (0.69, 0.49, 0.57),
    "Entity-Origin(e2,e1)": (0.38, 0.30, 0.33),
    "Entity-Destination(e2,e1)": (0.00, 0.00, 0.00),
    "Entity-Destination(e1,e2)": (0.67, 0.65, 0.66),
    "Product-Producer(e1,e2)": (0.42, 0.42, 0.42),
    "Product-Producer(e2,e1)": (0.30, 0.30, 0.30),
    "Message-Topic(e2,e1)": (0.20, 0.20, 0.20),
    "Message-Topic(e1,e2)": (0.39, 0.40, 0.39),
    "Content-Container(e2,e1)": (0.61, 0.64, 0.62),
    "Content-Container(e1,e2)": (0.61, 0.56, 0.58),
    "Instrument-Agency(e1,e2)": (0.07, 0.14, 0.09),
    "Instrument-Agency(e2,e1)": (0.28, 0.30, 0.29),
    "Cause-Effect(e1,e2)": (0.62, 0.61, 0.61),
    "Cause-Effect(e2,e1)": (0.61, 0.68, 0.65),
    "Other": (0.28, 0.31, 0.29),
}
RELIEFF = {
    "DE2": 0.0178, "HE1": 0.0152, "HE2": 0.0104, "BNULL": 0.0081, "R2": 0.0078, "BW": 0.0056,
    "DE1": 0.0053, "BL": 0.0051, "BF": 0.0049, "WE1": 0.0045, "POS2": 0.0040, "R1": 0.0037,
    "POS1": 0.0031, "POSD2": 0.0031, "D(E1,E2)": 0.0030, "WE2": 0.0027, "POSD1": 0.0023,
    "E2S": 0.0022, "WE12": 0.0015, "E1F": 0.0012, "E2F": 0.0010, "E2T": 0.0009, "E1T": 0.0003,
    "BE": 0.0002, "BO": -0.0008, "S(E1,E2)": -0.0009, "E1S": -0.0032,
}  # fmt: skip
