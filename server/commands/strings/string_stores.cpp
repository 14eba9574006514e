// The commands that store or delete whole strings.
#include "core/base/hash.h"
#include "server/commands/shared/deadline.h"
#include "server/commands/strings/inflation.h"

namespace roarkv {
namespace {

// The option of SET, MSETEX or GETEX that decides the key's deadline. It may be repeated but not
// mixed.
struct DeadlineOption {
  std::optional<TimeForm> form;
  std::string_view amount;
  bool word_given = false;  // KEEPTTL or PERSIST.

  // Reads one such option, where `word` is the one that takes no number.
  Status read(Call& call, std::string_view word) {
    Args& args = call.args;
    if (!form && args.accept(word)) {
      word_given = true;
      return {};
    }
    const std::optional<TimeForm> next = accept_time_form(args);
    // Redis and Valkey pass on a repeated option of MSETEX with only its last turned into PXAT.
    const bool is_mixed = form && form != next && !call.db.is_replaying();
    if (!next || word_given || is_mixed) return kSyntaxError;
    form = next;
    amount = TRY(args.next());
    return {};
  }

  // For a command whose word is KEEPTTL.
  Result<Time> resolve(Call& call) const {
    if (form) return parse_positive_deadline(call, amount, *form);
    return word_given ? Db::kKeepDeadline : kNever;
  }
};

// XXH3-64, in 16 hexadecimal digits.
Result<std::string> digest_of(Call& call, const StringRef& string) {
  if (string.size() >= kManyBytes) TRY(call.offload(0));
  return fmt::format("{:016x}",
                     checksum_of_pieces([&](TakePiece take) { string.for_each_piece(take); }));
}

// IFEQ, IFNE, IFDEQ or IFDNE.
struct Comparison {
  bool operator==(const Comparison&) const = default;

  // Takes the next argument if it is one of the four words.
  static std::optional<Comparison> accept(Args& args) {
    if (args.accept("ifeq")) return Comparison{false, true};
    if (args.accept("ifne")) return Comparison{false, false};
    if (args.accept("ifdeq")) return Comparison{true, true};
    if (args.accept("ifdne")) return Comparison{true, false};
    return std::nullopt;
  }

  Result<bool> holds(Call& call, const std::optional<StringRef>& string,
                     std::string_view operand) const {
    constexpr size_t kDigestSize = 16;
    if (!string) return !wants_equal;
    if (!by_digest) return string->equals(operand) == wants_equal;
    if (operand.size() != kDigestSize) return Error{"must be exactly 16 hexadecimal characters"};
    return equals_ignoring_case(operand, TRY(digest_of(call, *string))) == wants_equal;
  }

  bool by_digest;
  bool wants_equal;
};

// NX or XX.
struct ExistenceOption {
  bool accept(Args& args) {
    if (must_exist != true && args.accept("nx")) return must_exist = false, true;
    if (must_exist != false && args.accept("xx")) return must_exist = true, true;
    return false;
  }

  bool allows(Db& db, std::string_view key) const {
    return !must_exist || must_exist == (db.find(key) != nullptr);
  }

  std::optional<bool> must_exist;
};

void store_until(Call& call, std::string_view value, Time deadline) {
  if (call.db.has_passed(deadline)) {
    if (call.db.erase(call.key())) call.log_as({"DEL", call.key()});
    return;
  }
  // Storing the deadline with the value spares reallocating the entry to add it afterwards.
  call.db.store_string(call.key(), value, "set", deadline);
  call.db.set_deadline(call.key(), deadline, "expire");
  call.log_as({"SET", call.key(), value, "PXAT", IntegerText(deadline)});
}

Status set_with_options(Call& call, std::string_view value) {
  ExistenceOption existence;
  std::optional<Comparison> comparison;
  std::string_view operand;
  bool return_old = false;
  DeadlineOption option;
  while (!call.args.done()) {
    if (const std::optional<Comparison> next = Comparison::accept(call.args)) {
      if (existence.must_exist || comparison.value_or(*next) != next) return kSyntaxError;
      comparison = next;
      operand = TRY(call.args.next());
    } else if (!existence.accept(call.args) && !call.args.accept_flag({{"get", &return_old}})) {
      TRY(option.read(call, "keepttl"));
    }
  }
  const Time deadline = TRY(option.resolve(call));

  if (return_old) TRY(reply_value(call));
  bool allowed = existence.allows(call.db, call.key());
  if (allowed && comparison)
    allowed = TRY(comparison->holds(call, TRY(call.db.find_string(call.key())), operand));
  if (!allowed) return return_old ? Status() : call.reply.null();
  if (option.form) {
    store_until(call, value, deadline);
  } else {
    call.db.store_string(call.key(), value, "set", deadline);
  }
  return return_old ? Status() : call.reply.ok();
}

Status set(Call& call) {
  const std::string_view value = call.args.take();
  if (!call.args.done()) return set_with_options(call, value);
  call.db.store_string(call.key(), value, "set");
  return call.reply.ok();
}

Status setnx(Call& call) {
  const bool missing = call.db.find(call.key()) == nullptr;
  if (missing) call.db.store_string(call.key(), call.args.take(), "set");
  return call.reply.integer(missing);
}

template <TimeForm kForm>
Status setex(Call& call) {
  const Time deadline = TRY(parse_positive_deadline(call, call.args.take(), kForm));
  store_until(call, call.args.take(), deadline);
  return call.reply.ok();
}

Status getset(Call& call) {
  TRY(reply_value(call));
  call.db.store_string(call.key(), call.args.take(), "set");
  return {};
}

Status getdel(Call& call) {
  TRY(reply_value(call));
  call.db.erase(call.key());
  return {};
}

Status getex(Call& call) {
  DeadlineOption option;
  while (!call.args.done()) TRY(option.read(call, "persist"));
  if (!TRY(reply_value(call))) return {};
  if (option.form) {
    expire_key_at(call, TRY(parse_positive_deadline(call, option.amount, *option.form)));
  } else if (option.word_given && call.db.find(call.key())->deadline() != kNever) {
    call.db.set_deadline(call.key(), kNever, "persist");
  }
  return {};
}

Status digest(Call& call) {
  const std::optional<StringRef> string = TRY(call.db.find_string(call.key()));
  return string ? call.reply.bulk(TRY(digest_of(call, *string))) : call.reply.null();
}

Status delete_if(Call& call, bool condition) {
  if (condition && call.db.erase(call.key())) call.log_as({"DEL", call.key()});
  return call.reply.integer(condition);
}

Status delex(Call& call) {
  if (!call.args.done() && call.args.left() != 2) return wrong_arity(call.command.name);
  const Entry* entry = call.db.find(call.key());
  if (entry == nullptr || call.args.done()) return delete_if(call, entry != nullptr);
  if (entry->type() != Type::kString)
    return Error{"Key should be of string type if conditions are specified"};
  const std::optional<Comparison> comparison = Comparison::accept(call.args);
  if (!comparison) return Error{"Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE"};
  return delete_if(call, TRY(comparison->holds(call, entry->string(), call.args.take())));
}

Status delifeq(Call& call) {
  const std::optional<StringRef> string = TRY(call.db.find_string(call.key()));
  return delete_if(call, string && string->equals(call.args.take()));
}

// --- Several keys.

Status check_pairs(const Call& call) {
  return call.args.left() % 2 == 0 ? Status() : wrong_arity(call.command.name);
}

void store_pairs(Call& call) {
  while (!call.args.done()) {
    const Argv pair = call.args.take(2);
    call.db.store_string(pair[0], pair[1], "set");
  }
}

Status mset(Call& call) {
  TRY(check_pairs(call));
  store_pairs(call);
  return call.reply.ok();
}

Status msetnx(Call& call) {
  TRY(check_pairs(call));
  for (size_t position = 1; position < call.args.size(); position += 2) {
    if (call.db.find(call.args[position]) != nullptr) return call.reply.integer(0);
  }
  store_pairs(call);
  return call.reply.integer(1);
}

Status msetex(Call& call) {
  const size_t count = TRY(call.args.next_integer(1, INT32_MAX, {"invalid numkeys value"}));
  if (count > call.args.left() / 2) return Error{"wrong number of key-value pairs"};
  const Argv pairs = call.args.take(2 * count);
  ExistenceOption existence;
  DeadlineOption option;
  while (!call.args.done()) {
    if (!existence.accept(call.args)) TRY(option.read(call, "keepttl"));
  }
  const Time deadline = TRY(option.resolve(call));
  for (size_t at = 0; at < pairs.size(); at += 2) {
    if (!existence.allows(call.db, pairs[at])) return call.reply.integer(0);
  }
  for (size_t at = 0; at < pairs.size(); at += 2) {
    // Redis announces each deadline before its value.
    if (option.form) call.db.put(Entry::make(pairs[at], ""), "expire");
    call.db.store_string(pairs[at], pairs[at + 1], "set", deadline);
  }
  if (option.form) {
    const IntegerText when(deadline);
    std::vector<std::string_view> words(pairs.begin(), pairs.end());
    words.insert(words.end(), {"PXAT", when});
    call.log_as({"MSETEX", call.args[1]}, words);
  }
  return call.reply.integer(1);
}

uint8_t use_of_set(Argv argv) {
  return has_word(argv.subspan(3), "GET") ? kAccess | kUpdate : kOverwrite;
}

uint8_t use_of_delex(Argv argv) { return argv.size() > 2 ? kDelete : kRemove; }

constexpr Keys kKeysOfPairs{.first = 1, .last = -1, .step = 2};

constexpr Command kCommands[] = {
    {.name = "set",
     .arity = -3,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {.first = kAccess | kUpdate, .of_request = use_of_set},
     .run = set,
     .syntax = "key value [NX | XX | IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | "
               "IFDNE ifdne-digest] [GET] [EX seconds | PX milliseconds | EXAT unix-time-seconds | "
               "PXAT unix-time-milliseconds | KEEPTTL]",
     .summary = "Stores a string in place of whatever the key holds."},
    {.name = "setnx",
     .arity = 3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kCreate},
     .run = setnx,
     .syntax = "key value",
     .summary = "Stores a string unless the key exists."},
    {.name = "setex",
     .arity = 4,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kOverwrite},
     .run = setex<kSeconds>,
     .syntax = "key seconds value",
     .summary = "Stores a string that expires after some seconds."},
    {.name = "psetex",
     .arity = 4,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kOverwrite},
     .run = setex<kMilliseconds>,
     .syntax = "key milliseconds value",
     .summary = "Stores a string that expires after some milliseconds."},
    {.name = "getset",
     .arity = 3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .run = getset,
     .syntax = "key value",
     .summary = "Stores a string and returns the one that it replaces."},
    {.name = "getdel",
     .arity = 2,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kAccess | kDelete},
     .run = getdel,
     .syntax = "key",
     .summary = "Returns a string and deletes its key."},
    {.name = "getex",
     .arity = -2,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .run = getex,
     .syntax = "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT "
               "unix-time-milliseconds | PERSIST]",
     .summary = "Returns a string and sets or removes its deadline."},
    {.name = "mset",
     .arity = -3,
     .flags = kWrite | kGrows,
     .keys = kKeysOfPairs,
     .use = {kOverwrite},
     .run = mset,
     .syntax = "key value [key value ...]",
     .summary = "Stores several strings at once."},
    {.name = "msetnx",
     .arity = -3,
     .flags = kWrite | kGrows,
     .keys = kKeysOfPairs,
     .use = {kCreate},
     .run = msetnx,
     .syntax = "key value [key value ...]",
     .summary = "Stores several strings at once unless any of the keys exists."},
    {.name = "msetex",
     .arity = -4,
     .flags = kWrite | kGrows,
     .keys = {.step = 2, .count_at = 1},
     .use = {kOverwrite},
     .run = msetex,
     .syntax = "numkeys key value [key value ...] [NX | XX] [EX seconds | PX milliseconds | EXAT "
               "unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
     .summary = "Stores several strings at once, with one deadline."},
    {.name = "digest",
     .arity = 2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = digest,
     .syntax = "key",
     .summary = "Returns the XXH3 hash of a string, for IFDEQ and IFDNE."},
    {.name = "delex",
     .arity = -2,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {.first = kDelete, .of_request = use_of_delex},
     .run = delex,
     .syntax = "key [IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | IFDNE ifdne-digest]",
     .summary = "Deletes a key, or a string that passes a comparison."},
    {.name = "delifeq",
     .arity = 3,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kRemove},
     .run = delifeq,
     .syntax = "key value",
     .summary = "Deletes a string if it equals a value."},
};

}  // namespace

Family string_stores_commands() { return {"string", kCommands}; }

}  // namespace roarkv
