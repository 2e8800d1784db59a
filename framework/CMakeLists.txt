find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS program_options)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS host/*.cpp engine/*.cpp tools/*.cpp cli/*.cpp)
add_library(harmonium_framework STATIC ${sources})
add_library(Harmonium::framework ALIAS harmonium_framework)
target_include_directories(harmonium_framework PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>")
target_compile_definitions(harmonium_framework PRIVATE
  BOOST_BIND_GLOBAL_PLACEHOLDERS
  HARMONIUM_PLUGIN_FOLDER="${HARMONIUM_PLUGIN_FOLDER}"
  HARMONIUM_TEMPLATE_FOLDER="${HARMONIUM_TEMPLATE_FOLDER}"
  HARMONIUM_VERSION="${PROJECT_VERSION}")
target_link_libraries(harmonium_framework
  PUBLIC Harmonium::sdk nlohmann_json::nlohmann_json
  PRIVATE Boost::program_options fmt::fmt-header-only PNG::PNG ZLIB::ZLIB ${CMAKE_DL_LIBS})
# The host has no hot loops, and most of its compile time goes to headers: so it is optimised lightly, and
# each folder is one translation unit.
harmonium_compile_lightly(harmonium_framework)
set_target_properties(harmonium_framework PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP POSITION_INDEPENDENT_CODE ON
                                                     CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_property(SOURCE "${source}" PROPERTY UNITY_GROUP ${group})
endforeach()

add_executable(harmonium main.cpp)
target_link_libraries(harmonium PRIVATE harmonium_framework)
install(TARGETS harmonium DESTINATION bin)

# libharmonium.so: the same behind one public header, so that a program needs none of its dependencies' headers.
add_library(harmonium_engine SHARED embed/engine.cpp embed/loaded_model.cpp)
add_library(Harmonium::engine ALIAS harmonium_engine)
target_include_directories(harmonium_engine PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(harmonium_engine PUBLIC Harmonium::sdk PRIVATE harmonium_framework)
harmonium_compile_lightly(harmonium_engine)
set_target_properties(harmonium_engine PROPERTIES OUTPUT_NAME harmonium EXPORT_NAME engine UNITY_BUILD ON
                                                  SOVERSION ${HARMONIUM_ABI}
                                                  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
                                                  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
install(TARGETS harmonium_engine EXPORT Harmonium DESTINATION lib)
install(DIRECTORY include/ DESTINATION include)
