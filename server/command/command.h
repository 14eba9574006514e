#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/base/function_ref.h"
#include "core/base/result.h"
#include "server/command/args.h"

namespace roarkv {

class Call;
class Entry;
class ServerCall;

// A command's function. Most take a Call, which gives them only their arguments, keys and reply.
// Those that are about the connection or the server take a ServerCall.
struct Handler {
  constexpr Handler() = default;
  constexpr Handler(Status (*function)(Call&)) : on_data(function) {}
  constexpr Handler(Status (*function)(ServerCall&)) : on_server(function) {}

  constexpr explicit operator bool() const { return on_data != nullptr || on_server != nullptr; }

  Status (*on_data)(Call&) = nullptr;
  Status (*on_server)(ServerCall&) = nullptr;
};

enum CommandFlag : uint32_t {
  kRead = 1 << 0,   // Reads keys and changes none.
  kWrite = 1 << 1,  // May change keys.
  kGrows = 1 << 2,  // May take more memory: Redis's denyoom.
  kFast = 1 << 3,   // Takes constant or logarithmic time.
  kBlocking = 1 << 4,
  kAdmin = 1 << 5,
  kDangerous = 1 << 6,  // In that ACL category, as every kAdmin command is.

  kWholeKeyspace = 1 << 7,  // Runs with the gate closed.
  kWalks = 1 << 8,          // Takes the shards one at a time, so a transaction needs the gate.
  kRunsQueue = 1 << 9,      // Needs what the queued commands and watched keys need.

  kBeforeAuth = 1 << 10,
  kWhileLoading = 1 << 11,
  kWhileSubscribed = 1 << 12,
  kNotQueued = 1 << 13,  // Runs at once inside MULTI.
  kNotInMulti = 1 << 14,
  kNotInScript = 1 << 15,
  kWhileBusy = 1 << 16,  // Runs with no lock while a script is a runaway.

  kRunsScript = 1 << 17,
  kSecret = 1 << 18,      // Its arguments are not shown to monitors or in the slow log.
  kLeavesIdle = 1 << 19,  // Does not count as a use of its keys.

  kRelayed = 1 << 20,     // Changes nothing, and yet replicas run it too.
  kWhileStale = 1 << 21,  // Runs on a replica that serves no stale data, as kWhileLoading does.

  kShardChannels = 1 << 22,  // In a cluster, its channels route it as keys would.
  kAsking = 1 << 23,         // Runs as if ASKING had come before it.
};

// Where a command's keys are among its arguments. The parts add up.
struct Keys {
  // From `first` to `last`, which counts from the end if negative. 0 for none.
  int first = 0;
  int last = first;
  int step = 1;

  // The position of a count that is followed by that many keys. 0 for none.
  int count_at = 0;

  // For keys that follow a word, as in XREAD: reports the position of each.
  void (*find)(Argv argv, FunctionRef<void(size_t)> found) = nullptr;

  // Whether these arguments reach keys that they do not name, as SORT's patterns do.
  bool (*reaches_any)(Argv argv) = nullptr;

  constexpr bool is_first_only() const {
    return first == 1 && last == 1 && count_at == 0 && find == nullptr && reaches_any == nullptr;
  }

  // Visits the position of each key. A bad count gives none, and is the handler's to refuse.
  void for_each(Argv argv, FunctionRef<void(size_t)> visit) const;
};

constexpr Keys kFirstKey{.first = 1};
constexpr Keys kSecondKey{.first = 2};  // After a subcommand.
constexpr Keys kTwoKeys{.first = 1, .last = 2};
constexpr Keys kAllKeys{.first = 1, .last = -1};
constexpr Keys kAllButLast{.first = 1, .last = -2};

// What a command does to a key, in the words of Redis's key specifications. A user needs the right
// to read the key for kAccess, and the right to write it for any of kChanges.
enum KeyFlag : uint8_t {
  kInspect = 1 << 0,  // Reveals only such facts as its type or size, as EXISTS and LLEN do.
  kAccess = 1 << 1,   // Reveals or copies what it holds.
  kUpdate = 1 << 2,   // May change what it holds.
  kInsert = 1 << 3,   // Only adds to it.
  kDelete = 1 << 4,   // Takes from it.
  kAsWhole = 1 << 5,  // Whatever it held before.

  kOverwrite = kAsWhole | kUpdate,
  kCreate = kAsWhole | kInsert,
  kRemove = kAsWhole | kDelete,
  kChanges = kUpdate | kInsert | kDelete,
};

// The KeyFlags of a command's keys. By default kAccess, with kUpdate if the command may write.
struct KeyUse {
  uint8_t first = 0;
  uint8_t others = first;

  // Gives the flags of one request, where its options decide them. `first` is then the most.
  uint8_t (*of_request)(Argv argv) = nullptr;
};

struct KeyAccess {
  constexpr bool covers(KeyAccess other) const {
    return reads >= other.reads && writes >= other.writes;
  }

  bool reads = false;
  bool writes = false;
};

// All that is known of a command. The rows drive dispatch, locking, COMMAND and the reference.
struct Command {
  std::string_view name;  // In lower case; "client|id" for a subcommand.
  int arity;              // Words in a request, with the name; -n for n or more.
  uint32_t flags = 0;
  Keys keys = {};
  KeyUse use = {};
  Handler run;              // None for a command that only holds subcommands.
  std::string_view syntax;  // The arguments, as in "key value [NX | XX] [EX seconds]".
  std::string_view summary;

  // Starts loading what a run of pipelined requests will touch inside their key's value, which may
  // be of any type. The requests are those of every command that has this same function.
  void (*prefetch)(const Entry& entry, std::span<const Argv> requests) = nullptr;

  constexpr bool is(uint32_t any_of) const { return (flags & any_of) != 0; }

  // The KeyFlags of the first key or of the others: in a request, or with no `argv`, at most.
  uint8_t key_flags(bool of_first, Argv argv = {}) const;

  void for_each_key(Argv argv,
                    FunctionRef<void(std::string_view key, KeyAccess access)> visit) const;
};

// The commands of one source file, and their group in COMMAND DOCS.
struct Family {
  std::string_view group;
  std::span<const Command> commands;
};

Status wrong_arity(std::string_view name);

}  // namespace roarkv
