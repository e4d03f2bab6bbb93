from fastcrf._native.training.online import Learner, OnlineWeights

class GradientDescent(Learner):
    def __init__(self, weights: OnlineWeights, first_rate: float, penalty: float) -> None: ...
