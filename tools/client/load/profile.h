#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tools/client/load/line_reader.h"
#include "tools/client/load/number_spelling.h"
#include "tools/client/load/options.h"
#include "tools/client/load/sighting.h"

// What a file's columns hold, in constant memory: enough to choose their types, to check every
// value against those, and then to spell each as the server does.
namespace roarkv::client {

// Texts that name something: ids and tags.
class LabelProfile {
 public:
  void add(std::string_view text, uint64_t line);

  Sighting bare;           // 12
  Sighting with_fraction;  // 12.0, as pandas writes 12 in a column with gaps.
  std::set<std::string, std::less<>> some_with_fraction;
  Sighting placeholder;
  Sighting nameless;  // A placeholder but NA, which is also a name, or a formula's error.
  Sighting other;
  Sighting shortened;  // Also among `other`.
  Sighting too_long;
};

class IdProfile {
 public:
  IdProfile(bool are_ints, bool is_exact) : are_ints_(are_ints), is_exact_(is_exact) {}

  void add(std::string_view id, uint64_t line);
  Status check() const;

  bool needs_respelling() const { return !is_exact_ && labels_.with_fraction; }

 private:
  bool are_ints_;
  bool is_exact_;
  LabelProfile labels_;
  Sighting not_int_;
};

// A field or a property in one file.
class ValueProfile {
 public:
  // With `is_tag`, it spares the work of reading numbers.
  ValueProfile(const LoadOptions& options, const ValueOption& option, bool is_tag)
      : options_(&options), option_(&option), is_tag_(is_tag) {}

  void add(std::string_view text, uint64_t line);

  // --- After the last line.

  bool empty() const { return numbers_ + texts_ + lists_ == 0 && !labels_.placeholder; }
  bool has_lists() const { return lists_ > numbers_ + texts_; }
  bool has_numbers() const { return numbers_ != 0; }

  // A value that keeps the column from being one of numbers, if there is any.
  const Sighting& reason_for_tag() const;
  const LabelProfile& labels() const { return labels_; }

  // Has the tag 12.0 read as 12. All must be whole numbers.
  void drop_fractions() { drops_fractions_ = true; }

  // Fails for what looks like amounts with a slip among them, which should not pass for tags.
  Status check_is_no_slip() const;

  // The decimal mark that its numbers show, if they do.
  std::optional<DecimalMark> own_mark() const;

  // Settles the mark, with that of the file's other columns, and returns the places that it needs.
  Result<int> settle_numbers(std::optional<DecimalMark> others, LineReader::Dialect dialect);

  // Fails unless the server will take every value. Numbers must have been settled.
  Status check(const tables::Declaration& declared) const;

  // Sets `out` to what the server takes for that text. Returns false if it stands for no value.
  bool respell(std::string_view text, const tables::Declaration& declared, std::string& out) const;
  bool needs_respelling(const tables::Declaration& declared) const;

 private:
  // The column's numbers, as they read with one of the marks.
  struct Reading {
    void add(const SpelledNumber& number, std::string_view text, uint64_t line);

    int places = 0;
    int written_places = 0;
    tables::Wide lowest = 0;
    tables::Wide highest = 0;
    Sighting finest, at_lowest, at_highest;
    Sighting only;       // A number that has no other reading.
    Sighting ambiguous;  // One that has this mark, which could also separate thousands.
  };

  const Reading& reading(DecimalMark mark) const { return readings_[static_cast<size_t>(mark)]; }
  bool add_list(std::string_view text, uint64_t line);
  bool add_number(std::string_view text, uint64_t line);
  Status check_numbers(const tables::Declaration& declared) const;

  const LoadOptions* options_;
  const ValueOption* option_;
  bool is_tag_;

  // Each counts a value once in a batch.
  uint64_t numbers_ = 0;
  uint64_t fractions_ = 0;
  uint64_t texts_ = 0;
  uint64_t lists_ = 0;

  LabelProfile labels_;
  Sighting text_, code_, shortened_, bad_list_, long_list_;
  std::string_view currency_;
  Reading readings_[2];
  DecimalMark mark_ = DecimalMark::kPoint;
  bool drops_fractions_ = false;
};

}  // namespace roarkv::client
