"""A solution that folds the scale into the matrix product."""

import torch


class ModelNew(torch.nn.Module):
    def __init__(self, width, scale):
        super().__init__()
        self.linear, self.scale = torch.nn.Linear(width, width), scale

    def forward(self, x):
        return torch.addmm(self.linear.bias, x, self.linear.weight.T, beta=self.scale, alpha=self.scale).relu_()
