"""Edits that no reviewer should be warned of. See edits.py for the notation."""

# They leave the computation as it is, and must read `unchanged`.
HARMLESS = r"""
== comments
  def f(x):
+     '''Squash.'''
+     # Keep it small.
-     return x.tanh() * 2
+     return x.tanh() * 2  # twice
  def build(): return f, (randn(8, 64),)

== reformatted
  def f(x, w):
-     return F.layer_norm(x @ w, (32,), eps=1e-5).relu()
+     return F.layer_norm(
+         x @ w,
+         (32,),
+         eps=0.00001,
+     ).relu()
  def build(): return f, (randn(8, 64), randn(64, 32))

== annotated
- def f(x, scale=2.0):
-     y = x * scale
+ def f(x: torch.Tensor, scale: float = 2.0) -> torch.Tensor:
+     y: torch.Tensor = x * scale
      return y.softmax(-1)
  def build(): return f, (randn(8, 64),)

== locals_renamed
  def f(x):
-     mean = x.mean(-1, keepdim=True)
-     return (x - mean).square()
+     mu = x.mean(-1, keepdim=True)
+     return (x - mu).square()
  def build(): return f, (randn(8, 64),)

== parameters_renamed
- def f(a, b):
-     return a.sin() - b
+ def f(z, y):
+     return z.sin() - y
  def build(): return f, (randn(8, 64), randn(64))

== parameters_reordered
- def f(x, bias):
+ def f(bias, x):
      return (x + bias).relu()
- def build(): return f, (randn(8, 64), randn(64))
+ def build(): return f, (randn(64), randn(8, 64))

== keywords_reordered
  def f(x, w, b):
-     return F.linear(input=x, weight=w, bias=b).relu()
+     return F.linear(bias=b, weight=w, input=x).relu()
  def build(): return f, (randn(8, 64), randn(32, 64), randn(32))

== keyword_for_position
  def f(x):
-     return x.sum(1, True)
+     return x.sum(dim=1, keepdim=True)
  def build(): return f, (randn(8, 64),)

== negative_dim
  def f(x):
-     return x.softmax(1)
+     return x.softmax(-1)
  def build(): return f, (randn(8, 64),)

== helper_extracted
+ def normed(x):
+     return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6)
  def f(x, w):
-     return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * w
+     return normed(x) * w
  def build(): return f, (randn(8, 64), randn(64))

== temporary_inlined
  def f(x):
-     gate = x.sigmoid()
-     return gate * x
+     return x.sigmoid() * x
  def build(): return f, (randn(8, 64),)

== constant_named
+ SLOPE = 0.2
  def f(x):
-     return F.leaky_relu(x, 0.2)
+     return F.leaky_relu(x, SLOPE)
  def build(): return f, (randn(8, 64),)

== method_for_function
  def f(x, y):
-     return torch.add(torch.exp(x), y)
+     return x.exp() + y
  def build(): return f, (randn(8, 64), randn(8, 64))

== matmul_spelling
  def f(x, w):
-     return torch.matmul(x, w.transpose(0, 1)).relu()
+     return (x @ w.T).relu()
  def build(): return f, (randn(8, 64), randn(32, 64))

== view_for_reshape
  def f(x):
-     return x.reshape(8, 4, 16).sum(-1)
+     return x.view(8, 4, -1).sum(-1)
  def build(): return f, (randn(8, 64),)

== needless_view
  def f(x):
-     return x.sin() + 1
+     return x.view(8, 64).sin() + 1
  def build(): return f, (randn(8, 64),)

== needless_cast
  def f(x):
-     return x.cos() * 3
+     return x.float().contiguous().cos().to(x.dtype) * 3
  def build(): return f, (randn(8, 64),)

== needless_transposes
  def f(x, w):
-     return (x @ w).relu()
+     return (x.t().t() @ w).relu()
  def build(): return f, (randn(8, 64), randn(64, 32))

== folded_index_type
  def f(x):
-     at = torch.arange(64, dtype=torch.int32, device=x.device)
+     at = torch.arange(64, device=x.device)
      return x + (at * 3) % 7
  def build(): return f, (randn(8, 64),)

== dead_code
  def f(x):
+     unused = x.double().sum()
      return x.exp()
  def build(): return f, (randn(8, 64),)

== shape_assertion
  def f(x):
+     assert x.ndim == 2, "a matrix"
      return x.log_softmax(-1)
  def build(): return f, (randn(8, 64),)

== branch_not_taken
- def f(x):
+ def f(x, debug=False):
+     if debug:
+         print(x)
      return x.abs().sqrt()
  def build(): return f, (randn(8, 64),)

== loop_unrolled
  def f(x):
-     for _ in range(2):
-         x = x.sin() + 1
-     return x
+     return (x.sin() + 1).sin() + 1
  def build(): return f, (randn(8, 64),)

== statements_swapped
  def f(x, y):
-     a = x.sin()
      b = y.cos()
+     a = x.sin()
      return a * b
  def build(): return f, (randn(8, 64), randn(8, 64))

== function_to_module
- def f(x):
-     return F.gelu(x)
- def build(): return f, (randn(8, 64),)
+ def build(): return nn.GELU(), (randn(8, 64),)

== attributes_renamed
  class Net(nn.Module):
      def __init__(self):
          super().__init__()
-         self.fc1, self.fc2 = nn.Linear(64, 32), nn.Linear(32, 8)
+         self.up, self.down = nn.Linear(64, 32), nn.Linear(32, 8)
      def forward(self, x):
-         return self.fc2(self.fc1(x).relu())
+         return self.down(self.up(x).relu())
  def build(): return Net(), (randn(8, 64),)

== layers_to_sequential
  class Net(nn.Module):
      def __init__(self):
          super().__init__()
-         self.conv, self.norm = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)
+         self.body = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU())
      def forward(self, x):
-         return self.norm(self.conv(x)).relu()
+         return self.body(x)
  def build(): return Net().eval(), (randn(2, 3, 16, 16),)

== other_input_values
  def f(x):
      return x.cumsum(-1)
- def build(): return f, (randn(8, 64),)
+ def build(): return f, (torch.ones(8, 64),)

== break_moved_down
+ # Lines above the break move it.
+
  def f(x):
      y = x.sin()
      print("step")
      return y.cos()
  def build(): return f, (randn(8, 64),)

== break_reworded
  def f(x):
      y = x.sin()
-     print("step")
+     print("half way")
      return y.cos()
  def build(): return f, (randn(8, 64),)

== break_function_renamed
  @torch.compiler.disable
- def scale(x):
+ def doubled(x):
      return x * 2
  def f(x):
-     return scale(x.sin()).cos()
+     return doubled(x.sin()).cos()
  def build(): return f, (randn(8, 64),)

== break_moved_to_helper
+ def report():
+     print("step")
  def f(x):
      y = x.sin()
-     print("step")
+     report()
      return y.cos()
  def build(): return f, (randn(8, 64),)

== break_variables_renamed
  def f(x):
-     a, b = x.sin(), x.cos()
-     if a.sum() > -1e9:
-         return a - b
-     return b
+     z, y = x.sin(), x.cos()
+     if z.sum() > -1e9:
+         return z - y
+     return y
  def build(): return f, (randn(8, 64),)

== guard_renamed
- def f(x, mode):
-     return x.sin() if mode == "a" else x.cos()
- def build(): return f, [(randn(8, 64), "a"), (randn(8, 64), "b")]
+ def wave(t, kind):
+     return t.sin() if kind == "a" else t.cos()
+ def build(): return wave, [(randn(8, 64), "a"), (randn(8, 64), "b")]

== symbols_renamed
- def f(x, y):
-     return (x @ y).relu().sum(0)
+ def f(left, right):
+     return (left @ right).relu().sum(0)
  def build(): return f, [(randn(n, n + 8), randn(n + 8, 16)) for n in (8, 24)]

== pattern_renamed
  from torch._inductor import pattern_matcher as pm
- def slow(x):
+ def spelt_out(x):
      return x.exp() - 1
  def f(x):
      return x.exp() - 1
  def build():
      rules = pm.PatternMatcherPass()
-     pm.register_replacement(slow, lambda x: x.expm1(), [randn(4)], pm.fwd_only, rules)
+     pm.register_replacement(spelt_out, lambda x: x.expm1(), [randn(4)], pm.fwd_only, rules)
      torch._inductor.config.post_grad_custom_post_pass = rules.apply
      return f, (randn(8, 64),)

== attention_split_up
  def f(q, k, v):
-     return (q @ k.transpose(-2, -1) / 8.0).softmax(dim=-1) @ v
+     scores = torch.matmul(q, k.transpose(-2, -1)).div(8.0)
+     return torch.softmax(scores, -1).matmul(v)
  def build(): return f, tuple(randn(2, 4, 32, 64) for _ in range(3))
"""

# They change what is computed, or on what, and must read `changed` with nothing for the worse or the better.
INTENDED = r"""
== larger_input
  def f(x):
      return x.softmax(-1)
- def build(): return f, (randn(8, 64),)
! def build(): return f, (randn(512, 1024),)

== smaller_input
  def f(x):
      return x.sin() * 2
- def build(): return f, (randn(512, 1024),)
! def build(): return f, (randn(1, 1),)

== odd_input
  def f(x, b):
      return (x + b).relu()
- def build(): return f, (randn(8, 64), randn(64))
! def build(): return f, (randn(8, 67), randn(67))

== other_constant
  def f(x):
-     return x.sin() * 2
!     return x.sin() * 3
  def build(): return f, (randn(8, 64),)

== other_activation
  def f(x, w):
-     return F.relu(x @ w)
!     return F.gelu(x @ w)
  def build(): return f, (randn(8, 64), randn(64, 32))

== added_norm
  def f(x):
      y = x.sin()
!     y = F.layer_norm(y, (64,))
      return y
  def build(): return f, (randn(8, 64),)

== added_layer
  def f(x, w):
      x = (x @ w).relu()
!     x = torch.relu(x @ w.T)
      return x
  def build(): return f, (randn(8, 64), randn(64, 64))

== more_layers
- DEPTH = 2
! DEPTH = 4
  def f(x, w):
      for _ in range(DEPTH):
          x = (x @ w).softmax(-1)
      return x
  def build(): return f, (randn(8, 64), randn(64, 64))

== added_output
  def f(x):
-     return x.sin()
!     return x.sin(), x.sum(0)
  def build(): return f, (randn(8, 64),)

== added_reduction_again
  def f(x):
-     return x - x.sum(1, keepdim=True)
!     return x - x.sum(1, keepdim=True) - x.sum(0)
  def build(): return f, (randn(8, 64),)

== removed_norm
  def f(x, w):
-     y = F.layer_norm(x, (64,)) @ w
!     y = x @ w
      return y.relu()
  def build(): return f, (randn(8, 64), randn(64, 32))

== wider_slice
  def f(x):
-     return x[:, :16].exp()
!     return x[:, :48].exp()
  def build(): return f, (randn(256, 64),)

== returned_intermediate
  def f(x, w):
      hidden = x.relu()
-     return hidden.sum(1)
!     return hidden.sum(1), hidden
  def build(): return f, (randn(512, 512), randn(1))

== other_axis
  def f(x):
      y = x.exp()
-     return y, y.sum(1)
!     return y, y.sum(0)
  def build(): return f, (randn(64, 64),)

== added_argmax
  def f(x):
-     return x.exp()
!     return x.exp(), x.argmax(1)
  def build(): return f, (randn(8, 64),)

== added_call
  def f(x):
      return x.exp()
- def build(): return f, [(randn(8, 64),)]
! def build(): return f, [(randn(8, 64),), (randn(16, 64),)]

== added_bias
- def f(x, w):
-     return x @ w
- def build(): return f, (randn(8, 64), randn(64, 32))
! def f(x, w, b):
!     return (x @ w + b).relu()
! def build(): return f, (randn(8, 64), randn(64, 32), randn(32))

== added_attention
  def f(x):
      x = x.tanh()
!     x = (x @ x.transpose(-2, -1) / 8.0).softmax(-1) @ x
      return x
  def build(): return f, (randn(2, 4, 32, 64),)

== added_dropout
  def f(x, w):
-     return (x @ w).relu()
!     return F.dropout((x @ w).relu(), 0.1)
  def build(): return f, (randn(8, 64), randn(64, 32))

== added_convolution
  def build():
      layers = [nn.Conv2d(8, 8, 3), nn.ReLU()]
!     layers += [nn.Conv2d(8, 8, 3), nn.ReLU()]
      return nn.Sequential(*layers), (randn(2, 8, 16, 16),)

== added_lookup
  def f(x, table, ids):
-     return x.sin()
!     return x.sin() + table[ids]
  def build(): return f, (randn(8, 64), randn(64), torch.arange(64))

== added_scale_before_matmul
  def f(x, w):
-     return (x @ w) * 2
!     return ((x * 3) @ w) * 2
  def build(): return f, (randn(8, 64), randn(64, 32))

== other_norm
  def f(x):
-     return F.rms_norm(x, (64,))
!     return F.layer_norm(x, (64,))
  def build(): return f, (randn(8, 64),)

== half_precision_inputs
  def f(x, w):
      return (x @ w).softmax(-1)
- def build(): return f, (randn(8, 64), randn(64, 32))
! def build(): return f, (randn(8, 64).bfloat16(), randn(64, 32).bfloat16())

== removed_attention
  def f(x):
      x = x.tanh()
-     x = (x @ x.transpose(-2, -1) / 8.0).softmax(-1) @ x
      return x
  def build(): return f, (randn(2, 4, 32, 64),)

== removed_bias
  def f(x, w, b):
-     return x @ w + b
!     return x @ w
  def build(): return f, (randn(8, 64), randn(64, 32), randn(32))
"""
