// A stand-in for the CUDA runtime and driver. It answers questions about one card, serves host memory as the card's,
// and runs nothing. library.py defines the CARD_ macros, and builds this against the headers of torch's own CUDA.
//
// Callers pass more arguments than some of these functions name, which the C calling convention allows.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "driver_types.h"

#define SUCCEEDS(name) int name(void) { return 0; }
#define GIVES(name, value) int name(int *out) { *out = value; return 0; }
#define GIVES_A_HANDLE(name) int name(void **out) { *out = malloc(1); return 0; }

// Kernels that native code has launched, and whose results are therefore missing.
long codegen_diff_launches;

int cudaLaunchKernel(void) { return codegen_diff_launches++, 0; }
int __cudaLaunchKernel(void) { return cudaLaunchKernel(); }
int cudaLaunchKernelExC(void) { return cudaLaunchKernel(); }
GIVES_A_HANDLE(__cudaGetKernel)
SUCCEEDS(cudaFuncSetAttribute)

// Kernels that NVRTC compiles, as TorchScript's fusers have it do.
int cuGetExportTable(void) { return cudaErrorNotSupported; }  // NVRTC asks, and does without.
int cuLaunchKernel(void) { return cudaLaunchKernel(); }
GIVES_A_HANDLE(cuModuleLoadData)
GIVES_A_HANDLE(cuModuleGetFunction)
GIVES(cuOccupancyMaxActiveBlocksPerMultiprocessor, 16)
SUCCEEDS(cuModuleUnload)

// The card.
SUCCEEDS(cuInit)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(cudaPeekAtLastError)
SUCCEEDS(cudaDeviceSynchronize)
SUCCEEDS(cudaProfilerStart)
SUCCEEDS(cudaProfilerStop)
GIVES(cudaGetDeviceCount, 1)
GIVES(cudaGetDevice, 0)
GIVES(cudaDriverGetVersion, CARD_CUDA)
GIVES(cuDriverGetVersion, CARD_CUDA)
GIVES_A_HANDLE(cuCtxGetCurrent)

int cudaSetDevice(int device) { return device ? cudaErrorInvalidDevice : 0; }

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
  *flags = 0;
  *active = 1;
  return 0;
}

int cudaGetDeviceProperties(struct cudaDeviceProp *card, int device) {
  *card = (struct cudaDeviceProp){
      .name = CARD_NAME,
      .major = CARD_MAJOR,
      .minor = CARD_MINOR,
      .multiProcessorCount = CARD_MULTIPROCESSORS,
      .totalGlobalMem = CARD_MEMORY,
      .l2CacheSize = CARD_L2_CACHE,
      .memoryBusWidth = CARD_MEMORY_BUS_BITS,
      .sharedMemPerBlock = 48 << 10,
      .sharedMemPerBlockOptin = CARD_SHARED_MEMORY,
      .sharedMemPerMultiprocessor = CARD_MULTIPROCESSOR_SHARED_MEMORY,
      .reservedSharedMemPerBlock = CARD_MULTIPROCESSOR_RESERVED_SHARED_MEMORY,
      .totalConstMem = 64 << 10,
      .regsPerBlock = 64 << 10,
      .regsPerMultiprocessor = CARD_MULTIPROCESSOR_REGISTERS,
      .warpSize = CARD_MULTIPROCESSOR_WARP_SIZE,
      .maxThreadsPerBlock = 1024,
      .maxThreadsPerMultiProcessor = CARD_MULTIPROCESSOR_THREADS,
      .maxBlocksPerMultiProcessor = CARD_MULTIPROCESSOR_BLOCKS,
      .maxThreadsDim = {1024, 1024, 64},
      .maxGridSize = {0x7fffffff, 0xffff, 0xffff},
      .unifiedAddressing = 1,
      .cooperativeLaunch = 1,
  };
  return device ? cudaErrorInvalidDevice : 0;
}

// CUDA 12's name for it.
int cudaGetDeviceProperties_v2(struct cudaDeviceProp *card, int device) { return cudaGetDeviceProperties(card, device); }

int cudaDeviceGetAttribute(int *out, enum cudaDeviceAttr attribute) {
  switch (attribute) {
    case cudaDevAttrClockRate: return *out = CARD_CLOCK_KHZ, 0;
    case cudaDevAttrMemoryClockRate: return *out = CARD_MEMORY_CLOCK_KHZ, 0;
    case cudaDevAttrComputeCapabilityMajor: return *out = CARD_MAJOR, 0;
    case cudaDevAttrComputeCapabilityMinor: return *out = CARD_MINOR, 0;
    case cudaDevAttrMultiProcessorCount: return *out = CARD_MULTIPROCESSORS, 0;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return *out = CARD_SHARED_MEMORY, 0;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return *out = CARD_MULTIPROCESSOR_SHARED_MEMORY, 0;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return *out = CARD_MULTIPROCESSOR_THREADS, 0;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return *out = CARD_MULTIPROCESSOR_BLOCKS, 0;
    default: return cudaErrorNotSupported;
  }
}

// Memory. A page costs nothing until it is written, so a model may be larger than the host's memory. torch's
// allocator keeps what it is given, so nothing is returned.
SUCCEEDS(cudaFree)
SUCCEEDS(cudaFreeHost)
SUCCEEDS(cudaHostRegister)
SUCCEEDS(cudaHostUnregister)

int cudaMalloc(void **out, size_t size) {
  *out = mmap(0, size ? size : 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return *out == MAP_FAILED ? cudaErrorMemoryAllocation : 0;
}

static struct Pinned { char *start, *end; struct Pinned *next; } *pinned;

int cudaHostAlloc(void **out, size_t size) {
  int status = cudaMalloc(out, size);
  if (status) return status;
  struct Pinned *block = malloc(sizeof *block);
  *block = (struct Pinned){*out, (char *)*out + size, pinned};
  pinned = block;
  return 0;
}

int cudaPointerGetAttributes(struct cudaPointerAttributes *out, char *pointer) {
  memset(out, 0, sizeof *out);
  for (struct Pinned *block = pinned; block; block = block->next)
    if (block->start <= pointer && pointer < block->end) out->type = cudaMemoryTypeHost;
  return 0;
}

int cudaMemGetInfo(size_t *available, size_t *total) { return *available = *total = CARD_MEMORY, 0; }
int cudaMemcpy(void *to, const void *from, size_t size) { return memmove(to, from, size), 0; }
int cudaMemcpyAsync(void *to, const void *from, size_t size) { return memmove(to, from, size), 0; }
int cudaMemsetAsync(void *to, int byte, size_t size) { return memset(to, byte, size), 0; }

// Streams and events.
GIVES_A_HANDLE(cudaStreamCreateWithPriority)
GIVES_A_HANDLE(cudaEventCreateWithFlags)
SUCCEEDS(cudaStreamSynchronize)
SUCCEEDS(cudaStreamQuery)
SUCCEEDS(cudaStreamWaitEvent)
SUCCEEDS(cudaThreadExchangeStreamCaptureMode)
SUCCEEDS(cudaEventRecord)
SUCCEEDS(cudaEventRecordWithFlags)
SUCCEEDS(cudaEventQuery)
SUCCEEDS(cudaEventSynchronize)
SUCCEEDS(cudaEventDestroy)

int cudaDeviceGetStreamPriorityRange(int *least, int *greatest) { return *least = 0, *greatest = -5, 0; }
int cudaStreamGetPriority(void *stream, int *out) { return *out = 0, 0; }
int cudaStreamIsCapturing(void *stream, int *status) { return *status = cudaStreamCaptureStatusNone, 0; }
int cudaStreamGetCaptureInfo(void *stream, int *status) { return cudaStreamIsCapturing(stream, status); }
int cudaStreamGetCaptureInfo_v2(void *stream, int *status) { return cudaStreamIsCapturing(stream, status); }
