#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/base/text.h"
#include "persistence/rdb/target.h"

// Redis's packed sequences (listpack, ziplist, zipmap and intset), each of which RDB holds as one
// string.
namespace roarkv::rdb {

// An integer, or a view of a string in the packed bytes.
class Element {
 public:
  explicit Element(std::string_view text) : text_(text) {}
  explicit Element(int64_t value) : value_(value), digits_(value) {}

  // Valid while this element and the packed bytes are.
  std::string_view text() const { return digits_ ? digits_->view() : text_; }

  // Fails for a string that does not spell an integer.
  Result<int64_t> integer() const;

 private:
  std::string_view text_;
  int64_t value_ = 0;
  std::optional<IntegerText> digits_;
};

using Elements = std::vector<Element>;

// Each validates the whole structure. Only an intset is known to hold no element twice.
Result<Elements> parse_listpack(std::string_view bytes);
Result<Elements> parse_ziplist(std::string_view bytes);
Result<Elements> parse_zipmap(std::string_view bytes);
Result<Elements> parse_intset(std::string_view bytes);

// The whole must stay below 4 GB.
class ListpackBuilder {
 public:
  explicit ListpackBuilder(Target target) : target_(target) {}

  void add(std::string_view text);  // As an integer if it spells one.
  void add(int64_t value);

  size_t size() const { return bytes_.size() + 1; }  // In bytes.

  // Whether an element has one of the sizes that the targets encode differently.
  bool depends_on_target() const { return depends_on_target_; }

  std::string finish() &&;

 private:
  static constexpr size_t kHeaderSize = 6;

  void end_element(size_t start);

  Target target_;
  bool depends_on_target_ = false;
  std::string bytes_ = std::string(kHeaderSize, '\0');
  size_t count_ = 0;
};

}  // namespace roarkv::rdb
