#pragma once

#include <cstdint>
#include <forward_list>
#include <string>
#include <string_view>
#include <vector>

namespace roarkv {

// The arguments of several requests, one after another. They are views of the input, except for
// those of inline commands, which are kept here.
struct Arguments {
  std::vector<std::string_view> views;
  std::forward_list<std::vector<std::string>> inline_words;

  void clear() {
    views.clear();
    inline_words.clear();
  }
};

// Finds the requests of one connection: RESP arrays of bulk strings, and inline commands. However
// a request is split, the work is linear in its size, and a declared length reserves nothing.
class RequestParser {
 public:
  struct Limits {
    int64_t arguments = INT32_MAX;
    int64_t argument_size = int64_t{512} << 20;
  };
  static constexpr size_t kMaxLine = 64 << 10;

  struct Outcome {
    size_t consumed = 0;          // 0 if the request is incomplete or malformed.
    const char* error = nullptr;  // Valid until the thread's next error. The connection must close.
  };

  // Appends the arguments of the request at the start of `input`; a blank request has none. After
  // an incomplete request, the next call must pass the same bytes and more.
  Outcome parse(std::string_view input, const Limits& limits, Arguments& out);

 private:
  Outcome parse_array(std::string_view input, const Limits& limits, Arguments* out);
  Outcome parse_inline(std::string_view input, Arguments& out);

  // How much of an incomplete request has been checked, and how many arguments it still lacks.
  size_t checked_ = 0;
  int64_t missing_ = 0;
};

}  // namespace roarkv
