get_property(nvcc_flaw GLOBAL PROPERTY HARMONIUM_NVCC_FLAW)
if(NOT HARMONIUM_DEVICE_CODE)
  set(reason "HARMONIUM_DEVICE_CODE was off")
elseif(NOT HARMONIUM_NVCC AND nvcc_flaw)
  set(reason "${nvcc_flaw}")
elseif(NOT HARMONIUM_NVCC)
  set(reason "no nvcc was found on the PATH, or under CUDA_HOME or /usr/local/cuda")
else()
  # The Toolkit must be the one whose nvcc compiles the kernels.
  file(REAL_PATH "${HARMONIUM_NVCC}" CUDAToolkit_NVCC_EXECUTABLE)
  find_package(CUDAToolkit 12.8 QUIET)
  find_path(HARMONIUM_CUBLAS_INCLUDE_DIR cublas_v2.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::cudart_static)
    set(reason "${HARMONIUM_NVCC} came without the headers and the static runtime of CUDA 12.8 or later")
  elseif(NOT HARMONIUM_CUBLAS_INCLUDE_DIR)
    set(reason "${HARMONIUM_NVCC} came without the headers of cuBLAS")
  endif()
endif()

# The program shows this note to whoever asks for the back end.
set(note "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/backend.cuda.absent")
if(DEFINED reason)
  message(STATUS "The cuda back end is left out, since ${reason}")
  file(REMOVE "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/backend.cuda.so")
  file(WRITE "${note}" "${reason}; build it again with CUDA Toolkit 12.8 or later, or use --backend cpu\n")
  install(FILES "${note}" DESTINATION ${HARMONIUM_PLUGIN_FOLDER})
  return()
endif()
file(REMOVE "${note}")

# All but the runtime, so that the tests can link the same code to a mock of that.
add_library(harmonium_cuda_parts STATIC blas.cpp cuda_device.cpp device_backend.cpp entries.cpp installation.cpp
                                        memory.cpp open_device.cpp recorder.cpp)
harmonium_add_kernels(harmonium_cuda_parts fused_step.cpp)
add_library(harmonium_cuda_headers INTERFACE)
target_include_directories(harmonium_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS}
                                                                   "${HARMONIUM_CUBLAS_INCLUDE_DIR}")
target_include_directories(harmonium_cuda_parts INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}/..")
target_link_libraries(harmonium_cuda_parts PUBLIC Harmonium::sdk PRIVATE harmonium_cuda_headers ${CMAKE_DL_LIBS})
set_property(SOURCE blas.cpp PROPERTY COMPILE_DEFINITIONS HARMONIUM_TOOLKIT_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
set_property(SOURCE cuda_device.cpp PROPERTY COMPILE_DEFINITIONS HARMONIUM_OLDEST_GPU=${HARMONIUM_OLDEST_GPU})
set_target_properties(harmonium_cuda_parts PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                                      VISIBILITY_INLINES_HIDDEN ON)

# The runtime is static and cuBLAS is opened at run time, so the plugin loads, and quickly, on any machine.
harmonium_add_plugin(backend cuda HOST cuda.cpp LIBRARIES harmonium_cuda_parts CUDA::cudart_static)
target_link_options(harmonium_cuda PRIVATE LINKER:--exclude-libs,libcudart_static.a)

# NVIDIA's wheel of cuBLAS, as seen from site-packages/harmonium/lib/harmonium.
if(CUDAToolkit_VERSION_MAJOR EQUAL 12)
  set(cublas_wheel nvidia/cublas/lib)
else()
  set(cublas_wheel nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib)
endif()
set_property(TARGET harmonium_cuda APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../../../${cublas_wheel}")
# CMake would pad the path in the build tree with empty entries, which stand for the working directory.
set_target_properties(harmonium_cuda PROPERTIES BUILD_WITH_INSTALL_RPATH ON CUBLAS_WHEEL ${cublas_wheel}
                                                CUDA_MAJOR ${CUDAToolkit_VERSION_MAJOR})
