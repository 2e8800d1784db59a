cmake_minimum_required(VERSION 3.25)
project(embed LANGUAGES CXX)

if(NOT TARGET Harmonium::engine)
  find_package(Harmonium REQUIRED)
endif()
add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE Harmonium::engine)
