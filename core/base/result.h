#pragma once

#include <concepts>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>

#include <fmt/core.h>

namespace roarkv {

// A failure with fixed text. A client sees the code as the first word of the error reply.
struct Error {
  std::string_view message;
  std::string_view code = "ERR";
};

// Success, which costs a null pointer, or an expected failure.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(std::monostate /*done*/) {}
  Status(const Error& error);  // Copies the text.
  Status(Status&& other) noexcept : failure_(std::exchange(other.failure_, nullptr)) {}
  Status& operator=(Status&& other) noexcept {
    std::swap(failure_, other.failure_);
    return *this;
  }
  ~Status() {
    if (!ok()) [[unlikely]]
      destroy(failure_);
  }

  bool ok() const { return failure_ == nullptr; }
  std::string_view message() const;  // Empty on success.
  std::string_view code() const;     // Empty on success.
  Status copy() const { return ok() ? Status() : Error{message(), code()}; }

  // For TRY, which treats Status and Result alike.
  Status&& status() && { return std::move(*this); }
  void value() && {}

 private:
  struct Failure;
  static void destroy(Failure* failure);

  Failure* failure_ = nullptr;
};

// A value, or the failure that prevented it.
template <typename T>
class [[nodiscard]] Result {
 public:
  template <std::convertible_to<T> U = T>
  Result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}
  Result(Status failure) : status_(std::move(failure)) {}
  Result(const Error& error) : status_(error) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const& { return status_; }
  Status&& status() && { return std::move(status_); }

  T&& value() && { return std::move(*value_); }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

[[gnu::cold]] Status vfail(std::string_view code, fmt::string_view format, fmt::format_args args);

// A failure with formatted text and the code ERR.
template <typename... Args>
Status fail(fmt::format_string<Args...> format, Args&&... args) {
  return vfail("ERR", format, fmt::make_format_args(args...));
}

// The same with another code, such as NOGROUP.
template <typename... Args>
Status fail_as(std::string_view code, fmt::format_string<Args...> format, Args&&... args) {
  return vfail(code, format, fmt::make_format_args(args...));
}

}  // namespace roarkv

// Yields the value of a Result, or returns its failure (or a Status's) to the caller.
#define TRY(...) ROARKV_TRY(ROARKV_JOIN(outcome_, __COUNTER__), __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `outcome` is a name.
#define ROARKV_TRY(outcome, ...)                                                \
  ({                                                                            \
    auto outcome = (__VA_ARGS__);                                               \
    if (__builtin_expect(!outcome.ok(), 0)) return std::move(outcome).status(); \
    std::move(outcome).value();                                                 \
  })
// NOLINTEND(bugprone-macro-parentheses)
#define ROARKV_JOIN(a, b) ROARKV_JOIN_EXPANDED(a, b)
#define ROARKV_JOIN_EXPANDED(a, b) a##b
