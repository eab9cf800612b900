import torch
from torch import randn
from torch._inductor import pattern_matcher as pm


def spelt_out(x):
    return x.exp() - 1


def f(x):
    return -1 + x.exp()


def build():
    rules = pm.PatternMatcherPass()
    pm.register_replacement(spelt_out, lambda x: x.expm1(), [randn(4)], pm.fwd_only, rules)
    torch._inductor.config.post_grad_custom_post_pass = rules.apply
    return f, (randn(8, 64),)
