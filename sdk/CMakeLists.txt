include(cmake/HarmoniumPlugin.cmake)
find_package(ZLIB REQUIRED)

add_library(harmonium_sdk STATIC)
add_library(Harmonium::sdk ALIAS harmonium_sdk)
target_include_directories(harmonium_sdk PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_compile_features(harmonium_sdk PUBLIC cxx_std_20)
target_link_libraries(harmonium_sdk PRIVATE ZLIB::ZLIB)
set_target_properties(harmonium_sdk PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                               VISIBILITY_INLINES_HIDDEN ON)

# Kernels vectorise only with all of these, so they hold in every build type. None changes a result.
set(HARMONIUM_OPTIMISATION -O3 CACHE STRING "Anything but -O3 is for debugging: kernels then run as scalar loops")
target_compile_options(harmonium_sdk PUBLIC ${HARMONIUM_OPTIMISATION} -fopenmp-simd -fno-trapping-math -fno-math-errno)
target_compile_options(harmonium_sdk PRIVATE -ffunction-sections)

target_sources(harmonium_sdk PRIVATE
  src/batch.cpp
  src/chains.cpp
  src/binary_array.cpp
  src/error.cpp
  src/estimator.cpp
  src/executor.cpp
  src/input_file.cpp
  src/layer.cpp
  src/memory.cpp
  src/noise.cpp
  src/options.cpp
  src/random.cpp
  src/rows.cpp
  src/start.cpp
  src/state.cpp
  src/statistics.cpp
  src/support.cpp
  src/text_file.cpp
  src/two_valued.cpp
  src/unit.cpp)
harmonium_add_kernels(harmonium_sdk
  src/annealing.cpp
  src/centering.cpp
  src/enumeration.cpp
  src/feed.cpp
  src/flips.cpp
  src/gradient.cpp
  src/inference.cpp
  src/learner.cpp
  src/ops.cpp
  src/rbm.cpp
  src/two_valued_response.cpp)
