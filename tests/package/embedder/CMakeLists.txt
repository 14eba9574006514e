cmake_minimum_required(VERSION 3.16)
project(embedder LANGUAGES CXX)

find_package(roarkv REQUIRED)
add_executable(embedder main.cpp)
target_link_libraries(embedder PRIVATE roarkv::server)
