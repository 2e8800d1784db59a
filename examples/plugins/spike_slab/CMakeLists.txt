cmake_minimum_required(VERSION 3.25)
project(spike_slab LANGUAGES CXX)

if(NOT TARGET Harmonium::sdk)
  find_package(Harmonium REQUIRED)
endif()
harmonium_add_plugin(unit spike_slab spike_slab.cpp)
