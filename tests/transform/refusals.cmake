foreach(case IN ITEMS "REFERENCE_MEMBER=none may be a reference" "MISSING_FIELD=only 1 name" "DERIVED_FIELD=decompose"
                      "MAX=use maximum" "CAPTURE=wg::constant" "POINTER=not a tree" "PLAIN_NUMBERS=has no gradient"
                      "NUMBER_WRITTEN_BACK=cannot be called with these arguments")
  string(REPLACE "=" ";" case "${case}")
  list(GET case 0 macro)
  list(GET case 1 message)
  string(TOLOWER ${macro} name)
  wengert_refusal_test(refuses_${name} transform/refusals.cc ${macro} "error[^\n]*(${message})")
endforeach()

# One compilation makes all of these mistakes.
set(error ".*error[^\n]*")
string(CONCAT messages "write t.set.*write take" "${error}would change nothing" "${error}takes numbers or Tensors"
              "${error}check their number" "${error}that is const here" "${error}calls its function as const"
              "${error}has no gradient" "${error}scan must return std::pair")
wengert_refusal_test(explains_mistakes transform/refusals.cc MISTAKES "${messages}")
