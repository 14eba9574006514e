#include "server/commands/shared/scan.h"

namespace roarkv {

Result<uint64_t> parse_cursor(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  if (const auto cursor = parse_decimal<uint64_t>(text)) return *cursor;
  return Error{"invalid cursor"};
}

Result<ScanOptions> ScanOptions::parse(Args& args, FunctionRef<Result<bool>()> other) {
  ScanOptions options;
  while (!args.done()) {
    if (TRY(other())) continue;
    if (args.accept("MATCH")) {
      options.pattern = TRY(args.next());
      if (options.pattern == "*") options.pattern.reset();
    } else if (args.accept("COUNT")) {
      const int64_t count = TRY(args.next_integer());
      if (count < 1) return kSyntaxError;
      options.count = count;
    } else if (args.accept("NOVALUES")) {
      return Error{"NOVALUES option can only be used in HSCAN"};
    } else {
      return kSyntaxError;
    }
  }
  return options;
}

Result<bool> KeyType::accept(Args& args) {
  if (!args.accept("TYPE")) return false;
  name_ = TRY(args.next());
  if (equals_ignoring_case(*name_, "reroaring")) name_ = type_name(Type::kRoaring);
  return true;
}

Status ScanReply::send(Reply& reply, std::string_view cursor) const {
  reply.array(2);
  reply.bulk(cursor);
  reply.array(count_);
  return reply.raw(elements_.view());
}

}  // namespace roarkv
