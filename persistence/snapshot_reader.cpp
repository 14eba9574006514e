#include "persistence/snapshot_reader.h"

#include <numeric>
#include <span>

#include "core/keyspace/db.h"
#include "core/keyspace/locks.h"
#include "persistence/file_header.h"
#include "persistence/rdb/value_codec.h"
#include "persistence/snapshot_format.h"

namespace roarkv {
namespace {

// A frame of entries, or of a library, and its sequels.
using Group = std::vector<Frame>;

Status at_offset(uint64_t offset, const Status& status) {
  return status.ok() ? Status() : fail("at offset {}, {}", offset, status.message());
}

// One thread's way into a keyspace that nobody is watching yet.
class Loader final : private Observer, private Clock {
 public:
  explicit Loader(Keyspace& keyspace)
      : locks_(keyspace), db_(keyspace, locks_, *this, *this, lookups_) {
    db_.stop_expiring();
  }

  void reserve(int database, uint64_t keys) {
    const std::lock_guard guard(locks_);
    db_.reserve(database, keys);
  }

  void put(int database, Entry::Ptr entry) {
    const uint64_t hash = hash_bytes(entry->key());
    locks_.want_shard(shard_of(hash));
    const std::lock_guard guard(locks_);
    db_.select(database);
    db_.remember_hash(entry->key(), hash);
    db_.put(std::move(entry), {});
  }

 private:
  void on_change(const Change& /*change*/) override {}
  void on_replace(int /*database*/) override {}
  Time now() const override { return 0; }

  Locks locks_;
  LookupCounts lookups_;
  Db db_;
};

class GroupSource final : public rdb::Reader::Source {
 public:
  explicit GroupSource(const Group& group) : group_(group) {}

  uint64_t size() const {
    return std::accumulate(
        group_.begin(), group_.end(), uint64_t{0},
        [](uint64_t sum, const Frame& frame) { return sum + frame.content_size; });
  }
  uint64_t offset() const { return group_[opened_ == 0 ? 0 : opened_ - 1].offset; }

  Result<std::string_view> next_piece() override { return group_[opened_++].open(scratch_); }

 private:
  const Group& group_;
  size_t opened_ = 0;
  std::string scratch_;
};

// Returns how many there were.
Result<uint64_t> load_entries(rdb::Reader in, Keyspace& keyspace, const PackingLimits& limits) {
  Loader loader(keyspace);
  rdb::ValueReader values(rdb::kNewestRedisVersion, limits);
  std::string scratch;
  uint64_t count = 0;
  for (; !in.done(); ++count) {
    const uint64_t place = TRY(in.length());
    if (std::cmp_greater_equal(place / 2, keyspace.database_count()))
      return Error{"a key has no database"};
    const Time deadline = place % 2 != 0 ? TRY(in.fixed<Time>()) : kNever;
    const std::string_view key = TRY(in.string(scratch));
    const uint8_t type = TRY(in.fixed<uint8_t>());
    Entry::Ptr entry = TRY(values.read(in, type, key, deadline));
    if (entry == nullptr) return Error{"a value is empty"};
    loader.put(static_cast<int>(place / 2), std::move(entry));
  }
  return count;
}

Result<uint64_t> load_group(const Group& group, Keyspace& keyspace,
                            const RecoveryOptions& options) {
  if (options.progress.cancelled) return Error{"loading was cancelled"};
  GroupSource source(group);
  const auto load = [&]() -> Result<uint64_t> {
    if (group.size() == 1)
      return load_entries(rdb::Reader(TRY(source.next_piece())), keyspace, options.limits);
    return load_entries(rdb::Reader(source, source.size()), keyspace, options.limits);
  };
  const Result<uint64_t> count = load();
  TRY(at_offset(source.offset(), count.status()));
  options.progress.loaded_bytes += group.back().end() - group.front().offset;
  return *count;
}

Status load_library(const Group& group, const RecoveryOptions& options) {
  std::string source;
  std::string scratch;
  for (const Frame& frame : group) source += TRY(frame.open(scratch));
  return options.replay(0, std::array<std::string_view, 3>{"FUNCTION", "LOAD", source});
}

// Sizes the tables, and returns how many keys the snapshot holds.
Result<uint64_t> apply_key_counts(const Frame& frame, Keyspace& keyspace) {
  std::string scratch;
  ByteReader in(TRY(frame.open(scratch)));
  Loader loader(keyspace);
  uint64_t total = 0;
  for (int database = 0; !in.done(); ++database) {
    const uint64_t keys = TRY(in.varint());
    if (keys == 0) continue;
    if (database >= keyspace.database_count()) {
      return fail("it uses database {}, but `databases` is {}", database,
                  keyspace.database_count());
    }
    loader.reserve(database, keys);
    total += keys;
  }
  return total;
}

struct Outline {
  uint64_t keys = 0;
  std::vector<Group> groups;
  bool ended = false;

  Status add(const Frame& frame, Keyspace& keyspace) {
    using enum Frame::Kind;
    std::string scratch;
    const bool first = frame.offset == FileHeader::kSize;
    if (first && frame.kind == kKeyCounts) {
      keys = TRY(apply_key_counts(frame, keyspace));
    } else if (!first && (frame.kind == kEntries || frame.kind == kLibrary) &&
               frame.content_size != 0) {
      groups.push_back({frame});
    } else if (!groups.empty() && frame.kind == kSequel && frame.content_size != 0) {
      groups.back().push_back(frame);
    } else if (!first && frame.kind == kEnd) {
      ended = true;
      TRY(frame.open(scratch));
    } else {
      return Error{"a frame is damaged"};
    }
    return {};
  }
};

Result<Outline> read_outline(std::string_view file, Keyspace& keyspace) {
  Outline outline;
  uint64_t offset = FileHeader::kSize;
  while (!outline.ended) {
    const Result<Frame> frame = Frame::at(file, offset);
    TRY(at_offset(offset, frame.status()));
    TRY(at_offset(offset, outline.add(*frame, keyspace)));
    offset = frame->end();
  }
  if (offset != file.size()) return at_offset(offset, Error{"bytes follow its end"});
  return outline;
}

}  // namespace

Status load_snapshot(std::string_view file, Keyspace& keyspace, const RecoveryOptions& options) {
  TRY(at_offset(0, FileHeader::decode(file, kSnapshotMagic).status()));
  Outline outline = TRY(read_outline(file, keyspace));
  const auto is_library = [](const Group& group) {
    return group.front().kind == Frame::Kind::kLibrary;
  };
  for (const Group& group : outline.groups) {
    if (is_library(group)) TRY(at_offset(group.front().offset, load_library(group, options)));
  }
  std::erase_if(outline.groups, is_library);

  std::vector<Status> failures(outline.groups.size());
  std::atomic<uint64_t> loaded = 0;
  WorkerPool(options.threads, WorkerPool::Priority::kNormal)
      .for_each(failures.size(), [&](size_t i) {
        Result<uint64_t> count = load_group(outline.groups[i], keyspace, options);
        if (count.ok()) loaded += *count;
        failures[i] = std::move(count).status();
      });
  for (Status& failure : failures) TRY(std::move(failure));
  if (loaded != outline.keys) return fail("it holds {} keys, not {}", loaded.load(), outline.keys);
  return {};
}

}  // namespace roarkv
