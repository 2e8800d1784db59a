# libFuzzer's targets, which the preset `fuzz` builds and the script `run` drives. Any other build only lets the
# static checks see them.
add_library(harmonium_fuzz_targets OBJECT EXCLUDE_FROM_ALL main.cpp targets.cpp)
find_package(ZLIB REQUIRED)
target_link_libraries(harmonium_fuzz_targets PUBLIC Harmonium::framework ZLIB::ZLIB)
if(NOT CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  return()
endif()

add_executable(harmonium_fuzz)
target_link_libraries(harmonium_fuzz PRIVATE harmonium_fuzz_targets)
target_link_options(harmonium_fuzz PRIVATE -fsanitize=fuzzer)

# The readers, what the seeds' models are made of, and what the program needs to train them.
add_custom_target(harmonium_fuzzers)
add_dependencies(harmonium_fuzzers harmonium harmonium_fuzz)
foreach(plugin IN ITEMS table libsvm mtx npy idx mat hdf5 vcf alignment patches bernoulli gaussian softmax spin categorical
                        ordinal columns rescale standardize zca rbm conv conditional ica mog cpu likelihood pcd centered sgd
                        linear constant l1b log_penalty sparsity auto enumeration annealing reconstruction exact
                        imputation)
  if(TARGET harmonium_${plugin})
    add_dependencies(harmonium_fuzzers harmonium_${plugin})
  endif()
endforeach()
