# find_package(Hydra): the targets Hydra::rpc, Hydra::cluster and Hydra::generator, and
# hydra_generate(). Every path is found from this file's own, so a prefix may be moved.

if(CMAKE_VERSION VERSION_LESS 3.20)
  set(Hydra_FOUND FALSE)
  set(Hydra_NOT_FOUND_MESSAGE "Hydra needs CMake 3.20 or later")
  return()
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.20...3.25)

function(_hydra_import)
  # The libraries are in PREFIX/lib, or one level below it on a multiarch system.
  file(REAL_PATH "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" here)
  get_filename_component(libraries "${here}/../.." ABSOLUTE)
  get_filename_component(prefix "${libraries}/.." ABSOLUTE)
  if(NOT EXISTS "${prefix}/include/hydra")
    get_filename_component(prefix "${prefix}/.." ABSOLUTE)
  endif()

  add_library(Hydra::rpc SHARED IMPORTED)
  set_target_properties(Hydra::rpc PROPERTIES
    IMPORTED_LOCATION "${libraries}/libhydra-rpc.so"
    INTERFACE_COMPILE_FEATURES c_std_11
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include;${Hydra_PROTOBUF_C_INCLUDE_DIR}"
    INTERFACE_LINK_LIBRARIES "${Hydra_PROTOBUF_C_LIBRARY};-pthread"
    HYDRA_PROTO_DIR "${prefix}/share/hydra/proto")

  add_library(Hydra::cluster_stubs STATIC IMPORTED)
  set_target_properties(Hydra::cluster_stubs PROPERTIES
    IMPORTED_LOCATION "${libraries}/libhydra-cluster-stubs.a"
    INTERFACE_LINK_LIBRARIES Hydra::rpc)

  add_library(Hydra::cluster SHARED IMPORTED)
  set_target_properties(Hydra::cluster PROPERTIES
    IMPORTED_LOCATION "${libraries}/libhydra-cluster.so"
    INTERFACE_LINK_LIBRARIES Hydra::cluster_stubs)

  add_executable(Hydra::generator IMPORTED)
  set_target_properties(Hydra::generator PROPERTIES
    IMPORTED_LOCATION "${prefix}/bin/protoc-gen-hydra")
endfunction()

include("${CMAKE_CURRENT_LIST_DIR}/HydraGenerate.cmake")
cmake_policy(POP)

find_path(Hydra_PROTOBUF_C_INCLUDE_DIR protobuf-c/protobuf-c.h)
find_library(Hydra_PROTOBUF_C_LIBRARY protobuf-c)
if(NOT Hydra_PROTOBUF_C_INCLUDE_DIR OR NOT Hydra_PROTOBUF_C_LIBRARY)
  set(Hydra_FOUND FALSE)
  set(Hydra_NOT_FOUND_MESSAGE "Hydra needs protobuf-c (on Debian, install libprotobuf-c-dev)")
elseif(NOT TARGET Hydra::rpc)
  _hydra_import()
endif()
