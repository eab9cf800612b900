"""Edits that make the generated code worse, each under `== name: kind`. See edits.py for the notation."""

HARMFUL = r"""
== break_print: graph-break
  def f(x):
      y = x.sin()
!     print("step")
      return y.cos()
  def build(): return f, (randn(8, 64),)

== break_branch: graph-break
  def f(x):
      y = x.exp()
!     if y.sum() > 0:
+         y = y * 2
      return y + 1
  def build(): return f, (randn(8, 64),)

== break_item: graph-break
  def f(x):
-     peak = x.abs().max()
!     peak = x.abs().max().item()
      return x / peak
  def build(): return f, (randn(8, 64),)

== break_in_loop: graph-break
  def steps(x):
      for _ in range(3):
          x = x.sin() + 1
!         print("step")
      return x
  def f(x):
      return steps(x * 2).cos()
  def build(): return f, (randn(8, 64),)

== break_nested: graph-break
  def inner(x):
      y = x.tanh()
!     print("inner")
      return y * 2
  def outer(x):
-     hidden = inner(x + 1)
-     return hidden.relu()
+     h = inner(x + 1)
+     return h.relu()
  def f(x):
      return outer(x * 3) - 1
  def build(): return f, (randn(8, 64),)

== break_disabled: graph-break
! @torch.compiler.disable
  def scale(x):
      return x * 2
  def f(x):
      return scale(x.sin()).cos()
  def build(): return f, (randn(8, 64),)

== break_by_flag: graph-break
- VERBOSE = False
! VERBOSE = True
  def f(x):
      y = x.sin()
      if VERBOSE:
          print("step")
      return y.cos()
  def build(): return f, (randn(8, 64),)

== break_second: graph-break
  def f(x):
+     # Two steps.
      y = x.sin()
      print("one")
      z = y.cos() * 2
!     print("two")
      return z.exp()
  def build(): return f, (randn(8, 64),)

== recompile_each_layer: recompile
  class Layer(nn.Module):
      def __init__(self, index):
          super().__init__()
          self.index = index
      def forward(self, x):
-         return x.sin() + 1
!         return x.sin() + self.index
  def run(layer, x):
      return layer(x)
  def build(): return run, [(Layer(i), randn(8, 64)) for i in range(4)]

== recompile_limit: recompile
  def f(x, name):
!     if name.startswith("skip"):
+         return x
      return x.sin()
  def build(): return f, [(randn(8, 64), f"layer{i}") for i in range(10)]

== recompile_on_shape: recompile
  def f(x):
-     return x.sin() * 2
!     return x.sin() * 2 if x.shape[0] > 10 else x.sin() * 2.0
  def build(): return f, [(randn(n, 64),) for n in (4, 6, 16)]

== fusion_opaque: fusion
! @torch.library.custom_op("edits::squash", mutates_args=())
  def squash(t: torch.Tensor) -> torch.Tensor:
      return t.tanh()
+ squash.register_fake(lambda t: torch.empty_like(t))
  def f(x):
      return squash(x.exp() + 1) * 3
  def build(): return f, (randn(8, 64),)

== fusion_reshape: fusion cpu
  def f(x):
      rows = x.view(-1, 16)
      top = rows.amax(dim=1, keepdim=True)
-     return (rows - top).half().view(x.shape), top
!     return (rows - top).view(x.shape).half(), top
  def build(): return f, (randn(16, 256),)

== fusion_capped: fusion
  def f(x):
      return x.sin(), x.cos(), x.exp()
  def build():
!     torch._inductor.config.max_fusion_size = 1
      return f, (randn(64, 64),)

== pattern_attention: pattern
  def f(q, k, v):
      scores = q @ k.transpose(-2, -1) / 8.0
-     weights = scores.softmax(dim=-1)
!     weights = (scores - scores.amax(-1, keepdim=True)).softmax(dim=-1)
      return weights @ v
  def build(): return f, tuple(randn(2, 4, 32, 64) for _ in range(3))

== pattern_own_pass: pattern
  from torch._inductor import pattern_matcher as pm
  def spelt_out(x):
      return x.exp() - 1
  def f(x):
-     return x.exp() - 1
!     return -1 + x.exp()
  def build():
      rules = pm.PatternMatcherPass()
      pm.register_replacement(spelt_out, lambda x: x.expm1(), [randn(4)], pm.fwd_only, rules)
      torch._inductor.config.post_grad_custom_post_pass = rules.apply
      return f, (randn(8, 64),)

== pattern_own_pass_edited: pattern
  from torch._inductor import pattern_matcher as pm
  def spelt_out(x):
-     return x.exp() - 1
!     return x.exp() + -1
  def f(x):
      return x.exp() - 1
  def build():
      rules = pm.PatternMatcherPass()
      pm.register_replacement(spelt_out, lambda x: x.expm1(), [randn(4)], pm.fwd_only, rules)
      torch._inductor.config.post_grad_custom_post_pass = rules.apply
      return f, (randn(8, 64),)

== pattern_sdpa_by_hand: pattern
  def f(q, k, v):
-     return F.scaled_dot_product_attention(q, k, v)
!     return ((q * 0.125) @ k.mT).softmax(-1) @ v
  def build(): return f, tuple(randn(2, 4, 32, 64) for _ in range(3))

== fallback_sort: fallback
  def f(x):
-     top = x.amax(dim=1)
!     top = x.sort(dim=1).values[:, -1]
      return top * 2
  def build(): return f, (randn(8, 1024),)

== fallback_polar: fallback
  def f(r, angle):
-     return r * angle.cos(), r * angle.sin()
!     return torch.view_as_real(torch.polar(r, angle)).unbind(-1)
  def build(): return f, (randn(8, 64), randn(8, 64))

== fallback_kthvalue: fallback
  def f(x):
-     return x.amin(dim=1)
!     return x.kthvalue(1, dim=1).values
  def build(): return f, (randn(8, 1024),)

== memory_not_in_place: memory
  def f(cache, slots, rows):
-     cache[slots] = rows
!     cache[:512][slots] = rows
      return rows * 2
  def build(): return f, (randn(1024, 256), torch.tensor([3, 40]), randn(2, 256))

== memory_clone: memory
  def f(x, w):
-     return x @ w, x
!     return x @ w, x.clone()
  def build(): return f, (randn(512, 512), randn(512, 64))

== memory_repeat: memory
  def f(x, w):
-     keys = w.expand(16, -1, -1)
!     keys = w.repeat(16, 1, 1)
      return torch.bmm(x, keys)
  def build(): return f, (randn(16, 64, 128), randn(1, 128, 128))

== layout_contiguous: layout
  def f(x, w):
-     return (x @ w).t()
!     return (x @ w).t().contiguous()
  def build(): return f, (randn(256, 64), randn(64, 512))

== layout_contiguous_input: layout
  def f(x, w):
-     return x.transpose(0, 1) @ w
!     return x.transpose(0, 1).contiguous() @ w
  def build(): return f, (randn(8, 16, 64), randn(64, 32))

== layout_transposed_store: layout
  def f(x):
-     return x.t().sin()
!     return x.t().sin().contiguous()
  def build(): return f, (randn(256, 512),)

== dtype_cast: dtype
  def f(x):
-     shifted = x - x.amax(-1, keepdim=True)
-     total = shifted.exp().sum(-1)
+     centred = x - x.amax(-1, keepdim=True)
!     total = centred.double().exp().sum(-1).float()
      return total
  def build(): return f, (randn(8, 64),)

== dtype_constant: dtype
- COMPUTE = torch.float32
! COMPUTE = torch.float64
  def f(x):
-     return x.to(COMPUTE).sin().to(x.dtype)
+     wide = x.to(COMPUTE)
+     return torch.sin(wide).to(x.dtype)
  def build(): return f, (randn(8, 64),)

== dtype_attribute: dtype
  class Scale(nn.Module):
      def __init__(self):
          super().__init__()
-         self.label = "a"
+         self.label = "b"
          self.shift = 1
-         self.gain = torch.ones(64)
!         self.gain = torch.ones(64, dtype=torch.double)
      def forward(self, x):
          return (x * self.gain + self.shift).float()
  def build(): return Scale(), (randn(8, 64),)

== dtype_matmul_upcast: dtype
  def f(x, w):
-     return (x @ w).relu()
!     return (x.float() @ w.float()).relu().to(x.dtype)
  def build(): return f, (randn(64, 128).bfloat16(), randn(128, 64).bfloat16())

== dtype_promoted: dtype
  def f(x):
-     return x * torch.ones(64, dtype=x.dtype, device=x.device).cos()
!     return x * torch.ones(64, device=x.device).cos()
  def build(): return f, (randn(256, 64).bfloat16(),)

== index_cast: index-width
  def f(table, ids):
-     rows = ids * 2 + 1
!     rows = ids.long() * 2 + 1
      return table[rows], rows
  def build(): return f, (randn(64, 32), torch.arange(16, dtype=torch.int32))

== index_input: index-width
  def f(table, ids):
      return table[ids] * 2
  def build():
      table = randn(64, 32)
-     ids = torch.arange(16, dtype=torch.int32)
!     ids = torch.arange(16)
      return f, (table, ids)

== vector_int16: vectorization cpu
  def f(x):
-     steps = (x * 100).to(torch.int32)
!     steps = (x * 100).to(torch.int16)
      return steps.float() / 100
  def build(): return f, (randn(64, 64),)

== vector_off: vectorization cpu
  def f(x):
      return x.sin() * 2
  def build():
!     torch._inductor.config.cpp.simdlen = 1
      return f, (randn(64, 64),)

== vector_strided: vectorization cpu
  def f(x):
-     return x[:, :64] * 2 + x[:, 64:]
!     return x[:, ::2] * 2 + x[:, 1::2]
  def build(): return f, (randn(64, 128),)

== parallel_lost: parallelism cpu
  def f(x):
      return x.sin() * 2
  def build():
!     torch._inductor.config.cpp.min_chunk_size = 1 << 30
      return f, (randn(512, 512),)

== parallel_inside_loop: parallelism cpu
  def f(x):
-     return x.sum(dim=(0, 1))
!     return x.sum(dim=1)
  def build(): return f, (randn(2, 1 << 18),)

== break_tolist: graph-break
  def f(x, lengths):
      y = x.softmax(-1)
-     return y * lengths[:, None]
!     return y * torch.tensor(lengths.tolist())[:, None]
  def build(): return f, (randn(4, 64), randn(4))

== break_mask: graph-break
  def f(x):
      y = x.tanh()
-     return torch.where(y > 0, y, 0).sum()
!     return y[y > 0].sum()
  def build(): return f, (randn(8, 64),)

== break_at_the_end: graph-break
  def f(x):
      y = x.tanh()
!     print(y.shape)
      return y
  def build(): return f, (randn(8, 64),)

== break_in_layers: graph-break
  class Layer(nn.Module):
      def __init__(self):
          super().__init__()
          self.linear = nn.Linear(32, 32)
      def forward(self, x):
          x = self.linear(x).relu()
!         if torch.isnan(x).any():
+             raise ValueError("nan")
          return x * 0.5
  class Net(nn.Module):
      def __init__(self):
          super().__init__()
          self.layers = nn.ModuleList(Layer() for _ in range(3))
      def forward(self, x):
          for layer in self.layers:
              x = layer(x)
          return x
  def build(): return Net(), (randn(8, 32),)

== recompile_counter: recompile
  class Step(nn.Module):
      def __init__(self):
          super().__init__()
          self.calls = 0
      def forward(self, x):
!         self.calls += 1
          return x.sin()
  def build(): return Step(), [(randn(8, 64),)] * 3

== recompile_float: recompile
  def f(x, rate):
      return x * rate
  def build():
-     return f, [(randn(8, 64), torch.tensor(rate)) for rate in (0.1, 0.2, 0.3)]
!     return f, [(randn(8, 64), rate) for rate in (0.1, 0.2, 0.3)]

== fusion_through_cat: fusion
  def f(x):
-     y = x.sin() * 2
!     y = torch.cat([x[:, :16].sin() * 2, x[:, 16:].sin() * 2], 1)
      return y, y.sum(1)
  def build(): return f, (randn(64, 64),)

== fusion_transposed_reduction: fusion
  def f(x):
      y = x - x.amax(1, keepdim=True)
-     return y.exp().sum(1)
!     return y.exp().t().contiguous().sum(1)
  def build(): return f, (randn(64, 64),)

== pattern_bias_late: pattern cpu
  def f(x, w, b):
-     return x @ w + b
!     return (x @ w).t().add(b[:, None]).t()
  def build(): return f, (randn(32, 64), randn(64, 32), randn(32))

== pattern_scale_as_tensor: pattern
  class Attention(nn.Module):
      def __init__(self):
          super().__init__()
-         self.scale = 0.125
!         self.scale = torch.full((4, 1, 1), 0.125)
      def forward(self, q, k, v):
          scores = (q @ k.transpose(-2, -1)) * self.scale
          return scores.softmax(dim=-1) @ v
  def build(): return Attention(), tuple(randn(2, 4, 32, 64) for _ in range(3))

== fallback_topk: fallback
  def f(x):
-     return (x * 2).max(dim=1).values + 1
!     return (x * 2).topk(1, dim=1).values[:, 0] + 1
  def build(): return f, (randn(8, 1024),)

== fallback_rotary: fallback
  def f(x, cos, sin):
-     a, b = x.unflatten(-1, (-1, 2)).unbind(-1)
-     return torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(-2)
!     z = torch.view_as_complex(x.unflatten(-1, (-1, 2))) * torch.complex(cos, sin)
!     return torch.view_as_real(z).flatten(-2)
  def build(): return f, (randn(8, 64), randn(8, 32), randn(8, 32))

== memory_out_of_place: memory
  def f(x, y):
-     x.add_(y)
-     return x
!     return x + y
  def build(): return f, (randn(256, 256), randn(256, 256))

== memory_defensive_clone: memory
  def f(cache, at, rows):
!     cache = cache.clone()
      cache[at] = rows
      return cache
  def build(): return f, (randn(1024, 256), torch.tensor([3, 40]), randn(2, 256))

== layout_reshape: layout
  def f(x, w):
-     return x.reshape(-1, 64) @ w
!     return x.transpose(0, 1).reshape(-1, 64) @ w
  def build(): return f, (randn(8, 16, 64), randn(64, 32))

== layout_slice_packed: layout
  def f(x, w):
-     return x[:, :64] @ w
!     return x[:, :64].contiguous() @ w
  def build(): return f, (randn(128, 128), randn(64, 32))

== layout_input_transposed: layout
  def f(x, y):
      return x + y
  def build():
      x = randn(256, 256)
-     y = randn(256, 256)
!     y = randn(256, 256).t()
      return f, (x, y)

== dtype_numpy_table: dtype
  import numpy
  class Wave(nn.Module):
      def __init__(self):
          super().__init__()
-         table = numpy.linspace(0, 1, 64, dtype="float32")
!         table = numpy.linspace(0, 1, 64)
          self.register_buffer("table", torch.tensor(table))
      def forward(self, x):
          return (x * self.table).sin().float()
  def build(): return Wave(), (randn(8, 64),)

== dtype_argument: dtype
  class Scale(nn.Module):
      def __init__(self, dtype):
          super().__init__()
          self.gain = nn.Parameter(torch.ones(64, dtype=dtype))
      def forward(self, x):
          return (x * self.gain).to(x.dtype)
- def build(): return Scale(torch.float32), (randn(8, 64),)
! def build(): return Scale(torch.float64), (randn(8, 64),)

== dtype_accumulator: dtype
  def f(x):
-     return x.sum(1)
!     return x.sum(1, dtype=torch.float64).float()
  def build(): return f, (randn(8, 64),)

== vector_gather: vectorization cpu
  def f(x):
-     return x.sin().exp().tanh().cos()
!     return x.flip(1).sin().exp().tanh().cos()
  def build(): return f, (randn(64, 64),)

== vector_special: vectorization cpu
  def f(x):
-     return torch.special.erf(x) * 2
!     return torch.special.bessel_j0(x) * 2
  def build(): return f, (randn(64, 64),)

== parallel_one_thread: parallelism cpu
  def f(x):
      return x.softmax(-1)
  def build():
!     torch._inductor.config.cpp.threads = 1
      return f, (randn(512, 512),)

== parallel_few_rows: parallelism cpu
  def f(x):
-     return x.view(512, -1).amax(1)
!     return x.view(2, -1).amax(1)
  def build(): return f, (randn(1 << 19),)

== vector_misaligned: vectorization cuda
  def f(x):
      return x * 2
  def build():
      flat = randn(4097)
-     return f, (flat[:4096],)
!     return f, (flat[1:],)

== parallel_unsplit: parallelism cuda
  def f(x):
      return x.sum()
  def build():
!     torch._inductor.config.split_reductions = False
      return f, (randn(1 << 22),)
"""
