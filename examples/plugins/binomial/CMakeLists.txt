cmake_minimum_required(VERSION 3.25)
project(binomial LANGUAGES CXX)

if(NOT TARGET Harmonium::sdk)
  find_package(Harmonium REQUIRED)
endif()
harmonium_add_plugin(unit binomial binomial.cpp)
