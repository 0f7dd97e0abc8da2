# Passes if the job COMMAND fails of itself within ten seconds, and prints the CAUSE.
execute_process(COMMAND ${COMMAND} TIMEOUT 10 RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(NOT status MATCHES "^[1-9][0-9]*$" OR NOT output MATCHES "${CAUSE}")
  message(FATAL_ERROR "Expected a failure that says \"${CAUSE}\". The status is \"${status}\", after:\n${output}")
endif()
