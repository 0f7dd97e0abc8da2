# CPack's Debian package, unpacked into a root of its own.
include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

pack(DEB libwengert-dev_*.deb)
run(dpkg-deb --extract ${package} ${work}/root)
train_with_package(${work}/root/usr)

run(dpkg-deb --field ${package} Depends)
set(depends "${output}")
# This machine has just built with it, so it must satisfy every version that the package asks for.
file(WRITE ${work}/control "Source: test\n")
run(dpkg-checkbuilddeps -I -d "${depends}" ${work}/control)

# Each file that using the library takes from the system must come with one of those packages.
if(shared)
  run(${readelf} --dynamic ${work}/root/usr/${libdir}/libwengert.so)
  string(REGEX MATCHALL "Shared library: .[A-Za-z0-9._+-]+" files "${output}")
  list(TRANSFORM files REPLACE "Shared library: ." "")
else()
  file(STRINGS ${work}/root/usr/${libdir}/pkgconfig/wengert.pc libraries REGEX "^Libs:")
  string(REGEX MATCHALL " -l[a-z]+" files "${libraries}")
  list(REMOVE_ITEM files " -lwengert" " -ldl")
  list(TRANSFORM files REPLACE " -l(.+)" "lib\\1.so")
endif()
string(REGEX REPLACE " \\([^)]*\\)" "" names "${depends}")
string(REPLACE ", " ";" names "${names}")
run(dpkg --print-architecture)
list(TRANSFORM names APPEND :${output})
run(dpkg-query --listfiles ${names})
foreach(file IN LISTS files)
  string(FIND "${output}\n" "/${file}\n" position)
  if(position EQUAL -1)
    message(FATAL_ERROR "${file} comes with none of: ${depends}")
  endif()
endforeach()

file(REMOVE_RECURSE ${work})
