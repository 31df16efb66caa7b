"""A problem in KernelBench's style: a linear layer, a scale and a ReLU."""

import torch


class Model(torch.nn.Module):
    def __init__(self, width, scale):
        super().__init__()
        self.linear, self.scale = torch.nn.Linear(width, width), scale

    def forward(self, x):
        return torch.relu(self.linear(x) * self.scale)


def get_init_inputs():
    return [256, 0.5]


def get_inputs():
    return [torch.randn(128, 256)]
