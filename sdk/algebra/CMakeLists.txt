# Harmonium::algebra holds toolkit/dense.hpp and toolkit/whitening.hpp. It is a library of its own, so that only
# the plugins that use it need OpenBLAS. Eigen is slow to compile, so one source alone sees it.
find_package(Eigen3 3.3 REQUIRED NO_MODULE)
find_package(PkgConfig REQUIRED)
pkg_check_modules(OpenBLAS REQUIRED openblas)

add_library(harmonium_algebra STATIC correlations.cpp dense.cpp eigen.cpp whitening.cpp)
add_library(Harmonium::algebra ALIAS harmonium_algebra)
target_include_directories(harmonium_algebra SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS}
                           "$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>")
target_link_libraries(harmonium_algebra PUBLIC Harmonium::sdk
                      PRIVATE "$<BUILD_INTERFACE:${OpenBLAS_LINK_LIBRARIES}>" "$<INSTALL_INTERFACE:openblas>")
set_target_properties(harmonium_algebra PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                                   VISIBILITY_INLINES_HIDDEN ON EXPORT_NAME algebra)
set_source_files_properties(eigen.cpp PROPERTIES COMPILE_OPTIONS -O2)
install(TARGETS harmonium_algebra EXPORT Harmonium DESTINATION lib)
