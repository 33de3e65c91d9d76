// runtime_calls launch|upload COUNT [racy]: prints the seconds that one step takes.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

__global__ void add(float* sum, const float* a, const float* b) { sum[0] = a[0] + b[0]; }

int main(int argc, char** argv) {
  constexpr int kSlots = 4;
  constexpr size_t kBytes = 2048;
  constexpr int kLaunchesPerWait = 300;
  const bool isLaunch = std::strcmp(argv[1], "launch") == 0;
  const int count = std::atoi(argv[2]);
  const bool isRacy = argc > 3;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  float* onDevice[kSlots];
  float* pinned[kSlots];
  cudaEvent_t sent[kSlots];
  for (int i = 0; i < kSlots; ++i) {
    cudaMalloc(&onDevice[i], kBytes);
    cudaMallocHost(&pinned[i], kBytes);
    cudaEventCreate(&sent[i]);
  }

  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < count; ++step) {
    const int slot = step % kSlots;
    if (isLaunch) {
      add<<<1, 1, 0, stream>>>(onDevice[slot], onDevice[(slot + 1) % kSlots], isRacy ? pinned[0] : onDevice[(slot + 2) % kSlots]);
      if (isRacy) pinned[0][0] = static_cast<float>(step);
      if ((step + 1) % kLaunchesPerWait == 0) cudaStreamSynchronize(stream);
    } else {
      if (!isRacy) cudaEventSynchronize(sent[slot]);
      pinned[slot][0] = static_cast<float>(step);
      cudaMemcpyAsync(onDevice[slot], pinned[slot], kBytes, cudaMemcpyHostToDevice, stream);
      cudaEventRecord(sent[slot], stream);
    }
  }
  cudaStreamSynchronize(stream);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%g\n", elapsed.count() / count);
}
