// Codegen generated code
__global__ void nvfuser_reduction_f0_c1_r0_g0(Tensor<float, 2, 2> T3, Tensor<float, 1, 1> T4) {
  alignas(128) extern __shared__ char array[];
  void* shared_mem = array;
  NVFUSER_DEFINE_MAGIC_ZERO;
  nvfuser_index_t i0;
  i0 = ceilDiv((ceilDiv(T3.logical_size[0LL], ((nvfuser_index_t)blockDim.y))), 32);
  nvfuser_index_t i1;
  i1 = ((nvfuser_index_t)blockDim.x) * ((nvfuser_index_t)blockIdx.x);
  nvfuser_index_t i2;
  i2 = ((T3.logical_size[1LL] * ((nvfuser_index_t)threadIdx.y)) + ((nvfuser_index_t)threadIdx.x)) + i1;
  nvfuser_index_t i3;
  i3 = ((nvfuser_index_t)blockDim.y) * 32;
  nvfuser_index_t i4;
  i4 = i3 * T3.logical_size[1LL];
  nvfuser_index_t i5;
  i5 = ((nvfuser_index_t)blockDim.y) * T3.logical_size[1LL];
  nvfuser_index_t i6;
  i6 = ((nvfuser_index_t)threadIdx.x) + i1;
  bool b7;
  b7 = i6 < T3.logical_size[1LL];
  nvfuser_index_t i8;
  i8 = (((nvfuser_index_t)blockDim.y) * 31) + ((nvfuser_index_t)threadIdx.y);
  nvfuser_index_t i9;
  i9 = (-T3.logical_size[0LL]) + ((nvfuser_index_t)threadIdx.y);
  Array<float, 1, 1> T7;
  T7[0] = 0.000000000e+00f;
  #pragma unroll 1
  for(nvfuser_index_t i10 = 0; i10 < i0; ++i10) {
    nvfuser_index_t i11;
    i11 = i2 + (i4 * i10);
    nvfuser_index_t i12;
    i12 = i3 * i10;
    nvfuser_index_t i13;
    i13 = i9 + i12;
    if ((b7 && ((i8 + i12) < T3.logical_size[0LL]))) {
      Array<float, 32, 1> T5;
      #pragma unroll
      for(nvfuser_index_t i14 = 0; i14 < 32; ++i14) {
        T5[i14] = 0.000000000e+00f;
      }
      NVFUSER_UPDATE_MAGIC_ZERO;
      #pragma unroll
      for(nvfuser_index_t i14 = 0; i14 < 32; ++i14) {
        T5[i14]
           = T3[(i11 + (i5 * (i14 + nvfuser_zero)))];
      }
      NVFUSER_UPDATE_MAGIC_ZERO;
      #pragma unroll
      for(nvfuser_index_t i15 = 0; i15 < 32; ++i15) {
        T7[0]
          = T7[0]
          + T5[i15];
      }
      NVFUSER_UPDATE_MAGIC_ZERO;
    } else {
      Array<float, 32, 1> T5;
      #pragma unroll
      for(nvfuser_index_t i14 = 0; i14 < 32; ++i14) {
        T5[i14] = 0.000000000e+00f;
      }
      NVFUSER_UPDATE_MAGIC_ZERO;
      #pragma unroll
      for(nvfuser_index_t i14 = 0; i14 < 32; ++i14) {
        nvfuser_index_t i16;
        i16 = i14 + nvfuser_zero;
        if ((b7 && (i13 < (-(((nvfuser_index_t)blockDim.y) * i16))))) {
          T5[i14]
             = T3[(i11 + (i5 * i16))];
        }
      }
      NVFUSER_UPDATE_MAGIC_ZERO;
      #pragma unroll
      for(nvfuser_index_t i15 = 0; i15 < 32; ++i15) {
        T7[0]
          = T7[0]
          + T5[i15];
      }
      NVFUSER_UPDATE_MAGIC_ZERO;
    }
  }
  Array<float, 1, 1> T6;
  T6[0] = 0.000000000e+00f;
  blockReduce<false, true, false, true>(T6[0], T7[0], [](float &a, float b) { a = a + b; }, static_cast<float*>(shared_mem), true, true, float(0.000000000e+00f), DefaultBlockDim());
  if (((((nvfuser_index_t)threadIdx.y) == 0) && b7)) {
    T4[i6]
       = T6[0];
  }
}

// Codegen generated code
__global__ void nvfuser_reduction_f0_c1_r0_g1(Tensor<float, 3, 3> T0, Tensor<float, 2, 2> T3) {
  alignas(128) extern __shared__ char array[];
  void* shared_mem = array;
  nvfuser_index_t i0;
  i0 = ceilDiv((ceilDiv(T0.logical_size[2LL], 4)), ((nvfuser_index_t)blockDim.x));
  nvfuser_index_t i1;
  i1 = 4 * ((nvfuser_index_t)threadIdx.x);
  nvfuser_index_t i2;
  i2 = (i1 + (T0.logical_size[2LL] * ((nvfuser_index_t)threadIdx.y))) + ((((nvfuser_index_t)blockDim.y) * T0.logical_size[2LL]) * ((nvfuser_index_t)blockIdx.x));
  nvfuser_index_t i3;
  i3 = 4 * ((nvfuser_index_t)blockDim.x);
  nvfuser_index_t i4;
  i4 = ((nvfuser_index_t)threadIdx.y) + (((nvfuser_index_t)blockDim.y) * ((nvfuser_index_t)blockIdx.x));
  bool b5;
  b5 = i4 < (T0.logical_size[0LL] * T0.logical_size[1LL]);
  nvfuser_index_t i6;
  i6 = 3 + i1;
  Array<float, 1, 1> T7;
  T7[0] = 0.000000000e+00f;
  #pragma unroll 1
  for(nvfuser_index_t i7 = 0; i7 < i0; ++i7) {
    nvfuser_index_t i8;
    i8 = i3 * i7;
    nvfuser_index_t i9;
    i9 = i2 + i8;
    bool b10;
    b10 = b5 && ((i6 + i8) < T0.logical_size[2LL]);
    if (b10) {
      Array<float, 4, 4> T5;
      T5.set(float(0));
      loadGlobalToLocal<float, /*vec_size=*/4, /*is_volatile=*/false, CacheOp::Streaming>(&T5[0],  &T0[i9]);
      #pragma unroll
      for(nvfuser_index_t i11 = 0; i11 < 4; ++i11) {
        Array<float, 1, 1> T1;
        T1[0]
           = -T5[i11];
        Array<float, 1, 1> T2;
        T2[0]
           = expf(T1[0]);
        T7[0]
          = T7[0]
          + T2[0];
      }
    } else {
      Array<float, 4, 4> T5;
      T5.set(float(0));
      if (b10) {
        loadGlobalToLocal<float, /*vec_size=*/4, /*is_volatile=*/false, CacheOp::Streaming>(&T5[0],  &T0[i9]);
      }
      #pragma unroll
      for(nvfuser_index_t i11 = 0; i11 < 4; ++i11) {
        Array<float, 1, 1> T1;
        T1[0]
           = -T5[i11];
        Array<float, 1, 1> T2;
        T2[0]
           = expf(T1[0]);
        if (b10) {
          T7[0]
            = T7[0]
            + T2[0];
        }
      }
    }
  }
  Array<float, 1, 1> T6;
  T6[0] = 0.000000000e+00f;
  warp::warpReduceTIDX<false, true>(T6[0], T7[0], [](float &a, float b) { a = a + b; }, static_cast<float*>(shared_mem), true, static_cast<float>(0.000000000e+00f), DefaultBlockDim());
  if (((((nvfuser_index_t)threadIdx.x) == 0) && b5)) {
    T3[i4]
       = T6[0];
  }
}
