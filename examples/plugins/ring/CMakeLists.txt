cmake_minimum_required(VERSION 3.25)
project(ring LANGUAGES CXX)

if(NOT TARGET Harmonium::sdk)
  find_package(Harmonium REQUIRED)
endif()
harmonium_add_plugin(model ring ring.cpp)
