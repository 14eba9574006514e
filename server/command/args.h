#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "core/base/result.h"
#include "core/base/text.h"

namespace roarkv {

// A request's words. The first is the command's name.
using Argv = std::span<const std::string_view>;

constexpr Error kSyntaxError{"syntax error"};
constexpr Error kNotAnInteger{"value is not an integer or out of range"};
constexpr Error kNotAFloat{"value is not a valid float"};
constexpr Error kNotPositive{"value is out of range, must be positive"};
constexpr Error kLimitTakesOneNumber{"syntax error: LIMIT takes one number; skip with OFFSET n"};
constexpr Error kNoSuchKey{"no such key"};

inline Result<int64_t> to_integer(std::string_view text, const Error& error = kNotAnInteger) {
  if (const auto value = parse_integer(text)) return *value;
  return error;
}

inline Result<double> to_double(std::string_view text, const Error& error = kNotAFloat) {
  if (const auto value = parse_double(text)) return *value;
  return error;
}

// In any letter case.
inline bool has_word(Argv words, std::string_view word) {
  for (const std::string_view each : words) {
    if (equals_ignoring_case(each, word)) return true;
  }
  return false;
}

// Reads a request's arguments from left to right. Reading past the last is a syntax error.
class Args {
 public:
  Args(Argv argv, size_t first) : argv_(argv), next_(first) {}

  // By position in the whole request, whatever has been read.
  std::string_view operator[](size_t position) const { return argv_[position]; }
  size_t size() const { return argv_.size(); }
  Argv all() const { return argv_; }

  bool done() const { return next_ == argv_.size(); }
  size_t left() const { return argv_.size() - next_; }
  Argv rest() const { return argv_.subspan(next_); }
  Status expect_done() const { return done() ? Status() : kSyntaxError; }

  // For an argument that the arity, or a check of left(), guarantees.
  std::string_view take() { return argv_[next_++]; }
  Argv take(size_t count) { return argv_.subspan(std::exchange(next_, next_ + count), count); }

  // Takes the next argument if it is this word, in any letter case.
  bool accept(std::string_view word) {
    const bool found = !done() && equals_ignoring_case(argv_[next_], word);
    next_ += found;
    return found;
  }

  // Takes the next argument if it is one of these words, and sets that word's flag.
  bool accept_flag(std::initializer_list<std::pair<std::string_view, bool*>> flags) {
    for (const auto& [word, flag] : flags) {
      if (accept(word)) return *flag = true;
    }
    return false;
  }

  Result<std::string_view> next() {
    if (done()) return kSyntaxError;
    return take();
  }
  Result<int64_t> next_integer(const Error& error = kNotAnInteger) {
    return to_integer(TRY(next()), error);
  }
  Result<double> next_double(const Error& error = kNotAFloat) {
    return to_double(TRY(next()), error);
  }

  // One error serves for a bad number and for one outside [min, max].
  Result<int64_t> next_integer(int64_t min, int64_t max, const Error& error) {
    const int64_t value = TRY(next_integer(error));
    if (value < min || value > max) return error;
    return value;
  }

 private:
  Argv argv_;
  size_t next_;
};

}  // namespace roarkv
