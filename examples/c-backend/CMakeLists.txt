cmake_minimum_required(VERSION 3.18)
project(backend LANGUAGES C)

find_package(hostfence 0.1 REQUIRED)

add_executable(backend backend.c)
target_link_libraries(backend PRIVATE hostfence::hostfence)
target_compile_options(backend PRIVATE -g) # For source lines in reports.
