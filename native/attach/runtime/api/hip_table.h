#pragma once

// The functions of HIP that hostfence implements. cuda_table.h explains the rows.

#define HOSTFENCE_HIP(FOLLOW, ANSWER)                                      \
  ANSWER(hipGetDeviceCount, deviceCount)                                   \
  ANSWER(hipGetDevice, getDevice)                                          \
  FOLLOW(hipSetDevice, setDevice)                                          \
  ANSWER(hipDeviceGetAttribute, deviceAttribute)                           \
  ANSWER(hipDeviceGetPCIBusId, pciAddress)                                 \
  ANSWER(hipDeviceCanAccessPeer, canAccessPeer)                            \
  ANSWER(hipDeviceGetStreamPriorityRange, priorityRange)                   \
  ANSWER(hipSetDeviceFlags, succeed)                                       \
  ANSWER(hipDeviceSetCacheConfig, succeed)                                 \
  ANSWER(hipDeviceEnablePeerAccess, succeed)                               \
  ANSWER(hipDeviceDisablePeerAccess, succeed)                              \
  ANSWER(hipGetDeviceFlags, answer<0U>)                                    \
  ANSWER(hipRuntimeGetVersion, runtimeVersion)                             \
  ANSWER(hipDriverGetVersion, driverVersion)                               \
  FOLLOW(hipDeviceSynchronize, synchronizeDevice)                          \
  FOLLOW(hipDeviceReset, resetDevice)                                      \
  ANSWER(hipGetErrorName, errorName)                                       \
  ANSWER(hipGetErrorString, errorText)                                     \
  ANSWER(hipGetLastError, takeLastError)                                   \
  ANSWER(hipPeekAtLastError, peekAtLastError)                              \
  FOLLOW(hipMalloc, allocate<Device>)                                      \
  FOLLOW(hipMallocHost, allocate<Pinned>)                                  \
  FOLLOW(hipHostAlloc, allocateWithFlags<Pinned>)                          \
  FOLLOW(hipMallocManaged, allocateWithFlags<Managed>)                     \
  FOLLOW(hipMallocPitch, allocatePitched)                                  \
  FOLLOW(hipMalloc3D, allocate3d)                                          \
  FOLLOW(hipMallocAsync, allocateOnStream)                                 \
  FOLLOW(hipMallocFromPoolAsync, allocateFromPool)                         \
  FOLLOW(hipHostRegister, registerHost)                                    \
  FOLLOW(hipHostUnregister, free<Registered, Registered>)                  \
  FOLLOW(hipFreeHost, free<Pinned, Pinned>)                                \
  FOLLOW(hipFreeAsync, freeOnStream)                                       \
  FOLLOW(hipMemGetInfo, memoryInfo)                                        \
  ANSWER(hipHostGetDevicePointer, devicePointerOf)                         \
  ANSWER(hipHostGetFlags, hostFlags)                                       \
  ANSWER(hipDeviceGetDefaultMemPool, makeHandle)                           \
  ANSWER(hipDeviceGetMemPool, makeHandle)                                  \
  ANSWER(hipMemPoolCreate, makeHandle)                                     \
  ANSWER(hipMemPoolGetAttribute, poolAttribute)                            \
  ANSWER(hipMemPoolSetAttribute, succeed)                                  \
  ANSWER(hipMemPoolSetAccess, succeed)                                     \
  ANSWER(hipMemPoolTrimTo, succeed)                                        \
  ANSWER(hipMemPoolDestroy, succeed)                                       \
  ANSWER(hipMemAdvise, succeed)                                            \
  FOLLOW(hipMemcpy, copy)                                                  \
  FOLLOW(hipMemcpyAsync, copyAsync)                                        \
  FOLLOW(hipMemcpy2D, copy2d)                                              \
  FOLLOW(hipMemcpy2DAsync, copy2dAsync)                                    \
  FOLLOW(hipMemcpy3D, copy3d)                                              \
  FOLLOW(hipMemcpy3DAsync, copy3dAsync)                                    \
  FOLLOW(hipMemcpyPeer, copyPeer)                                          \
  FOLLOW(hipMemcpyPeerAsync, copyPeerAsync)                                \
  FOLLOW(hipMemcpyToSymbol, copyToVariable)                                \
  FOLLOW(hipMemcpyToSymbolAsync, copyToVariableAsync)                      \
  FOLLOW(hipMemcpyFromSymbol, copyFromVariable)                            \
  FOLLOW(hipMemcpyFromSymbolAsync, copyFromVariableAsync)                  \
  ANSWER(hipGetSymbolAddress, variableAddress)                             \
  ANSWER(hipGetSymbolSize, variableSize)                                   \
  FOLLOW(hipMemset, fill<int, 1>)                                          \
  FOLLOW(hipMemsetAsync, fillAsync<int, 1>)                                \
  FOLLOW(hipMemset2D, fill2d)                                              \
  FOLLOW(hipMemset2DAsync, fill2dAsync)                                    \
  FOLLOW(hipMemset3D, fill3d)                                              \
  FOLLOW(hipMemset3DAsync, fill3dAsync)                                    \
  FOLLOW(hipStreamCreate, createStream)                                    \
  FOLLOW(hipStreamCreateWithFlags, createStreamWithFlags)                  \
  FOLLOW(hipStreamCreateWithPriority, createStreamWithPriority)            \
  FOLLOW(hipStreamDestroy, destroyStream)                                  \
  ANSWER(hipStreamGetFlags, streamFlags)                                   \
  ANSWER(hipStreamGetPriority, streamPriority)                             \
  FOLLOW(hipStreamSynchronize, synchronizeStream)                          \
  FOLLOW(hipStreamQuery, queryStream)                                      \
  FOLLOW(hipStreamWaitEvent, waitOnStream)                                 \
  FOLLOW(hipStreamAddCallback, addCallback)                                \
  FOLLOW(hipLaunchHostFunc, launchHostFunction)                            \
  FOLLOW(hipEventCreate, createEvent)                                      \
  FOLLOW(hipEventCreateWithFlags, createEventWithFlags)                    \
  FOLLOW(hipEventDestroy, destroyEvent)                                    \
  FOLLOW(hipEventRecord, record)                                           \
  FOLLOW(hipEventSynchronize, synchronizeEvent)                            \
  FOLLOW(hipEventQuery, queryEvent)                                        \
  FOLLOW(hipEventElapsedTime, elapsedTime)                                 \
  FOLLOW(hipLaunchKernel, launch<>)                                        \
  ANSWER(hipFuncSetAttribute, succeed)                                     \
  ANSWER(hipFuncSetCacheConfig, succeed)                                   \
  ANSWER(hipOccupancyMaxActiveBlocksPerMultiprocessor, answer<2>)          \
  ANSWER(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, answer<2>) \
  FOLLOW(hipStreamBeginCapture, beginCapture)                              \
  FOLLOW(hipStreamEndCapture, endCapture)                                  \
  ANSWER(hipStreamIsCapturing, isCapturing)                                \
  ANSWER(hipThreadExchangeStreamCaptureMode, exchangeCaptureMode)          \
  FOLLOW(hipGraphCreate, createGraph)                                      \
  FOLLOW(hipGraphClone, cloneGraph)                                        \
  FOLLOW(hipGraphDestroy, destroyGraph)                                    \
  FOLLOW(hipGraphAddMemcpyNode, addCopyNode)                               \
  FOLLOW(hipGraphAddMemcpyNode1D, addFlatCopyNode)                         \
  FOLLOW(hipGraphAddHostNode, addHostNode)                                 \
  FOLLOW(hipGraphAddEmptyNode, addEmptyNode)                               \
  ANSWER(hipGraphGetNodes, listNodes)                                      \
  ANSWER(hipGraphNodeGetType, nodeType)                                    \
  FOLLOW(hipGraphInstantiateWithFlags, instantiate)                        \
  FOLLOW(hipGraphLaunch, launchGraph)                                      \
  FOLLOW(hipGraphExecDestroy, destroyExecutable)                           \
  ANSWER(hipInit, succeed)                                                 \
  ANSWER(hipModuleUnload, succeed)                                         \
  ANSWER(hipProfilerStart, succeed)                                        \
  ANSWER(hipProfilerStop, succeed)                                         \
  ANSWER(hipStreamAttachMemAsync, succeed)                                 \
  ANSWER(hipDeviceGet, deviceAt)                                           \
  ANSWER(hipDeviceGetName, deviceName)                                     \
  ANSWER(hipDeviceTotalMem, totalMemory)                                   \
  ANSWER(hipDeviceComputeCapability, computeCapability)                    \
  FOLLOW(hipHostMalloc, allocateWithFlags<Pinned>)                         \
  FOLLOW(hipExtMallocWithFlags, allocateWithFlags<Device>)                 \
  FOLLOW(hipFree, free<Pinned, Device>)                                    \
  FOLLOW(hipHostFree, free<Pinned, Device>)                                \
  FOLLOW(hipPointerGetAttributes, hipPointerAttributes)                    \
  FOLLOW(hipPointerGetAttribute, pointerAttribute)                         \
  ANSWER(hipMemGetAddressRange, addressRange)                              \
  FOLLOW(hipMemPrefetchAsync, prefetch)                                    \
  FOLLOW(hipMemcpyWithStream, copyWithStream)                              \
  FOLLOW(hipMemcpyHtoD, copyAs<HostToDevice>)                              \
  FOLLOW(hipMemcpyDtoH, copyAs<DeviceToHost>)                              \
  FOLLOW(hipMemcpyDtoD, copyAs<DeviceToDevice>)                            \
  FOLLOW(hipMemcpyHtoDAsync, copyAsyncAs<HostToDevice>)                    \
  FOLLOW(hipMemcpyDtoHAsync, copyAsyncAs<DeviceToHost>)                    \
  FOLLOW(hipMemcpyDtoDAsync, copyAsyncAs<DeviceToDevice>)                  \
  FOLLOW(hipMemsetD8, fill<uint8_t>)                                       \
  FOLLOW(hipMemsetD16, fill<uint16_t>)                                     \
  FOLLOW(hipMemsetD32, fill<uint32_t>)                                     \
  FOLLOW(hipMemsetD8Async, fillAsync<uint8_t>)                             \
  FOLLOW(hipMemsetD16Async, fillAsync<uint16_t>)                           \
  FOLLOW(hipMemsetD32Async, fillAsync<uint32_t>)                           \
  FOLLOW(hipLaunchCooperativeKernel, launch<unsigned>)                     \
  FOLLOW(hipExtLaunchKernel, launchBetween)                                \
  FOLLOW(hipModuleLoadData, loadModule)                                    \
  FOLLOW(hipModuleLoadDataEx, loadModuleWithOptions)                       \
  ANSWER(hipModuleLoad, makeHandle)                                        \
  FOLLOW(hipModuleGetFunction, findKernel)                                 \
  FOLLOW(hipModuleLaunchKernel, launchFromModule)                          \
  ANSWER(hipFuncGetAttributes, kernelAttributes<HipKernelAttributes>)      \
  ANSWER(hipFuncGetAttribute, kernelAttribute)                             \
  ANSWER(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, answer<2>)    \
  ANSWER(hipOccupancyMaxPotentialBlockSize, bestBlockSize)                 \
  ANSWER(hipModuleOccupancyMaxPotentialBlockSize, bestBlockSize)           \
  ANSWER(hipStreamGetCaptureInfo, captureInfo)                             \
  ANSWER(hipStreamGetCaptureInfo_v2, captureInfoWithGraph)                 \
  FOLLOW(hipGraphAddKernelNode, addKernelNode<HipKernelNode>)              \
  FOLLOW(hipGraphAddMemsetNode, addFillNode<HipFillNode>)                  \
  FOLLOW(hipGraphAddDependencies, addEdges)                                \
  FOLLOW(hipGraphExecKernelNodeSetParams, updateKernelNode<HipKernelNode>) \
  FOLLOW(hipGraphInstantiate, instantiateWithLog)                          \
  FOLLOW(hipGraphExecUpdate, updateExecutableWithNode)

// The headers of HIP 5 lack these.
#define HOSTFENCE_HIP_6(FOLLOW, ANSWER)                      \
  ANSWER(hipGetDevicePropertiesR0600, properties<kHipR0600>) \
  ANSWER(hipDeviceSetLimit, succeed)                         \
  ANSWER(hipStreamGetDevice, streamDevice)                   \
  ANSWER(hipGraphUpload, succeed)

// The compiler emits most of these. The others are in the headers of some releases only.
#define HOSTFENCE_HIP_UNDECLARED(FOLLOW, ANSWER)                                                       \
  FOLLOW(__hipRegisterFatBinary, registerBinary)                                                       \
  FOLLOW(__hipRegisterFunction, registerKernel)                                                        \
  ANSWER(__hipRegisterVar, registerVariable)                                                           \
  ANSWER(__hipUnregisterFatBinary, succeed)                                                            \
  ANSWER(__hipPushCallConfiguration, pushConfiguration)                                                \
  ANSWER(__hipPopCallConfiguration, popConfiguration)                                                  \
  ANSWER(__hipRegisterManagedVar, registerHipManaged)                                                  \
  ANSWER(hipGetDeviceProperties, properties<kHipR0000>)                                                \
  ANSWER(hipGetDevicePropertiesR0000, properties<kHipR0000>)                                           \
  FOLLOW(hipExtModuleLaunchKernel, launchFromModuleBetween)                                            \
  FOLLOW(                                                                                              \
      _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j, \
      launchFromModuleBetween)                                                                         \
  FOLLOW(hipExtHostAlloc, allocateWithFlags<Pinned>)                                                   \
  FOLLOW(hipEventRecordWithFlags, recordWithFlags)                                                     \
  FOLLOW(hipLaunchKernelExC, launchConfigured)
