find_package(Boost 1.74 REQUIRED CONFIG)
harmonium_add_plugin(source table HOST census.cpp conversion.cpp header.cpp labels.cpp layout.cpp numbers.cpp records.cpp roles.cpp sample.cpp table.cpp
                     LIBRARIES Boost::headers)
