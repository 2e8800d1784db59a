cmake_minimum_required(VERSION 3.25)
project(my_plugin LANGUAGES CXX)

find_package(Harmonium REQUIRED HINTS [=[my_prefix]=])
harmonium_add_plugin(my_kind my_plugin my_plugin.cpp)
