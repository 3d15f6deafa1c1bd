# Makes one document of this folder's files, and writes it to OUTPUT as C++.
#
# The scripts are ES modules. Here they lose their imports and exports and share one scope, with
# main.js last, so their top-level names must differ and no constant may depend on another file's.
cmake_minimum_required(VERSION 3.22)

# The form in which a Content-Security-Policy names the one script or style that it allows.
function(policy_hash text result)
  set(digits "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
  string(SHA256 hex "${text}")
  foreach(start RANGE 0 63 3)
    string(SUBSTRING "${hex}00" ${start} 3 twelve_bits)
    foreach(shift 6 0)
      math(EXPR index "(0x${twelve_bits} >> ${shift}) & 63")
      string(SUBSTRING "${digits}" ${index} 1 digit)
      string(APPEND base64 "${digit}")
    endforeach()
  endforeach()
  string(SUBSTRING "${base64}" 0 43 base64)
  set(${result} "'sha256-${base64}='" PARENT_SCOPE)
endfunction()

function(join_files result)
  foreach(name ${ARGN})
    file(READ ${name} text)
    string(APPEND all "\n${text}")
  endforeach()
  set(${result} "${all}" PARENT_SCOPE)
endfunction()

set(folder ${CMAKE_CURRENT_LIST_DIR})
file(GLOB styles ${folder}/*.css)
file(GLOB scripts ${folder}/*.js)
list(REMOVE_ITEM scripts ${folder}/main.js ${folder}/types.js)
join_files(style ${styles})
join_files(script ${scripts} ${folder}/main.js)
string(REGEX REPLACE "\nimport [^;]*;" "" script "${script}")
string(REPLACE "\nexport " "\n" script "${script}")
policy_hash("${style}" style_hash)
policy_hash("${script}" script_hash)

file(READ ${folder}/page.html page)
foreach(slot style_hash script_hash style script)
  string(REPLACE "{{${slot}}}" "${${slot}}" page "${page}")
endforeach()
file(WRITE ${OUTPUT} "#include \"render/page/html_page.h\"

#pragma GCC diagnostic ignored \"-Woverlength-strings\"
std::string_view memprof::render::page_template() {
  return R\"page(${page})page\";
}
")
