#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/function_ref.h"

// Sealed data lies in immutable, mapped files instead of the heap. Values point into those files,
// and are read in place. This is the values' side of that; persistence/sealed has the files.
namespace roarkv {

class SealedFile;

// Some bytes of a sealed file. It owns nothing.
struct Extent {
  bool operator==(const Extent&) const = default;
  auto operator<=>(const Extent& other) const {
    return std::tie(slot, offset, size) <=> std::tie(other.slot, other.offset, other.size);
  }

  inline SealedFile& file() const;

  // The bytes, checked against their checksum. This throws a SealedFault rather than return
  // damaged ones, or wait for the disk on a thread that may not.
  const char* read() const;

  uint32_t offset = 0;
  uint32_t size = 0;
  uint16_t slot = 0;  // The file's, in this process.
};

using Extents = std::vector<Extent>;

// An extent that keeps its file in use. By default it is empty.
class SealedBytes {
 public:
  SealedBytes() = default;
  inline explicit SealedBytes(Extent extent);
  SealedBytes(const SealedBytes& other) : SealedBytes(other.extent_) {}
  SealedBytes(SealedBytes&& other) noexcept : extent_(std::exchange(other.extent_, {})) {}
  SealedBytes& operator=(SealedBytes other) noexcept {
    std::swap(extent_, other.extent_);
    return *this;
  }
  inline ~SealedBytes();

  bool empty() const { return extent_.size == 0; }
  const Extent& operator*() const { return extent_; }
  const Extent* operator->() const { return &extent_; }

 private:
  Extent extent_;
};

// Why sealed data could not be read. This is the one exception in roarkv: any kernel may come upon
// such data, and whoever began the work deals with it, as ServerCall::run_handler() does.
struct SealedFault {
  std::string damage;                // Names the file. Empty if the data is only not in memory.
  std::vector<SealedBytes> extents;  // What was to be read.
  bool is_mid_change = false;        // A value has been left half changed.
};

// Thread-safe. Its owner may destroy it once no bytes are in use.
class SealedFile {
 public:
  static constexpr size_t kMostFiles = 1 << 15;  // At a time, in one process.

  SealedFile(const SealedFile&) = delete;
  virtual ~SealedFile() = default;

  static SealedFile& at(uint16_t slot) { return *slots_[slot].load(std::memory_order_relaxed); }

  uint64_t number() const { return number_; }  // As in its name.
  uint16_t slot() const { return slot_; }

  // An extent counts once for each copy of it.
  int64_t bytes_in_use() const { return bytes_in_use_.load(std::memory_order_acquire); }
  void retain(uint32_t bytes) { bytes_in_use_.fetch_add(bytes, std::memory_order_relaxed); }
  void release(uint32_t bytes) { bytes_in_use_.fetch_sub(bytes, std::memory_order_release); }

  // Where those bytes are mapped. They may only be prefetched.
  virtual const char* address(uint32_t offset) const = 0;

  // Null if that would have to wait for the disk, and may not. Throws for damage.
  virtual const char* read(Extent extent, bool may_wait) = 0;

  // Has another thread run a task that waits for the disk.
  virtual void run_later(std::function<void()> task) = 0;

  // Has the system begin to read those bytes, or as many of them as the file has.
  virtual void start_reading(uint32_t offset, uint32_t size) = 0;

  // Fails if a file that has been read from since that time may have changed under its reader.
  static Status confirm_reads_since(int64_t time);

 protected:
  explicit SealedFile(uint64_t number) : number_(number) {}

  // A subclass calls these when it is whole, and before it is destroyed. False if none is free.
  [[nodiscard]] bool take_slot();
  void leave_slot();

  virtual Status confirm_own_reads_since(int64_t time) = 0;

 private:
  static inline std::atomic<SealedFile*> slots_[kMostFiles];

  const uint64_t number_;
  uint16_t slot_ = 0;
  std::atomic<int64_t> bytes_in_use_ = 0;
};

SealedFile& Extent::file() const { return SealedFile::at(slot); }

SealedBytes::SealedBytes(Extent extent) : extent_(extent) {
  if (!empty()) extent.file().retain(extent.size);
}

SealedBytes::~SealedBytes() {
  if (!empty()) extent_.file().release(extent_.size);
}

// The terms on which this thread reads sealed data, for as long as the object lives. A file is
// checked for changes once in that time, so it should cover one batch of requests or one task.
class SealedReads {
 public:
  enum class Wait : bool { kForNothing, kForDisk };

  explicit SealedReads(Wait wait) : outer_(std::exchange(terms_, {.wait = wait})) {}
  SealedReads(const SealedReads&) = delete;
  ~SealedReads() { terms_ = outer_; }

  static int64_t now();    // In nanoseconds of a steady clock.
  static int64_t began();  // The time of the first call in this scope.

  // While a value is being changed in place, its change cannot be given up, and so reads wait.
  static void set_changing(bool on) { terms_.is_changing = on; }

  // A read has hit a hole in that file, and was given zeros. This is for a signal handler.
  static void note_hole(uint16_t slot) {
    files_with_holes_ |= bit_of(slot);
    ++holes_;
  }

  // Whether this thread may have been given such zeros since its last call. Only the first reader
  // of a page gets the signal, so any thread's hole in a file that this one has read counts.
  static bool take_hole() {
    return terms_.files_read != 0 &&
           (std::exchange(terms_.files_read, 0) & files_with_holes_) != 0 &&
           terms_.holes_before != holes_;
  }

 private:
  friend struct Extent;
  friend void fetch(std::span<const Extent> extents);

  struct Terms {
    int64_t began;
    Wait wait;
    bool is_changing;
    uint64_t files_read;    // Since the last take_hole().
    uint64_t holes_before;  // What `holes_` was at the first of those reads.
  };

  // A set of files is one word, so every 64th file shares a bit.
  static constexpr uint64_t bit_of(uint16_t slot) { return uint64_t{1} << slot % 64; }

  static inline constinit thread_local Terms terms_{0, Wait::kForDisk, false, 0, 0};
  static inline constinit std::atomic<uint64_t> files_with_holes_ = 0;  // Ever.
  static inline constinit std::atomic<uint64_t> holes_ = 0;

  Terms outer_;
};

// A writer calls this before it changes anything, with all that it will read. Any SealedFault is
// then thrown here.
void fetch(std::span<const Extent> extents);

// Waits for all the extents at once. Damage is left for their next reader to find.
void load_all(std::span<const SealedBytes> extents);

// Loads what a fault has missed on another thread, and then calls `done`. If that is one extent,
// `margin` bytes around it are loaded too.
void load_later(SealedFault fault, uint32_t margin, std::function<void()> done);

// Work that takes a little from many places would wait for those one after another. While this
// object lives, its thread first starts reading all that `list_needs` gives. That is called only
// when a read is about to wait for the disk, so it costs nothing while the data is cached.
class ReadAhead {
 public:
  explicit ReadAhead(std::function<Extents()> list_needs)
      : list_needs_(std::move(list_needs)), outer_(std::exchange(innermost_, this)) {}
  ReadAhead(const ReadAhead&) = delete;
  ~ReadAhead() { innermost_ = outer_; }

  static void before_wait();

 private:
  static inline constinit thread_local ReadAhead* innermost_ = nullptr;

  std::function<Extents()> list_needs_;
  ReadAhead* outer_;
};

// Runs work that may wait for the disk, and turns damage into a failure.
Status read_sealed(FunctionRef<Status()> work);

// Decides where each part of a value is to lie. A value's sealed() shows it every part.
class Sealer {
 public:
  virtual ~Sealer() = default;

  // Each returns the part's new place, or nothing to leave it as it is.
  virtual std::optional<Extent> seal(std::string_view bytes_in_memory) = 0;
  virtual std::optional<Extent> move(Extent sealed) = 0;

  // Whether sealed parts are read, and written again without the values of dropped properties.
  virtual bool purges() const { return true; }
};

// A Sealer that only looks at the parts that are sealed.
template <typename Visit>
class ExtentVisitor final : public Sealer {
 public:
  explicit ExtentVisitor(Visit visit) : visit_(std::move(visit)) {}

  std::optional<Extent> seal(std::string_view /*bytes_in_memory*/) override { return std::nullopt; }
  std::optional<Extent> move(Extent sealed) override { return visit_(sealed), std::nullopt; }

 private:
  Visit visit_;
};

// An extent as a snapshot has it, without its size. A reader is given the snapshot's files.
void append_extent(std::string& out, Extent extent);
using ExtentReader = FunctionRef<Result<Extent>(ByteReader& in, uint32_t size)>;

}  // namespace roarkv
