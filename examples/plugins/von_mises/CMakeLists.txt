cmake_minimum_required(VERSION 3.25)
project(von_mises LANGUAGES CXX)

if(NOT TARGET Harmonium::sdk)
  find_package(Harmonium REQUIRED)
endif()
harmonium_add_plugin(unit von_mises von_mises.cpp)
