# The examples, built against an installed Berth: cmake -S examples -B out && cmake --build out
cmake_minimum_required(VERSION 3.16)
project(berth_examples C CXX)

find_package(berth REQUIRED)

foreach(source place.c producer.cpp scheduler.cpp zookeeper_hbase.cpp)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE berth::berth)
endforeach()
