cmake_minimum_required(VERSION 3.25)
project(tempered_transitions LANGUAGES CXX)

if(NOT TARGET Harmonium::sdk)
  find_package(Harmonium REQUIRED)
endif()
harmonium_add_plugin(sampler tempered_transitions tempered_transitions.cpp)
