# hydra_generate(TARGET name PROTOS file... [IMPORT_DIRS directory...])
#
# Generates C from .proto files, adds it to a target of this directory, and links that to
# Hydra::rpc. A file is imported, and its header included, by its path below the first of
# IMPORT_DIRS that holds it. Those default to the current source directory.

function(_hydra_import_path result proto directories)
  foreach(directory IN LISTS directories)
    cmake_path(IS_PREFIX directory "${proto}" NORMALIZE is_inside)
    if(is_inside)
      file(RELATIVE_PATH path "${directory}" "${proto}")
      set(${result} "${path}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  message(FATAL_ERROR "hydra_generate: ${proto} is not below ${directories} (add to IMPORT_DIRS)")
endfunction()

function(hydra_generate)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" TARGET "PROTOS;IMPORT_DIRS")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_TARGET OR NOT arg_PROTOS)
    message(FATAL_ERROR
      "Usage: hydra_generate(TARGET name PROTOS file... [IMPORT_DIRS directory...])")
  endif()
  if(NOT TARGET "${arg_TARGET}")
    message(FATAL_ERROR "hydra_generate: there is no target ${arg_TARGET} (add it first)")
  endif()
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "hydra_generate: the stubs are C (add C to the project's languages)")
  endif()
  find_program(Hydra_PROTOC protoc)
  if(NOT Hydra_PROTOC)
    message(FATAL_ERROR "hydra_generate: there is no protoc (on Debian, install protobuf-compiler)")
  endif()
  if(NOT Hydra_GENERATOR)
    get_target_property(Hydra_GENERATOR Hydra::generator IMPORTED_LOCATION)
  endif()

  if(NOT arg_IMPORT_DIRS)
    set(arg_IMPORT_DIRS .)
  endif()
  set(directories)
  foreach(directory IN LISTS arg_IMPORT_DIRS)
    get_filename_component(directory "${directory}" ABSOLUTE)
    list(APPEND directories "${directory}")
  endforeach()
  get_target_property(installed_protos Hydra::rpc HYDRA_PROTO_DIR)
  set(search ${directories} "${installed_protos}")
  list(TRANSFORM search PREPEND -I)

  set(root "${CMAKE_CURRENT_BINARY_DIR}/${arg_TARGET}_hydra")
  foreach(proto IN LISTS arg_PROTOS)
    get_filename_component(proto "${proto}" ABSOLUTE)
    _hydra_import_path(path "${proto}" "${directories}")
    string(REGEX REPLACE "\\.proto$" "" stem "${root}/${path}")
    set(outputs "${stem}.pb-c.c" "${stem}.pb-c.h" "${stem}.hydra.c" "${stem}.hydra.h")
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND "${CMAKE_COMMAND}" "-DPROTOC=${Hydra_PROTOC}" "-DGENERATOR=${Hydra_GENERATOR}"
              "-DSEARCH=${search}" "-DPROTO=${proto}" "-DROOT=${root}" "-DSTEM=${stem}"
              -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/HydraRunProtoc.cmake"
      DEPENDS "${proto}" "${Hydra_GENERATOR}"
      DEPFILE "${stem}.d"
      COMMENT "Generating stubs for ${path}"
      VERBATIM)
    target_sources("${arg_TARGET}" PRIVATE ${outputs})
  endforeach()
  target_include_directories("${arg_TARGET}" PUBLIC "$<BUILD_INTERFACE:${root}>")
  # Unlike target_link_libraries(), this suits either form of the project's own calls to that.
  set_property(TARGET "${arg_TARGET}" APPEND PROPERTY LINK_LIBRARIES Hydra::rpc)
  set_property(TARGET "${arg_TARGET}" APPEND PROPERTY INTERFACE_LINK_LIBRARIES Hydra::rpc)
endfunction()
