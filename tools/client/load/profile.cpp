#include "tools/client/load/profile.h"

#include <algorithm>

#include <boost/json/parse.hpp>

#include "core/base/text.h"
#include "core/table/batch.h"
#include "core/table/limits.h"

namespace roarkv::client {
namespace {

using enum DecimalMark;
using Kind = tables::Column::Kind;
using tables::kMaxPlaces;
using tables::kMaxTagSize;

static_assert(tables::kMaxIdSize == kMaxTagSize);

constexpr size_t kMostSamples = 100;

bool looks_like_list(std::string_view text) { return text.starts_with('[') && text.ends_with(']'); }

// A JSON array of texts or whole numbers.
std::optional<std::vector<std::string>> read_list(std::string_view text) {
  boost::json::parse_options leniency;
  leniency.allow_invalid_utf8 = true;
  boost::system::error_code error;
  const boost::json::value array = boost::json::parse(text, error, {}, leniency);
  if (error) return std::nullopt;
  std::vector<std::string> tags;
  for (const boost::json::value& tag : array.get_array()) {
    if (!tag.is_string() && !tag.is_int64()) return std::nullopt;
    tags.push_back(tag.is_string() ? std::string(tag.get_string())
                                   : std::to_string(tag.get_int64()));
  }
  return tags;
}

Status lost_digits(const Sighting& shortened, std::string_view otherwise) {
  return shortened.fault(
      "looks like a code that a spreadsheet has shortened, and its digits are lost. Save the "
      "column "
      "as text, or give {}",
      otherwise);
}

}  // namespace

void LabelProfile::add(std::string_view text, uint64_t line) {
  if (text.size() > kMaxTagSize) too_long.note(line, text);
  if (is_placeholder(text)) {
    if (text != "NA") nameless.note(line, text);
    return placeholder.note(line, text);
  }
  const std::string_view whole = whole_number_in(text);
  if (whole.empty()) {
    other.note(line, text);
    if (is_shortened(text)) shortened.note(line, text);
    if (is_formula_error(text)) nameless.note(line, text);
  } else if (whole.size() == text.size()) {
    bare.note(line, text);
  } else if (some_with_fraction.size() < kMostSamples) {
    with_fraction.note(line, text);
    some_with_fraction.emplace(text);
  }
}

void IdProfile::add(std::string_view id, uint64_t line) {
  labels_.add(id, line);
  if (are_ints_ && !parse_decimal<uint32_t>(is_exact_ ? id : whole_number_in(id)))
    not_int_.note(line, id);
}

Status IdProfile::check() const {
  if (labels_.too_long)
    return labels_.too_long.fault("is too long: an id has up to {} bytes", tables::kMaxIdSize);
  if (!is_exact_) {
    if (labels_.shortened) return lost_digits(labels_.shortened, "--exact to take it as the id");
    const Sighting& gap = labels_.other ? labels_.nameless : labels_.placeholder;
    if (gap)
      return gap.fault(
          "may stand for a missing id. Give --null {} to skip such lines, or --exact to take it as "
          "an id",
          gap.text);
    if (!are_ints_ && labels_.with_fraction && !labels_.other && labels_.bare) {
      return labels_.with_fraction.fault(
          "may be a whole number, as the id {} on line {} is. Give --id COLUMN:INT to read both as "
          "numbers, or --exact to keep their text",
          labels_.bare.text, labels_.bare.line);
    }
    if (!are_ints_ && labels_.with_fraction && labels_.other) {
      return labels_.with_fraction.fault(
          "may be a whole number, though the id {} on line {} is none. Mend it, or give --exact to "
          "keep its text",
          labels_.other.text, labels_.other.line);
    }
  }
  if (not_int_)
    return not_int_.fault("is no id for a table with IDS INT, which are from 0 to {}", UINT32_MAX);
  return {};
}

void ValueProfile::Reading::add(const SpelledNumber& number, std::string_view text, uint64_t line) {
  written_places = std::max(written_places, number.written_places);
  if (number.places > places) {
    places = number.places;
    finest = {line, shown(text)};
  }
  // Only a number that may not fit needs its place remembered.
  const bool is_large = number.billionths < INT64_MIN || number.billionths > INT64_MAX;
  if (is_large && number.billionths < lowest) {
    lowest = number.billionths;
    at_lowest = {line, shown(text)};
  }
  if (is_large && number.billionths > highest) {
    highest = number.billionths;
    at_highest = {line, shown(text)};
  }
}

void ValueProfile::add(std::string_view text, uint64_t line) {
  if (option_->is_field && !is_tag_ && looks_like_list(text) && add_list(text, line)) return;
  labels_.add(text, line);
  if (!options_->is_exact && is_placeholder(text)) return;
  if (!is_tag_ && add_number(text, line)) return;
  ++texts_;
  text_.note(line, text);
}

bool ValueProfile::add_list(std::string_view text, uint64_t line) {
  const std::optional<std::vector<std::string>> tags = read_list(text);
  if (!tags) return bad_list_.note(line, text), false;
  ++lists_;
  text_.note(line, text);
  labels_.other.note(line, text);
  if (text.size() > kMaxTagSize) long_list_.note(line, text);
  for (const std::string& tag : *tags) {
    if (tag.size() > kMaxTagSize) labels_.too_long.note(line, tag);
  }
  return true;
}

bool ValueProfile::add_number(std::string_view text, uint64_t line) {
  constexpr tables::Wide kLeastShortened = 100'000'000'000;  // Spreadsheets write out smaller ones.
  std::optional<SpelledNumber> numbers[2];
  for (const DecimalMark mark : {kPoint, kComma}) {
    if (options_->decimal.value_or(mark) == mark)
      numbers[static_cast<size_t>(mark)] = SpelledNumber::read(text, mark);
  }
  const auto& [with_point, with_comma] = numbers;
  if (!with_point && !with_comma) return false;
  if (!with_point && is_ip_address(text)) code_.note(line, text);
  const SpelledNumber& any = with_point ? *with_point : *with_comma;
  if (currency_.empty()) currency_ = any.currency;
  if (!any.currency.empty() && any.currency != currency_) return false;

  ++numbers_;
  fractions_ += any.places + any.written_places > 0 ? 1 : 0;
  if (is_shortened(text)) {
    if (any.billionths >= kLeastShortened * kBillion) shortened_.note(line, text);
  } else if (any.is_code || (any.places == 0 && any.billionths > INT64_MAX * kBillion)) {
    code_.note(line, text);
  }
  for (size_t mark = 0; mark < 2; ++mark) {
    if (!numbers[mark]) continue;
    readings_[mark].add(*numbers[mark], text, line);
    const std::optional<SpelledNumber>& rival = numbers[1 - mark];
    if (!rival) readings_[mark].only.note(line, text);
    if (rival && rival->billionths != numbers[mark]->billionths &&
        numbers[mark]->written_places != 0)
      readings_[mark].ambiguous.note(line, text);
  }
  return true;
}

const Sighting& ValueProfile::reason_for_tag() const { return code_ ? code_ : text_; }

Status ValueProfile::check_is_no_slip() const {
  if (code_ || texts_ == 0 || fractions_ == 0 || numbers_ <= texts_) return {};
  return text_.fault(
      "is no number, as most values of {} are. Mend it, skip it with --null, or give {}",
      option_->name, option_->with_type("TAG"));
}

std::optional<DecimalMark> ValueProfile::own_mark() const {
  if (static_cast<bool>(reading(kPoint).only) == static_cast<bool>(reading(kComma).only))
    return std::nullopt;
  return reading(kPoint).only ? kPoint : kComma;
}

Result<int> ValueProfile::settle_numbers(std::optional<DecimalMark> others,
                                         LineReader::Dialect dialect) {
  const Reading& point = reading(kPoint);
  const Reading& comma = reading(kComma);
  if (point.only && comma.only) {
    return comma.only.fault("has another decimal mark than {} on line {}. Mend one, or give {}",
                            point.only.text, point.only.line, option_->with_type("TAG"));
  }
  std::optional<DecimalMark> mark = own_mark();
  if (!mark && dialect != LineReader::Dialect::kJson) mark = others;
  // Programs write 1.234 for a fraction. Only a regional file casts doubt on that.
  const Sighting& doubt = comma.ambiguous || dialect != LineReader::Dialect::kRegional
                              ? comma.ambiguous
                              : point.ambiguous;
  if (!mark && doubt)
    return doubt.fault(
        "could be a fraction or have thousands: give --decimal point or --decimal comma");
  mark_ = mark.value_or(kPoint);
  return std::min(std::max(reading(mark_).places, reading(mark_).written_places), kMaxPlaces);
}

Status ValueProfile::check(const tables::Declaration& declared) const {
  if (declared.is_number()) {
    if (option_->kind) return check_numbers(declared);
    const std::string as_number =
        option_->with_type(declared.kind == Kind::kInt ? "INT" : "DECIMAL") + " for a number";
    if (shortened_) return lost_digits(shortened_, as_number);
    TRY(check_numbers(declared));
    if (!code_) return {};
    return code_.fault(
        "looks like a code, but {} is {} in the table. Give {}, or load it under another name as "
        "NAME={}:TAG",
        declared.name, declared.type_name(), as_number, shown(option_->column));
  }
  if (labels_.shortened && !options_->is_exact)
    return lost_digits(labels_.shortened, "--exact to take it as it is");
  if (declared.kind == Kind::kTags && bad_list_)
    return bad_list_.fault(R"(is no list of tags for {}: expected JSON such as ["a","b"])",
                           declared.name);
  const Sighting& too_long =
      labels_.too_long || declared.kind == Kind::kTags ? labels_.too_long : long_list_;
  if (too_long)
    return too_long.fault("is too long for {}: a tag has up to {} bytes", declared.name,
                          kMaxTagSize);
  return {};
}

Status ValueProfile::check_numbers(const tables::Declaration& declared) const {
  const std::string column = fmt::format("{}, which is {}", declared.name, declared.type_name());
  if (text_)
    return text_.fault("is no number for {}. If it stands for no value, give --null {}", column,
                       text_.text);
  const Reading& numbers = reading(mark_);
  if (numbers.places > declared.places) {
    if (numbers.places > kMaxPlaces) {
      return numbers.finest.fault(
          "has too many decimal places for {}. Nothing is rounded: round the column to at most {} "
          "places",
          column, declared.places);
    }
    return numbers.finest.fault(
        "has too many decimal places for {}. Nothing is rounded, and a table's types cannot be "
        "changed: give {} for a new table, or another name as NAME={}",
        column, option_->with_type(fmt::format("DECIMAL{}", numbers.places)),
        shown(option_->column));
  }
  const auto in_places = [&](tables::Wide billionths) {
    return SpelledNumber{billionths}.in_places(declared.places);
  };
  if (in_places(numbers.lowest) < INT64_MIN)
    return numbers.at_lowest.fault("is too low for {}", column);
  if (in_places(numbers.highest) > INT64_MAX)
    return numbers.at_highest.fault("is too high for {}", column);
  return {};
}

bool ValueProfile::needs_respelling(const tables::Declaration& declared) const {
  return declared.kind != Kind::kTag || drops_fractions_;
}

bool ValueProfile::respell(std::string_view text, const tables::Declaration& declared,
                           std::string& out) const {
  out.clear();
  if (declared.is_number()) {
    const std::optional<SpelledNumber> number = SpelledNumber::read(text, mark_);
    out = tables::format_number(number ? number->in_places(declared.places) : 0, declared.places);
    return number.has_value();
  }
  if (drops_fractions_ && !is_placeholder(text)) text = whole_number_in(text);
  if (declared.kind == Kind::kTag) {
    out = text;
  } else if (!looks_like_list(text)) {
    tables::append_text(out, text);
  } else {
    const std::vector<std::string> tags = read_list(text).value();
    for (const std::string& tag : tags) tables::append_text(out, tag);
  }
  return true;
}

}  // namespace roarkv::client
