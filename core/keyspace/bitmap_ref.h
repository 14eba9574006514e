#pragma once

#include "core/keyspace/entry.h"
#include "core/roaring/bitmap.h"

namespace roarkv {

// Points to the Bitmap of a key of either width. For a short bitmap it owns a copy, which stays
// where it is when this is moved.
class BitmapRef {
 public:
  // A missing key is empty.
  explicit BitmapRef(const Entry* entry)
      : expanded_(entry != nullptr && entry->is_short() ? entry->expanded() : nullptr) {
    if (entry != nullptr) bitmap_ = &(expanded_ != nullptr ? *expanded_ : *entry).bitmap();
  }

  const Bitmap& operator*() const { return *bitmap_; }
  const Bitmap* operator->() const { return bitmap_; }

 private:
  static inline const Bitmap kEmpty;

  Entry::Ptr expanded_;
  const Bitmap* bitmap_ = &kEmpty;
};

}  // namespace roarkv
