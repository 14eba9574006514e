#include "server/commands/shared/deadline.h"

#include <algorithm>

namespace roarkv {

std::optional<TimeForm> accept_time_form(Args& args) {
  if (args.accept("ex")) return kSeconds;
  if (args.accept("px")) return kMilliseconds;
  if (args.accept("exat")) return kUnixSeconds;
  if (args.accept("pxat")) return kUnixMilliseconds;
  return std::nullopt;
}

Status invalid_expire_time(const Call& call) {
  return fail("invalid expire time in '{}' command", call.command.name);
}

Result<Time> to_deadline(Call& call, int64_t amount, TimeForm form) {
  Time deadline = 0;
  if (__builtin_mul_overflow(amount, form.unit, &deadline) ||
      (form.relative && __builtin_add_overflow(deadline, call.db.now(), &deadline))) {
    return invalid_expire_time(call);
  }
  return std::min(deadline, kLatestDeadline);
}

Result<Time> parse_positive_deadline(Call& call, std::string_view text, TimeForm form) {
  const int64_t amount = TRY(to_integer(text));
  if (amount <= 0) return invalid_expire_time(call);
  return to_deadline(call, amount, form);
}

bool DeadlineConditions::accept(Args& args) {
  if (args.accept("nx")) return if_none = true;
  if (args.accept("xx")) return if_any = true;
  if (args.accept("gt")) return if_later = true;
  if (args.accept("lt")) return if_earlier = true;
  return false;
}

void expire_key_at(Call& call, Time deadline) {
  if (call.db.has_passed(deadline)) {
    call.db.erase(call.key());
    call.log_as({"DEL", call.key()});
  } else {
    call.db.set_deadline(call.key(), deadline, "expire");
    call.log_as({"PEXPIREAT", call.key(), IntegerText(deadline)});
  }
}

}  // namespace roarkv
