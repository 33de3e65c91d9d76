#pragma once

// The functions of CUDA that hostfence implements. Any other name in front/names stops the virtual
// runtime.
//
// A FOLLOW row is checked on a real runtime too, so its handler takes every argument. An ANSWER row
// is for the virtual runtime alone, and its handler may leave the last ones out. A name stands for
// its twins for the per-thread default stream as well. The engine tests compile the rows against
// the vendor's headers, but for those marked as not in them.

#define HOSTFENCE_CUDA_RUNTIME(FOLLOW, ANSWER)                               \
  ANSWER(cudaGetDeviceCount, deviceCount)                                    \
  ANSWER(cudaGetDevice, getDevice)                                           \
  FOLLOW(cudaSetDevice, setDevice)                                           \
  ANSWER(cudaDeviceGetAttribute, deviceAttribute)                            \
  ANSWER(cudaDeviceGetPCIBusId, pciAddress)                                  \
  ANSWER(cudaDeviceCanAccessPeer, canAccessPeer)                             \
  ANSWER(cudaDeviceGetStreamPriorityRange, priorityRange)                    \
  ANSWER(cudaSetDeviceFlags, succeed)                                        \
  ANSWER(cudaDeviceSetLimit, succeed)                                        \
  ANSWER(cudaDeviceSetCacheConfig, succeed)                                  \
  ANSWER(cudaDeviceEnablePeerAccess, succeed)                                \
  ANSWER(cudaDeviceDisablePeerAccess, succeed)                               \
  ANSWER(cudaGetDeviceFlags, answer<0U>)                                     \
  ANSWER(cudaRuntimeGetVersion, runtimeVersion)                              \
  ANSWER(cudaDriverGetVersion, driverVersion)                                \
  FOLLOW(cudaDeviceSynchronize, synchronizeDevice)                           \
  FOLLOW(cudaDeviceReset, resetDevice)                                       \
  ANSWER(cudaGetErrorName, errorName)                                        \
  ANSWER(cudaGetErrorString, errorText)                                      \
  ANSWER(cudaGetLastError, takeLastError)                                    \
  ANSWER(cudaPeekAtLastError, peekAtLastError)                               \
  FOLLOW(cudaMalloc, allocate<Device>)                                       \
  FOLLOW(cudaMallocHost, allocate<Pinned>)                                   \
  FOLLOW(cudaHostAlloc, allocateWithFlags<Pinned>)                           \
  FOLLOW(cudaMallocManaged, allocateWithFlags<Managed>)                      \
  FOLLOW(cudaMallocPitch, allocatePitched)                                   \
  FOLLOW(cudaMalloc3D, allocate3d)                                           \
  FOLLOW(cudaMallocAsync, allocateOnStream)                                  \
  FOLLOW(cudaMallocFromPoolAsync, allocateFromPool)                          \
  FOLLOW(cudaHostRegister, registerHost)                                     \
  FOLLOW(cudaHostUnregister, free<Registered, Registered>)                   \
  FOLLOW(cudaFreeHost, free<Pinned, Pinned>)                                 \
  FOLLOW(cudaFreeAsync, freeOnStream)                                        \
  FOLLOW(cudaMemGetInfo, memoryInfo)                                         \
  ANSWER(cudaHostGetDevicePointer, devicePointerOf)                          \
  ANSWER(cudaHostGetFlags, hostFlags)                                        \
  ANSWER(cudaDeviceGetDefaultMemPool, makeHandle)                            \
  ANSWER(cudaDeviceGetMemPool, makeHandle)                                   \
  ANSWER(cudaMemPoolCreate, makeHandle)                                      \
  ANSWER(cudaMemPoolGetAttribute, poolAttribute)                             \
  ANSWER(cudaMemPoolSetAttribute, succeed)                                   \
  ANSWER(cudaMemPoolSetAccess, succeed)                                      \
  ANSWER(cudaMemPoolTrimTo, succeed)                                         \
  ANSWER(cudaMemPoolDestroy, succeed)                                        \
  ANSWER(cudaMemAdvise, succeed)                                             \
  FOLLOW(cudaMemcpy, copy)                                                   \
  FOLLOW(cudaMemcpyAsync, copyAsync)                                         \
  FOLLOW(cudaMemcpy2D, copy2d)                                               \
  FOLLOW(cudaMemcpy2DAsync, copy2dAsync)                                     \
  FOLLOW(cudaMemcpy3D, copy3d)                                               \
  FOLLOW(cudaMemcpy3DAsync, copy3dAsync)                                     \
  FOLLOW(cudaMemcpyPeer, copyPeer)                                           \
  FOLLOW(cudaMemcpyPeerAsync, copyPeerAsync)                                 \
  FOLLOW(cudaMemcpyToSymbol, copyToVariable)                                 \
  FOLLOW(cudaMemcpyToSymbolAsync, copyToVariableAsync)                       \
  FOLLOW(cudaMemcpyFromSymbol, copyFromVariable)                             \
  FOLLOW(cudaMemcpyFromSymbolAsync, copyFromVariableAsync)                   \
  ANSWER(cudaGetSymbolAddress, variableAddress)                              \
  ANSWER(cudaGetSymbolSize, variableSize)                                    \
  FOLLOW(cudaMemset, fill<int, 1>)                                           \
  FOLLOW(cudaMemsetAsync, fillAsync<int, 1>)                                 \
  FOLLOW(cudaMemset2D, fill2d)                                               \
  FOLLOW(cudaMemset2DAsync, fill2dAsync)                                     \
  FOLLOW(cudaMemset3D, fill3d)                                               \
  FOLLOW(cudaMemset3DAsync, fill3dAsync)                                     \
  FOLLOW(cudaStreamCreate, createStream)                                     \
  FOLLOW(cudaStreamCreateWithFlags, createStreamWithFlags)                   \
  FOLLOW(cudaStreamCreateWithPriority, createStreamWithPriority)             \
  FOLLOW(cudaStreamDestroy, destroyStream)                                   \
  ANSWER(cudaStreamGetFlags, streamFlags)                                    \
  ANSWER(cudaStreamGetPriority, streamPriority)                              \
  FOLLOW(cudaStreamSynchronize, synchronizeStream)                           \
  FOLLOW(cudaStreamQuery, queryStream)                                       \
  FOLLOW(cudaStreamWaitEvent, waitOnStream)                                  \
  FOLLOW(cudaStreamAddCallback, addCallback)                                 \
  FOLLOW(cudaLaunchHostFunc, launchHostFunction)                             \
  FOLLOW(cudaEventCreate, createEvent)                                       \
  FOLLOW(cudaEventCreateWithFlags, createEventWithFlags)                     \
  FOLLOW(cudaEventDestroy, destroyEvent)                                     \
  FOLLOW(cudaEventRecord, record)                                            \
  FOLLOW(cudaEventSynchronize, synchronizeEvent)                             \
  FOLLOW(cudaEventQuery, queryEvent)                                         \
  FOLLOW(cudaEventElapsedTime, elapsedTime)                                  \
  FOLLOW(cudaLaunchKernel, launch<>)                                         \
  ANSWER(cudaFuncSetAttribute, succeed)                                      \
  ANSWER(cudaFuncSetCacheConfig, succeed)                                    \
  ANSWER(cudaOccupancyMaxActiveBlocksPerMultiprocessor, answer<2>)           \
  ANSWER(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, answer<2>)  \
  FOLLOW(cudaStreamBeginCapture, beginCapture)                               \
  FOLLOW(cudaStreamEndCapture, endCapture)                                   \
  ANSWER(cudaStreamIsCapturing, isCapturing)                                 \
  ANSWER(cudaThreadExchangeStreamCaptureMode, exchangeCaptureMode)           \
  FOLLOW(cudaGraphCreate, createGraph)                                       \
  FOLLOW(cudaGraphClone, cloneGraph)                                         \
  FOLLOW(cudaGraphDestroy, destroyGraph)                                     \
  FOLLOW(cudaGraphAddMemcpyNode, addCopyNode)                                \
  FOLLOW(cudaGraphAddMemcpyNode1D, addFlatCopyNode)                          \
  FOLLOW(cudaGraphAddHostNode, addHostNode)                                  \
  FOLLOW(cudaGraphAddEmptyNode, addEmptyNode)                                \
  ANSWER(cudaGraphGetNodes, listNodes)                                       \
  ANSWER(cudaGraphNodeGetType, nodeType)                                     \
  FOLLOW(cudaGraphInstantiateWithFlags, instantiate)                         \
  FOLLOW(cudaGraphLaunch, launchGraph)                                       \
  FOLLOW(cudaGraphExecDestroy, destroyExecutable)                            \
  FOLLOW(cudaFree, free<Managed, Device>)                                    \
  FOLLOW(cudaPointerGetAttributes, pointerAttributes)                        \
  ANSWER(cudaStreamGetDevice, streamDevice)                                  \
  FOLLOW(cudaMemcpy3DPeerAsync, copyPeer3dAsync)                             \
  FOLLOW(cudaEventRecordWithFlags, recordWithFlags)                          \
  FOLLOW(cudaLaunchCooperativeKernel, launch<>)                              \
  FOLLOW(cudaLaunchKernelExC, launchConfigured)                              \
  FOLLOW(cudaGetKernel, kernelOfFunction)                                    \
  ANSWER(cudaFuncGetAttributes, kernelAttributes<CudaKernelAttributes>)      \
  FOLLOW(cudaGraphAddKernelNode, addKernelNode<CudaKernelNode>)              \
  FOLLOW(cudaGraphAddMemsetNode, addFillNode<CudaFillNode>)                  \
  FOLLOW(cudaGraphExecKernelNodeSetParams, updateKernelNode<CudaKernelNode>) \
  FOLLOW(cudaGraphInstantiate, instantiate)                                  \
  FOLLOW(cudaGraphExecUpdate, updateExecutable)                              \
  ANSWER(cudaGraphUpload, succeed)                                           \
  ANSWER(cudaDeviceGraphMemTrim, succeed)                                    \
  ANSWER(cudaStreamAttachMemAsync, succeed)                                  \
  ANSWER(cudaGetDriverEntryPointByVersion, lookUpVersion)                    \
  ANSWER(cudaGetExportTable, refusePrivateTables)

#define HOSTFENCE_CUDA_12_RUNTIME(FOLLOW, ANSWER)           \
  ANSWER(cudaGetDeviceProperties_v2, properties<kCuda12>)   \
  FOLLOW(cudaThreadSynchronize, synchronizeDevice)          \
  FOLLOW(cudaMemPrefetchAsync, prefetch)                    \
  FOLLOW(cudaMemPrefetchAsync_v2, prefetchTo)               \
  ANSWER(cudaMemAdvise_v2, succeed)                         \
  FOLLOW(cudaEventElapsedTime_v2, elapsedTime)              \
  ANSWER(cudaStreamGetCaptureInfo_v2, captureInfoWithGraph) \
  ANSWER(cudaStreamGetCaptureInfo_v3, captureInfoWithGraph) \
  FOLLOW(cudaGraphAddDependencies, addEdges)                \
  FOLLOW(cudaGraphAddDependencies_v2, addEdgesWithData)     \
  ANSWER(cudaGetDriverEntryPoint, lookUp)

#define HOSTFENCE_CUDA_13_RUNTIME(FOLLOW, ANSWER)        \
  ANSWER(cudaGetDeviceProperties, properties<kCuda13>)   \
  FOLLOW(cudaMemPrefetchAsync, prefetchTo)               \
  ANSWER(cudaStreamGetCaptureInfo, captureInfoWithGraph) \
  FOLLOW(cudaGraphAddDependencies, addEdgesWithData)

// nvcc emits most of these. The runtime's header has none.
#define HOSTFENCE_CUDA_UNDECLARED(FOLLOW, ANSWER)        \
  FOLLOW(__cudaRegisterFatBinary, registerBinary)        \
  FOLLOW(__cudaRegisterFunction, registerKernel)         \
  ANSWER(__cudaRegisterVar, registerVariable)            \
  ANSWER(__cudaUnregisterFatBinary, succeed)             \
  ANSWER(__cudaPushCallConfiguration, pushConfiguration) \
  ANSWER(__cudaPopCallConfiguration, popConfiguration)   \
  ANSWER(__cudaRegisterFatBinaryEnd, succeed)            \
  ANSWER(__cudaRegisterHostVar, succeed)                 \
  ANSWER(cudaProfilerStart, succeed)                     \
  ANSWER(cudaProfilerStop, succeed)                      \
  ANSWER(__cudaRegisterManagedVar, registerCudaManaged)  \
  ANSWER(__cudaInitModule, initializeModule)             \
  FOLLOW(__cudaGetKernel, kernelOfFunction)              \
  FOLLOW(__cudaLaunchKernel, launch<>)

#define HOSTFENCE_CUDA_DRIVER(FOLLOW, ANSWER)                    \
  ANSWER(cuInit, succeed)                                        \
  ANSWER(cuDevicePrimaryCtxRelease_v2, succeed)                  \
  ANSWER(cuModuleUnload, succeed)                                \
  ANSWER(cuFuncSetAttribute, succeed)                            \
  ANSWER(cuFuncSetCacheConfig, succeed)                          \
  ANSWER(cuDriverGetVersion, driverVersion)                      \
  ANSWER(cuGetErrorName, giveErrorName)                          \
  ANSWER(cuGetErrorString, giveErrorText)                        \
  ANSWER(cuDeviceGetCount, deviceCount)                          \
  ANSWER(cuDeviceGet, deviceAt)                                  \
  ANSWER(cuDeviceGetName, deviceName)                            \
  ANSWER(cuDeviceGetAttribute, deviceAttribute)                  \
  ANSWER(cuDeviceGetPCIBusId, pciAddress)                        \
  ANSWER(cuDeviceTotalMem_v2, totalMemory)                       \
  ANSWER(cuDevicePrimaryCtxRetain, primaryContext)               \
  ANSWER(cuDevicePrimaryCtxGetState, contextState)               \
  ANSWER(cuCtxDestroy_v2, succeed)                               \
  ANSWER(cuCtxGetCurrent, currentContext)                        \
  ANSWER(cuCtxSetCurrent, setContext)                            \
  ANSWER(cuCtxGetDevice, getDevice)                              \
  FOLLOW(cuCtxSynchronize, synchronizeDevice)                    \
  FOLLOW(cuMemGetInfo_v2, memoryInfo)                            \
  FOLLOW(cuMemAlloc_v2, allocate<Device>)                        \
  FOLLOW(cuMemAllocHost_v2, allocate<Pinned>)                    \
  FOLLOW(cuMemHostAlloc, allocateWithFlags<Pinned>)              \
  FOLLOW(cuMemAllocManaged, allocateWithFlags<Managed>)          \
  FOLLOW(cuMemAllocAsync, allocateOnStream)                      \
  FOLLOW(cuMemHostRegister_v2, registerHost)                     \
  FOLLOW(cuMemHostUnregister, free<Registered, Registered>)      \
  FOLLOW(cuMemFreeHost, free<Pinned, Pinned>)                    \
  FOLLOW(cuMemFree_v2, free<Managed, Device>)                    \
  FOLLOW(cuMemFreeAsync, freeOnStream)                           \
  ANSWER(cuMemHostGetDevicePointer_v2, devicePointerOf)          \
  ANSWER(cuMemGetAddressRange_v2, addressRange)                  \
  FOLLOW(cuPointerGetAttribute, pointerAttribute)                \
  FOLLOW(cuMemcpy, copyAs<Inferred>)                             \
  FOLLOW(cuMemcpyAsync, copyAsyncAs<Inferred>)                   \
  FOLLOW(cuMemcpyHtoD_v2, copyAs<HostToDevice>)                  \
  FOLLOW(cuMemcpyDtoH_v2, copyAs<DeviceToHost>)                  \
  FOLLOW(cuMemcpyDtoD_v2, copyAs<DeviceToDevice>)                \
  FOLLOW(cuMemcpyHtoDAsync_v2, copyAsyncAs<HostToDevice>)        \
  FOLLOW(cuMemcpyDtoHAsync_v2, copyAsyncAs<DeviceToHost>)        \
  FOLLOW(cuMemcpyDtoDAsync_v2, copyAsyncAs<DeviceToDevice>)      \
  FOLLOW(cuMemsetD8_v2, fill<uint8_t>)                           \
  FOLLOW(cuMemsetD16_v2, fill<uint16_t>)                         \
  FOLLOW(cuMemsetD32_v2, fill<uint32_t>)                         \
  FOLLOW(cuMemsetD8Async, fillAsync<uint8_t>)                    \
  FOLLOW(cuMemsetD16Async, fillAsync<uint16_t>)                  \
  FOLLOW(cuMemsetD32Async, fillAsync<uint32_t>)                  \
  FOLLOW(cuStreamCreate, createStreamWithFlags)                  \
  FOLLOW(cuStreamCreateWithPriority, createStreamWithPriority)   \
  FOLLOW(cuStreamDestroy_v2, destroyStream)                      \
  FOLLOW(cuStreamSynchronize, synchronizeStream)                 \
  FOLLOW(cuStreamQuery, queryStream)                             \
  FOLLOW(cuStreamWaitEvent, waitOnStream)                        \
  FOLLOW(cuStreamAddCallback, addCallback)                       \
  FOLLOW(cuLaunchHostFunc, launchHostFunction)                   \
  FOLLOW(cuEventCreate, createEventWithFlags)                    \
  FOLLOW(cuEventDestroy_v2, destroyEvent)                        \
  FOLLOW(cuEventRecord, record)                                  \
  FOLLOW(cuEventSynchronize, synchronizeEvent)                   \
  FOLLOW(cuEventQuery, queryEvent)                               \
  FOLLOW(cuEventElapsedTime, elapsedTime)                        \
  FOLLOW(cuEventElapsedTime_v2, elapsedTime)                     \
  FOLLOW(cuModuleLoadData, loadModule)                           \
  FOLLOW(cuModuleLoadDataEx, loadModuleWithOptions)              \
  ANSWER(cuModuleLoad, makeHandle)                               \
  FOLLOW(cuModuleGetFunction, findKernel)                        \
  ANSWER(cuFuncGetAttribute, kernelAttribute)                    \
  ANSWER(cuOccupancyMaxActiveBlocksPerMultiprocessor, answer<2>) \
  FOLLOW(cuLaunchKernel, launchFromModule)                       \
  FOLLOW(cuLaunchKernelEx, launchFromModuleConfigured)           \
  FOLLOW(cuStreamBeginCapture_v2, beginCapture)                  \
  FOLLOW(cuStreamEndCapture, endCapture)                         \
  ANSWER(cuStreamIsCapturing, isCapturing)                       \
  ANSWER(cuThreadExchangeStreamCaptureMode, exchangeCaptureMode) \
  FOLLOW(cuGraphInstantiateWithFlags, instantiate)               \
  FOLLOW(cuGraphLaunch, launchGraph)                             \
  FOLLOW(cuGraphDestroy, destroyGraph)                           \
  FOLLOW(cuGraphExecDestroy, destroyExecutable)                  \
  ANSWER(cuGetProcAddress_v2, lookUpVersion)                     \
  ANSWER(cuGetExportTable, refusePrivateTables)

// Each release's header hides some of these forms.
#define HOSTFENCE_CUDA_DRIVER_UNDECLARED(FOLLOW, ANSWER) \
  ANSWER(cuCtxCreate_v2, createContext)                  \
  ANSWER(cuCtxCreate_v4, createContextWith)              \
  ANSWER(cuGetProcAddress, lookUpOrFail)

#define HOSTFENCE_CUBLAS(FOLLOW, ANSWER)                                   \
  ANSWER(cublasCreate_v2, createBlas)                                      \
  ANSWER(cublasDestroy_v2, destroyBlas)                                    \
  ANSWER(cublasSetStream_v2, setBlas<&BlasContext::stream, Handle>)        \
  ANSWER(cublasGetStream_v2, getBlas<&BlasContext::stream, Handle>)        \
  ANSWER(cublasSetMathMode, setBlas<&BlasContext::mathMode, int>)          \
  ANSWER(cublasGetMathMode, getBlas<&BlasContext::mathMode, int>)          \
  ANSWER(cublasSetPointerMode_v2, setBlas<&BlasContext::pointerMode, int>) \
  ANSWER(cublasGetPointerMode_v2, getBlas<&BlasContext::pointerMode, int>) \
  ANSWER(cublasSetWorkspace_v2, succeed)                                   \
  ANSWER(cublasGetVersion_v2, blasVersion)                                 \
  ANSWER(cublasGetStatusName, statusText)                                  \
  ANSWER(cublasGetStatusString, statusText)                                \
  ANSWER(cublasSgemm_v2, skipProduct)                                      \
  ANSWER(cublasDgemm_v2, skipProduct)                                      \
  ANSWER(cublasCgemm_v2, skipProduct)                                      \
  ANSWER(cublasZgemm_v2, skipProduct)                                      \
  ANSWER(cublasSgemmBatched, skipProduct)                                  \
  ANSWER(cublasDgemmBatched, skipProduct)                                  \
  ANSWER(cublasCgemmBatched, skipProduct)                                  \
  ANSWER(cublasZgemmBatched, skipProduct)                                  \
  ANSWER(cublasSgemmStridedBatched, skipProduct)                           \
  ANSWER(cublasDgemmStridedBatched, skipProduct)                           \
  ANSWER(cublasCgemmStridedBatched, skipProduct)                           \
  ANSWER(cublasZgemmStridedBatched, skipProduct)                           \
  ANSWER(cublasSgemmEx, skipProduct)                                       \
  ANSWER(cublasGemmEx, skipProduct)                                        \
  ANSWER(cublasGemmBatchedEx, skipProduct)                                 \
  ANSWER(cublasGemmStridedBatchedEx, skipProduct)                          \
  ANSWER(cublasSgemv_v2, skipProduct)                                      \
  ANSWER(cublasDgemv_v2, skipProduct)                                      \
  ANSWER(cublasStrsm_v2, skipProduct)                                      \
  ANSWER(cublasDtrsm_v2, skipProduct)                                      \
  ANSWER(cublasStrsmBatched, skipProduct)                                  \
  ANSWER(cublasDtrsmBatched, skipProduct)                                  \
  ANSWER(cublasSgeam, skipProduct)                                         \
  ANSWER(cublasDgeam, skipProduct)                                         \
  ANSWER(cublasLtCreate, makeHandle)                                       \
  ANSWER(cublasLtMatmulDescCreate, makeHandle)                             \
  ANSWER(cublasLtMatrixLayoutCreate, makeHandle)                           \
  ANSWER(cublasLtMatmulPreferenceCreate, makeHandle)                       \
  ANSWER(cublasLtDestroy, succeed)                                         \
  ANSWER(cublasLtMatmulDescDestroy, succeed)                               \
  ANSWER(cublasLtMatrixLayoutDestroy, succeed)                             \
  ANSWER(cublasLtMatmulPreferenceDestroy, succeed)                         \
  ANSWER(cublasLtMatmulDescSetAttribute, succeed)                          \
  ANSWER(cublasLtMatrixLayoutSetAttribute, succeed)                        \
  ANSWER(cublasLtMatmulPreferenceSetAttribute, succeed)                    \
  ANSWER(cublasLtGetVersion, ltVersion)                                    \
  ANSWER(cublasLtMatmulAlgoGetHeuristic, findLtAlgorithm)                  \
  ANSWER(cublasLtMatmul, skipLtProduct)

// The header has these for C++ alone.
#define HOSTFENCE_CUBLAS_UNDECLARED(FOLLOW, ANSWER) \
  ANSWER(cublasHgemm, skipProduct)                  \
  ANSWER(cublasHgemmBatched, skipProduct)           \
  ANSWER(cublasHgemmStridedBatched, skipProduct)

#define HOSTFENCE_NVML(FOLLOW, ANSWER)                           \
  ANSWER(nvmlInit, succeed)                                      \
  ANSWER(nvmlInit_v2, succeed)                                   \
  ANSWER(nvmlInitWithFlags, succeed)                             \
  ANSWER(nvmlShutdown, succeed)                                  \
  ANSWER(nvmlErrorString, statusText)                            \
  ANSWER(nvmlDeviceGetCount, deviceCount)                        \
  ANSWER(nvmlDeviceGetCount_v2, deviceCount)                     \
  ANSWER(nvmlDeviceGetHandleByIndex, nvmlDeviceAt)               \
  ANSWER(nvmlDeviceGetHandleByIndex_v2, nvmlDeviceAt)            \
  ANSWER(nvmlDeviceGetHandleByUUID, nvmlDeviceOfUuid)            \
  ANSWER(nvmlDeviceGetHandleByPciBusId_v2, nvmlDeviceAtAddress)  \
  ANSWER(nvmlDeviceGetComputeRunningProcesses, nvmlProcesses)    \
  ANSWER(nvmlDeviceGetComputeRunningProcesses_v3, nvmlProcesses) \
  ANSWER(nvmlDeviceGetName, nvmlName)                            \
  ANSWER(nvmlDeviceGetCudaComputeCapability, nvmlCapability)     \
  ANSWER(nvmlDeviceGetMemoryInfo, nvmlMemory)
