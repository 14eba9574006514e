#include "persistence/snapshot_reader.h"

#include <numeric>

#include "core/table/event_history.h"
#include "persistence/file_header.h"
#include "persistence/loader.h"
#include "persistence/rdb/value_codec.h"
#include "persistence/sealed/load_sealer.h"
#include "persistence/sealed/references.h"
#include "persistence/snapshot_format.h"

namespace roarkv {
namespace {

using enum Frame::Kind;

// A frame of entries or of a library, and its continuation frames.
using Group = std::vector<Frame>;
using EntryVisitor = FunctionRef<Status(int database, Entry::Ptr entry)>;

constexpr Error kNotWhole{
    "it refers to sealed files, and so loads only as part of its data folder"};

// How the values of a snapshot are to be read.
struct Decoding {
  const PackingLimits& limits;
  std::function<void(tables::DayEvents&)> on_day;
  std::optional<sealed::ReferenceReader> references;
};

Status at_offset(uint64_t offset, const Status& status) {
  return status.ok() ? Status() : fail("at offset {}, {}", offset, status.message());
}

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

// What can be known without opening the frames of entries.
struct Outline {
  static Result<Outline> read(std::string_view file) {
    TRY(at_offset(0, FileHeader::decode(file, kSnapshotMagic).status()));
    Outline outline;
    uint64_t offset = FileHeader::kSize;
    while (!outline.ended) {
      const Result<Frame> frame = Frame::at(file, offset);
      TRY(at_offset(offset, frame.status()));
      TRY(at_offset(offset, outline.add(*frame)));
      offset = frame->end();
    }
    if (offset != file.size()) return at_offset(offset, Error{"bytes follow its end"});
    return outline;
  }

  Status add(const Frame& frame) {
    constexpr Error kDamaged{"a frame is damaged"};
    std::string scratch;
    if ((frame.offset == FileHeader::kSize) != (frame.kind == kKeyCounts)) return kDamaged;
    if (frame.kind == kKeyCounts) {
      for (ByteReader in(TRY(frame.open(scratch))); !in.done();)
        key_counts.push_back(TRY(in.varint()));
    } else if (frame.kind == kEnd) {
      ended = true;
      TRY(frame.open(scratch));
    } else if (frame.kind == kSealedFiles && sealed_files.empty()) {
      sealed_files = TRY(frame.open(scratch));
    } else if (frame.kind == kLibrary && groups.empty()) {
      libraries.emplace_back(TRY(frame.open(scratch)));
    } else if (frame.kind == kContinuation && groups.empty() && !libraries.empty()) {
      libraries.back() += TRY(frame.open(scratch));
    } else if (frame.content_size != 0 &&
               (frame.kind == kEntries || frame.kind == kSealedEntries)) {
      groups.push_back({frame});
    } else if (frame.content_size != 0 && frame.kind == kContinuation && !groups.empty()) {
      groups.back().push_back(frame);
    } else {
      return kDamaged;
    }
    return {};
  }

  // Returns how many entries there were.
  Result<uint64_t> read_entries(rdb::Reader in, Frame::Kind kind, const Decoding& decoding,
                                EntryVisitor visit) const {
    if (kind == kSealedEntries && !decoding.references) return kNotWhole;
    rdb::ValueReader values(rdb::kNewestRedisVersion, decoding.limits);
    values.on_day = decoding.on_day;
    std::string scratch;
    uint64_t count = 0;
    for (; !in.done(); ++count) {
      const uint64_t place = TRY(in.length());
      if (place / 2 >= key_counts.size() || key_counts[place / 2] == 0)
        return Error{"a key has no database"};
      const Time deadline = place % 2 != 0 ? TRY(in.fixed<Time>()) : kNever;
      const std::string_view key = TRY(in.string(scratch));
      const uint8_t type = TRY(in.fixed<uint8_t>());
      Entry::Ptr entry =
          TRY(kind == kSealedEntries ? decoding.references->read(in, type, key, deadline)
                                     : values.read(in, type, key, deadline));
      if (entry == nullptr) return Error{"a value is empty"};
      TRY(visit(static_cast<int>(place / 2), std::move(entry)));
    }
    return count;
  }

  Result<uint64_t> read_group(const Group& group, const Decoding& decoding,
                              EntryVisitor visit) const {
    GroupSource source(group);
    const auto read_all = [&]() -> Result<uint64_t> {
      return read_entries(group.size() == 1 ? rdb::Reader(TRY(source.next_piece()))
                                            : rdb::Reader(source, source.size()),
                          group.front().kind, decoding, visit);
    };
    const Result<uint64_t> count = read_all();
    TRY(at_offset(source.offset(), count.status()));
    return *count;
  }

  Status check_count(uint64_t found) const {
    const uint64_t declared = std::reduce(key_counts.begin(), key_counts.end());
    return found == declared ? Status() : fail("it holds {} keys, not {}", found, declared);
  }

  std::vector<uint64_t> key_counts;  // By database.
  std::vector<std::string> libraries;
  std::string sealed_files;
  std::vector<Group> groups;
  bool ended = false;
};

Status size_tables(const Outline& outline, Keyspace& keyspace) {
  uint64_t room = 0;  // An upper bound on the key count, since each key takes at least a byte.
  for (const Group& group : outline.groups) room += GroupSource(group).size();
  Loader loader(keyspace);
  for (size_t database = 0; database < outline.key_counts.size(); ++database) {
    const uint64_t keys = outline.key_counts[database];
    if (keys == 0) continue;
    if (keys > std::exchange(room, room - keys))
      return Error{"it declares more keys than it can hold"};
    TRY(loader.check_database(database));
    loader.reserve(static_cast<int>(database), keys);
  }
  return {};
}

}  // namespace

Status load_snapshot(std::string_view file, Keyspace& keyspace, const RecoveryOptions& options) {
  const Outline outline = TRY(Outline::read(file));
  TRY(size_tables(outline, keyspace));
  for (const std::string& source : outline.libraries) TRY(options.load_library(source));

  sealed::LoadSealer sealer(options.sealing.store, options.sealing.allowance);
  Decoding decoding{options.limits, [&](tables::DayEvents& day) { sealer.seal_if_due(day); }};
  if (options.sealing.after_snapshot)
    decoding.references =
        TRY(sealed::ReferenceReader::open(outline.sealed_files, *options.sealing.store));

  std::atomic<uint64_t> loaded = 0;
  const auto load_group = [&](const Group& group) -> Status {
    if (options.progress.cancelled) return kCancelled;
    Loader loader(keyspace);
    loaded += TRY(outline.read_group(group, decoding, [&](int database, Entry::Ptr entry) {
      sealer.seal_if_due(entry);
      loader.put(database, std::move(entry));
      return Status();
    }));
    loader.flush();
    options.progress.loaded_bytes += group.back().end() - group.front().offset;
    return {};
  };
  std::vector<Status> failures(outline.groups.size());
  WorkerPool(options.threads, WorkerPool::Priority::kNormal)
      .for_each(failures.size(), [&](size_t i) { failures[i] = load_group(outline.groups[i]); });
  for (Status& failure : failures) TRY(std::move(failure));
  TRY(sealer.finish());
  return outline.check_count(loaded);
}

Status visit_snapshot(std::string_view file, TableDays days,
                      FunctionRef<void(std::string_view)> visit_library, EntryVisitor visit_entry) {
  const Outline outline = TRY(Outline::read(file));
  for (const std::string& source : outline.libraries) visit_library(source);
  const PackingLimits limits;
  const Decoding decoding{limits, [days](tables::DayEvents& day) {
                            if (days == TableDays::kDropped) day = {};
                          }};
  uint64_t count = 0;
  for (const Group& group : outline.groups) {
    Status refusal;  // A failure that is not damage, and so is reported with no offset.
    Result<uint64_t> read =
        outline.read_group(group, decoding, [&](int database, Entry::Ptr entry) {
          return (refusal = visit_entry(database, std::move(entry))).copy();
        });
    TRY(std::move(refusal));
    count += TRY(std::move(read));
  }
  return outline.check_count(count);
}

}  // namespace roarkv
