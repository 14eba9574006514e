#pragma once

#include "core/base/result.h"
#include "core/base/slim_variant.h"
#include "core/roaring/string_ref.h"
#include "core/types/flat_string.h"
#include "core/types/value.h"

namespace roarkv {

// A string too long to sit beside its key. It is flat, or else a base and a bitmap, as StringRef
// describes. The bitmap takes:
//
//   - all of a sparse string;
//   - what a string gains by being padded with many zeros;
//   - the changes to a base that a clone shares, which later writes move back into the base.
//
// A dense string goes back to being flat in the same way, if it is at most 32 MB. So a write beside
// a clone copies one chunk, and no write converts more than a megabyte. Clones are O(pages), and
// may be used on another thread.
class LargeString {
 public:
  static constexpr Type kType = Type::kString;
  static constexpr bool kSharesOnClone = true;
  static constexpr bool kStaysWhenEmpty = true;

  static constexpr size_t kLongestAlwaysFlat = 16 << 10;
  static constexpr size_t kQuicklyConverted = 1 << 20;
  static constexpr size_t kLongestPiece = 64 << 10;

  LargeString() = default;
  explicit LargeString(std::string_view bytes);  // In whichever form suits them.
  explicit LargeString(FlatString bytes) { form_.emplace(std::move(bytes)); }
  LargeString(size_t size, Bitmap bits);  // The bits must lie within that many bytes.

  // Makes a string from consecutive pieces of at most kLongestPiece, and never holds a sparse one
  // whole.
  static Result<LargeString> assemble(size_t size, FunctionRef<Status(std::span<char>)> read_next);

  LargeString clone() const;

  StringRef view() const {
    const FlatString* flat = form_.get_if<FlatString>();
    return flat != nullptr ? StringRef(flat->view()) : chunked_view();
  }
  bool empty() const { return view().empty(); }
  std::string_view encoding() const { return "raw"; }
  size_t memory_usage() const;

  // Pads it with zeros to at least `size`, the last `to_be_written` of which will not stay zeros.
  void grow(size_t size, size_t to_be_written = 0);

  // These must stay within its size.
  bool set_bit(uint64_t offset, bool value);  // Returns what the bit was.
  void write(size_t offset, std::string_view bytes);

  // For a string of at most kLongestAlwaysFlat.
  std::span<char> edit_bytes() { return form_.get_if<FlatString>()->edit(); }

  // A string is sealed as a bitmap with no base. So only one that is used as bits is sealable: one
  // that has been written to by set_bit(), or has been sparse.
  bool is_sealable() const;
  size_t sealed_bytes() const;
  LargeString sealed(Sealer& sealer) const;
  uint64_t take_sealed(const LargeString& before, const LargeString& after, uint64_t step);

  void fetch_bytes(size_t begin, size_t end) const;  // Does fetch() for a change of those.

  void check_invariants() const;

 private:
  struct Chunked;
  struct Deleter {
    void operator()(Chunked* chunked) const;
  };
  using ChunkedPtr = TaggedPointer<Chunked, 1, Deleter>;

  StringRef chunked_view() const;
  FlatString* writable_flat();
  Chunked& chunked();
  void count_changes(FlatString& flat, size_t changes);
  void settle();

  SlimVariant<FlatString, ChunkedPtr> form_;
};

// Whether chunks would take well under a string's size, judging by a few samples that `read` gives.
bool looks_sparse(size_t size, FunctionRef<void(size_t offset, std::span<char> out)> read);

}  // namespace roarkv
