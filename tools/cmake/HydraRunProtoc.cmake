# The build step of hydra_generate(): runs protoc on one file, and lists what that file imports.

cmake_minimum_required(VERSION 3.20)

get_filename_component(directory "${STEM}" DIRECTORY)
file(MAKE_DIRECTORY "${directory}")
execute_process(
  COMMAND "${PROTOC}" "--plugin=protoc-gen-hydra=${GENERATOR}" "--hydra_out=${ROOT}"
          "--dependency_out=${STEM}.imports" ${SEARCH} "${PROTO}"
  COMMAND_ERROR_IS_FATAL ANY)

# protoc writes a path a line, but does not escape the spaces in them.
file(READ "${STEM}.imports" rule)
string(REGEX REPLACE "^[^:]*: " "" imports "${rule}")
string(REPLACE "\\\n " "\n" imports "${imports}")
string(REGEX REPLACE "([ #])" "\\\\\\1" rule "${STEM}.pb-c.c:\n${imports}")
string(REPLACE "\n" " " rule "${rule}")
file(WRITE "${STEM}.d" "${rule}\n")
