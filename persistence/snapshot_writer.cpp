#include "persistence/snapshot_writer.h"

#include <mutex>
#include <thread>

#include "core/base/text.h"
#include "core/keyspace/snapshot_walk.h"
#include "persistence/data_files.h"
#include "persistence/file_header.h"
#include "persistence/rdb/value_codec.h"
#include "persistence/sealed/pass.h"
#include "persistence/sealed/references.h"
#include "persistence/snapshot_format.h"

namespace roarkv {
namespace {

constexpr size_t kBatchBytes = 256 << 10;

// A smaller value is encoded on the spot, under its lock.
constexpr size_t kSmallestDeferred = 8 << 10;

// What comes before the value.
void write_key(rdb::Writer& out, int database, std::string_view key, Time deadline) {
  out.length(uint64_t{2} * database + (deadline != kNever ? 1 : 0));
  if (deadline != kNever) out.fixed(deadline);
  out.string(key);
}

// Entries that were handed over under their locks, and wait to be written with none held.
struct Batch {
  struct Deferred {
    int database;
    std::string key;
    Time deadline;
    std::function<void(rdb::Writer&)> write_value;
  };

  void add(int database, const Entry& entry) {
    if (entry.is_sealable()) {
      sealable.emplace_back(database, entry.clone(entry.key(), entry.deadline()));
      deferred_bytes += kSmallestDeferred;
      return;
    }
    if (entry.memory_usage() < kSmallestDeferred) {
      write_key(encoded, database, entry.key(), entry.deadline());
      return rdb::write_value(encoded, entry);
    }
    // The deferred copy shares memory with the original until that changes.
    deferred.push_back(
        {database, std::string(entry.key()), entry.deadline(), rdb::write_value_later(entry)});
    deferred_bytes += kSmallestDeferred;
  }

  void add(int database, Entry::Ptr entry) {
    if (entry->memory_usage() < kSmallestDeferred) return add(database, *entry);
    deferred_bytes += entry->memory_usage();
    if (entry->is_sealable()) return void(sealable.emplace_back(database, std::move(entry)));
    const std::shared_ptr<Entry> owned = std::move(entry);
    deferred.push_back({database, std::string(owned->key()), owned->deadline(),
                        [owned](rdb::Writer& out) { rdb::write_value(out, *owned); }});
  }

  size_t bytes() { return encoded.buffer().size() + deferred_bytes; }

  rdb::Writer encoded{rdb::Writer::Strings::kPlain};
  std::vector<Deferred> deferred;
  std::vector<std::pair<int, Entry::Ptr>> sealable;  // With their databases.
  size_t deferred_bytes = 0;
};

// Turns bytes into the frames of a file. The first failure is kept, and ends the writing.
class FrameWriter final : public rdb::Writer::Sink {
 public:
  FrameWriter(Folder& folder, uint64_t log_offset, const std::atomic<bool>& cancelled)
      : cancelled_(cancelled) {
    Result<std::unique_ptr<File>> file = folder.create(std::string(kUnfinishedSnapshot));
    if (file.ok()) file_ = std::move(*file);
    status_ = std::move(file).status();
    append(FileHeader{.log_offset = log_offset}.encode(kSnapshotMagic));
  }

  bool ok() const { return status_.ok(); }

  void fail_if_not(Status outcome) {
    if (ok()) status_ = std::move(outcome);
  }

  void begin(Frame::Kind kind) { kind_ = kind; }

  void take_piece(std::string_view piece) override {
    while (!piece.empty() && ok()) {
      const std::string_view content = piece.substr(0, Frame::kMaxSize);
      append(Frame::encode(std::exchange(kind_, Frame::Kind::kContinuation), content, size_));
      piece.remove_prefix(content.size());
    }
  }

  Result<uint64_t> finish() {
    append(Frame::encode(Frame::Kind::kEnd, {}, size_));
    TRY(std::move(status_));
    TRY(file_->sync());
    return size_;
  }

 private:
  void append(std::string_view bytes) {
    // One long sync at the end would hold up the log's.
    constexpr uint64_t kSyncEvery = 32 << 20;
    if (ok() && cancelled_) status_ = Error{"it was cancelled"};
    if (ok()) status_ = file_->write_at(size_, bytes);
    if (ok() && size_ / kSyncEvery != (size_ + bytes.size()) / kSyncEvery) status_ = file_->sync();
    size_ += bytes.size();
  }

  const std::atomic<bool>& cancelled_;
  std::unique_ptr<File> file_;
  Status status_;
  uint64_t size_ = 0;
  Frame::Kind kind_ = Frame::Kind::kEntries;
};

}  // namespace

class SnapshotWriter::Job final : private SnapshotSink {
 public:
  Job(Folder& folder, Keyspace& keyspace, uint64_t log_offset, std::vector<std::string> libraries,
      sealed::Store* store)
      : folder_(folder),
        store_(store),
        keyspace_(keyspace),
        log_offset_(log_offset),
        libraries_(std::move(libraries)),
        walk_(keyspace, *this) {}

  Result<uint64_t> write(FunctionRef<void()> before_install) {
    const uint64_t size = TRY(write_draft());
    before_install();
    Status installed = install_snapshot(folder_, std::string(kUnfinishedSnapshot), log_offset_);
    if (store_ != nullptr) store_->note_snapshot(std::move(files_), installed.ok());
    TRY(std::move(installed));
    return size;
  }

  Result<uint64_t> write_as(const std::string& name) {
    const uint64_t size = TRY(write_draft());
    TRY(folder_.rename(std::string(kUnfinishedSnapshot), name));
    return size;
  }

  void cancel() { cancelled_ = true; }

  size_t pending_bytes() const { return pending_bytes_.load(std::memory_order_relaxed); }

 private:
  Result<uint64_t> write_draft() {
    Result<uint64_t> size = write_frames();
    if (!size.ok()) std::ignore = folder_.remove(std::string(kUnfinishedSnapshot));
    return size;
  }

  Result<uint64_t> write_frames() {
    walker_ = std::this_thread::get_id();
    FrameWriter out(folder_, log_offset_, cancelled_);
    std::string counts;
    for (const uint64_t count : walk_.key_counts()) append_varint(counts, count);
    out.begin(Frame::Kind::kKeyCounts);
    out.take_piece(counts);
    for (const std::string& source : libraries_) {
      out.begin(Frame::Kind::kLibrary);
      out.take_piece(source);
    }

    // The walk must finish even after a failure, because it also moves every entry to the new
    // epoch.
    Locks locks(keyspace_);
    std::optional<sealed::Pass> pass;
    if (store_ != nullptr) pass.emplace(*store_, keyspace_, sealed::Pass::Purpose::kSnapshot);
    for (bool more = true; more;) {
      more = walk_.step(locks);
      if (more && walked_.bytes() < kBatchBytes && pending_bytes() < kBatchBytes) continue;
      write_batch(out, std::exchange(walked_, {}), pass);
      write_batch(out, take_handed_over(), pass);
      failed_ = !out.ok();
    }
    if (pass) {
      out.fail_if_not(pass->finish());
      out.begin(Frame::Kind::kSealedFiles);
      if (out.ok()) out.take_piece(sealed::list_files(pass->files()));
      for (const auto& [number, held] : pass->files()) files_.push_back(held);
    }
    return out.finish();
  }

  Batch take_handed_over() {
    const std::lock_guard lock(mutex_);
    pending_bytes_ = 0;
    return std::exchange(handed_over_, {});
  }

  static void write_batch(FrameWriter& out, Batch batch, std::optional<sealed::Pass>& pass) {
    out.begin(Frame::Kind::kEntries);
    out.take_piece(batch.encoded.buffer());
    write_each(out, Frame::Kind::kEntries, batch.deferred,
               [](rdb::Writer& writer, Batch::Deferred& value) {
                 write_key(writer, value.database, value.key, value.deadline);
                 std::exchange(value.write_value, nullptr)(writer);
                 return Status();
               });
    write_each(out, pass ? Frame::Kind::kSealedEntries : Frame::Kind::kEntries, batch.sealable,
               [&](rdb::Writer& writer, std::pair<int, Entry::Ptr>& value) -> Status {
                 auto& [database, entry] = value;
                 write_key(writer, database, entry->key(), entry->deadline());
                 if (!pass) return write_whole(writer, *std::exchange(entry, nullptr));
                 const std::shared_ptr<const Entry> sealed = pass->add(database, std::move(entry));
                 if (sealed == nullptr) return pass->finish();
                 sealed::write_references(writer, *sealed);
                 return {};
               });
  }

  // `write` frees each value as it goes.
  template <typename T>
  static void write_each(FrameWriter& out, Frame::Kind kind, std::vector<T>& values,
                         const auto& write) {
    rdb::Writer writer(rdb::Writer::Strings::kPlain, &out);
    out.begin(kind);
    for (T& value : values) {
      if (!out.ok()) return;
      out.fail_if_not(write(writer, value));
      if (writer.buffer().size() < kBatchBytes) continue;
      out.take_piece(std::exchange(writer.buffer(), {}));
      out.begin(kind);
    }
    out.take_piece(writer.buffer());
  }

  static Status write_whole(rdb::Writer& writer, const Entry& entry) {
    const auto write = [&] { return rdb::write_value(writer, entry), Status(); };
    const Status read = entry.sealed_bytes() != 0 ? read_sealed(write) : write();
    return read.ok() ? Status()
                     : fail("{}, which affects the key {}", read.message(), quote(entry.key()));
  }

  void copy(int database, const Entry& entry) override { receive(database, entry); }
  void adopt(int database, Entry::Ptr entry) override { receive(database, std::move(entry)); }

  template <typename AnyEntry>
  void receive(int database, AnyEntry&& entry) {
    if (failed_) return;
    if (std::this_thread::get_id() == walker_)
      return walked_.add(database, std::forward<AnyEntry>(entry));
    const std::lock_guard lock(mutex_);
    handed_over_.add(database, std::forward<AnyEntry>(entry));
    pending_bytes_ = handed_over_.bytes();
  }

  Folder& folder_;
  sealed::Store* const store_;
  std::vector<sealed::Store::Hold> files_;  // Those that the draft refers to.
  Keyspace& keyspace_;
  const uint64_t log_offset_;
  const std::vector<std::string> libraries_;
  SnapshotWalk walk_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> failed_ = false;
  std::atomic<size_t> pending_bytes_ = 0;
  std::atomic<std::thread::id> walker_;
  Batch walked_;  // Used only by the walking thread.

  std::mutex mutex_;  // Guards the next.
  Batch handed_over_;
};

SnapshotWriter::SnapshotWriter(Folder& folder, Keyspace& keyspace, uint64_t log_offset,
                               std::vector<std::string> libraries, sealed::Store* store)
    : job_(std::make_unique<Job>(folder, keyspace, log_offset, std::move(libraries), store)) {}
SnapshotWriter::~SnapshotWriter() = default;

Result<uint64_t> SnapshotWriter::write(FunctionRef<void()> before_install) {
  return job_->write(before_install);
}
Result<uint64_t> SnapshotWriter::write_as(const std::string& name) { return job_->write_as(name); }
void SnapshotWriter::cancel() { job_->cancel(); }
size_t SnapshotWriter::pending_bytes() const { return job_->pending_bytes(); }

}  // namespace roarkv
