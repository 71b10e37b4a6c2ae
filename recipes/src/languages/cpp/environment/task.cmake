# CMake reads this after the project's first `project()`.

set(TASK_GOOGLETEST /usr/src/googletest)

# A submodule that could not be fetched is missing. Debian's GoogleTest stands in for that one.
macro(add_subdirectory task_folder)
  get_filename_component(task_whole "${task_folder}" ABSOLUTE)
  if(EXISTS "${task_whole}/CMakeLists.txt")
    _add_subdirectory("${task_folder}" ${ARGN})
  elseif(task_whole MATCHES "(googletest|gtest)$" AND EXISTS "${TASK_GOOGLETEST}")
    _add_subdirectory("${TASK_GOOGLETEST}" task-googletest EXCLUDE_FROM_ALL)
  else()
    message(WARNING "${task_folder} is missing, and is left out")
  endif()
endmacro()

# So it does for a download, until the project is seen to need its own.
if(EXISTS "${TASK_GOOGLETEST}" AND NOT EXISTS /opt/venv/fetched)
  set(FETCHCONTENT_SOURCE_DIR_GOOGLETEST "${TASK_GOOGLETEST}" CACHE PATH "")
  set(FETCHCONTENT_SOURCE_DIR_GTEST "${TASK_GOOGLETEST}" CACHE PATH "")
endif()

# A build that runs its tests would fail with them, and the verifier could not tell which had.
function(add_custom_command)
  cmake_parse_arguments(PARSE_ARGV 0 task POST_BUILD TARGET COMMAND)
  list(POP_FRONT task_COMMAND task_program)
  set(task_runners "${task_TARGET}" "$<TARGET_FILE:${task_TARGET}>" ctest "${CMAKE_CTEST_COMMAND}")
  list(FIND task_runners "${task_program}" task_place)
  if(task_POST_BUILD AND task_TARGET MATCHES "[Tt]est|TEST" AND task_place GREATER -1)
    return()
  endif()
  # Only brackets pass each word on as it came.
  math(EXPR task_last "${ARGC} - 1")
  set(task_words "")
  foreach(task_at RANGE ${task_last})
    string(APPEND task_words " [=====[\n${ARGV${task_at}}]=====]")
  endforeach()
  cmake_language(EVAL CODE "_add_custom_command(${task_words})")
endfunction()

# The verifier lists here the files that a submission adds, since it cannot change the build.
cmake_language(DEFER CALL include "${CMAKE_BINARY_DIR}/task-added.cmake" OPTIONAL)
