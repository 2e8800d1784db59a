find_package(nlohmann_json REQUIRED)
harmonium_add_plugin(preprocessor columns
  HOST bins.cpp coding.cpp columns.cpp differences.cpp exclusive_bits.cpp family.cpp marginal.cpp saved.cpp typing.cpp
  LIBRARIES nlohmann_json::nlohmann_json)
# It has no kernels, and most of its compile time goes to headers.
harmonium_compile_lightly(harmonium_columns)
set_target_properties(harmonium_columns PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
