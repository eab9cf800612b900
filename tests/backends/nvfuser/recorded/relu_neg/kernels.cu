// Codegen generated code
__global__ void nvfuser_pointwise_f0_c1_r0_g0(Tensor<float, 2, 2> T0, Tensor<float, 2, 2> T2) {
  nvfuser_index_t i0;
  i0 = ((nvfuser_index_t)threadIdx.x) + (128 * ((nvfuser_index_t)blockIdx.x));
  if ((i0 < (T0.logical_size[0LL] * T0.logical_size[1LL]))) {
    Array<float, 1, 1> T3;
    T3[0] = 0;
    T3[0]
       = T0[i0];
    Array<float, 1, 1> T1;
    T1[0]
       = -T3[0];
    Array<float, 1, 1> T4;
    T4[0]
       = relu(T1[0]);
    T2[i0]
       = T4[0];
  }
}
