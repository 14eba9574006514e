#pragma once

namespace roarkv {

[[noreturn]] void check_failed(const char* condition, const char* file, int line);

}  // namespace roarkv

// Aborts when an invariant is broken, in every build. Never for bad input: see Status.
#define CHECK(...)                                     \
  (__builtin_expect(static_cast<bool>(__VA_ARGS__), 1) \
       ? void()                                        \
       : ::roarkv::check_failed(#__VA_ARGS__, __FILE_NAME__, __LINE__))
