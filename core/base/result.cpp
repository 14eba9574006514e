#include "core/base/result.h"

#include <string>

namespace roarkv {

struct Status::Failure {
  std::string message;
  std::string code;
};

Status::Status(const Error& error)
    : failure_(new Failure{std::string(error.message), std::string(error.code)}) {}

void Status::destroy(Failure* failure) { delete failure; }

std::string_view Status::message() const { return ok() ? std::string_view() : failure_->message; }

std::string_view Status::code() const { return ok() ? std::string_view() : failure_->code; }

Status vfail(std::string_view code, fmt::string_view format, fmt::format_args args) {
  return Error{fmt::vformat(format, args), code};
}

}  // namespace roarkv
