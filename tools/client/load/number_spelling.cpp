#include "tools/client/load/number_spelling.h"

#include <arpa/inet.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/table/limits.h"
#include "tools/client/load/line_reader.h"

namespace roarkv::client {
namespace {

using tables::kMaxPlaces;
using tables::Wide;

constexpr int kMostDigits = 36;

constexpr Wide power_of_ten(int exponent) {
  Wide power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

// Each returns what it has removed.
std::string_view take_prefix(std::string_view& text, std::initializer_list<std::string_view> any) {
  for (const std::string_view prefix : any) {
    if (!text.empty() && text[0] == prefix[0] && text.starts_with(prefix))
      return text.remove_prefix(prefix.size()), prefix;
  }
  return {};
}

std::string_view take_suffix(std::string_view& text, std::initializer_list<std::string_view> any) {
  for (const std::string_view suffix : any) {
    if (text.ends_with(suffix)) return text.remove_suffix(suffix.size()), suffix;
  }
  return {};
}

class NumberReader {
 public:
  NumberReader(std::string_view text, DecimalMark mark)
      : rest_(text), is_point_(mark == DecimalMark::kPoint) {}

  std::optional<SpelledNumber> read() {
    constexpr int kDigitsOfPhone = 7;
    if (!rest_.empty() && (!is_digit(rest_.front()) || !is_digit(rest_.back()))) take_decoration();
    const bool starts_with_zero = rest_.starts_with('0');
    if (!read_whole_part()) return std::nullopt;
    const int whole_digits = count_;
    const bool has_mark = !take_prefix(rest_, {is_point_ ? "." : ","}).empty();
    int places = has_mark ? read_digits() : 0;
    if (count_ == 0 || count_ > kMostDigits || (has_mark && places == 0)) return std::nullopt;
    number_.is_code = (starts_with_zero && whole_digits > 1) ||
                      (sign_ == "+" && !has_mark && count_ >= kDigitsOfPhone);
    number_.written_places = places > 1 ? places : 0;
    if (!rest_.empty()) {
      const std::optional<int> exponent = read_exponent(has_mark);
      if (!exponent) return std::nullopt;
      places -= *exponent;
      number_.written_places = 0;
    }
    scale(places);
    return number_;
  }

 private:
  void take_decoration() {
    const std::initializer_list<std::string_view> signs = {"-", "+", "\u2212"};
    const std::initializer_list<std::string_view> currencies = {"$", "€", "£", "¥", "₹"};
    if (rest_.starts_with('(') && rest_.ends_with(')')) {
      rest_ = rest_.substr(1, rest_.size() - 2);
      sign_ = "-";
    }
    if (sign_.empty()) sign_ = take_prefix(rest_, signs);
    number_.currency = take_prefix(rest_, currencies);
    if (number_.currency.empty()) number_.currency = take_suffix(rest_, currencies);
    if (!number_.currency.empty()) rest_ = trimmed(rest_);
    if (sign_.empty()) sign_ = take_prefix(rest_, signs);
    if (sign_.empty()) sign_ = take_suffix(rest_, {"-"});
  }

  int read_digits() {
    const int before = count_;
    for (; !rest_.empty() && is_digit(rest_[0]); rest_.remove_prefix(1)) {
      if (++count_ <= kMostDigits) digits_ = digits_ * 10 + (rest_[0] - '0');
    }
    return count_ - before;
  }

  bool read_whole_part() {
    const bool may_have_groups = !rest_.starts_with('0');
    const int first_group = read_digits();
    if (!may_have_groups || first_group == 0 || first_group > 3 || rest_.empty()) return true;
    const std::string_view separator =
        take_prefix(rest_, {is_point_ ? "," : ".", " ", "\u00a0", "\u202f", "'", "\u2019"});
    if (separator.empty()) return true;
    do {
      if (read_digits() != 3) return false;
    } while (!take_prefix(rest_, {separator}).empty());
    return true;
  }

  // 12E3 is more likely a code, so an exponent needs a sign or a fraction before it.
  std::optional<int> read_exponent(bool has_fraction) {
    if (take_prefix(rest_, {"e", "E"}).empty()) return std::nullopt;
    const std::string_view sign = take_prefix(rest_, {"+", "-"});
    const std::optional<uint16_t> size = parse_decimal<uint16_t>(rest_);
    if (!size || (sign.empty() && !has_fraction)) return std::nullopt;
    return sign == "-" ? -*size : *size;
  }

  // A binary float can show 19.99 as 19.989999999999998. Its last digits are noise if the three or
  // more before them are all 0 or all 9.
  void drop_noise(int& places) {
    constexpr int kTrueDigits = 15;
    constexpr int kDigitsOfFloat = 17;
    const int significant = static_cast<int>(fmt::formatted_size("{}", digits_));
    if (significant <= kTrueDigits || significant > kDigitsOfFloat) return;
    const Wide unit = power_of_ten(significant - kTrueDigits);
    const Wide rounded = (digits_ + unit / 2) / unit;
    if (rounded % 1000 != 0) return;
    digits_ = rounded;
    places -= significant - kTrueDigits;
  }

  void scale(int places) {
    constexpr Wide kBeyondRange = power_of_ten(30);
    if (places > kMaxPlaces) drop_noise(places);
    if (digits_ == 0) places = 0;
    for (; places > 0 && remainder_of_ten() == 0; --places) digits_ /= 10;
    number_.places = std::max(places, 0);
    if (number_.written_places > kMaxPlaces) number_.written_places = 0;
    for (; places < kMaxPlaces && digits_ < kBeyondRange; ++places) digits_ *= 10;
    number_.billionths = sign_.empty() || sign_ == "+" ? digits_ : -digits_;
  }

  // Dividing 128 bits is slow, and seldom needed.
  int remainder_of_ten() const {
    return static_cast<int>(digits_ <= UINT64_MAX ? static_cast<uint64_t>(digits_) % 10
                                                  : digits_ % 10);
  }

  std::string_view rest_;
  const bool is_point_;
  std::string_view sign_;
  Wide digits_ = 0;
  int count_ = 0;
  SpelledNumber number_;
};

}  // namespace

std::optional<SpelledNumber> SpelledNumber::read(std::string_view text, DecimalMark mark) {
  return NumberReader(text, mark).read();
}

Wide SpelledNumber::in_places(int count) const {
  return billionths / power_of_ten(kMaxPlaces - count);
}

std::string_view whole_number_in(std::string_view text) {
  if (text.size() > 2 && text.back() == '0' && (text.end()[-2] == '.' || text.end()[-2] == ','))
    text.remove_suffix(2);
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  return !digits.empty() && std::ranges::all_of(digits, is_digit) ? text : std::string_view();
}

bool is_shortened(std::string_view text) {
  constexpr size_t kExponentSize = 4;
  if (text.size() <= kExponentSize || text.end()[-3] != '+' || to_lower(text.end()[-4]) != 'e')
    return false;
  return parse_decimal<uint8_t>(text.substr(text.size() - 2)) &&
         text.find_first_not_of("0123456789.,") == text.size() - kExponentSize;
}

bool is_ip_address(std::string_view text) {
  in_addr address = {};
  return std::ranges::count(text, '.') == 3 &&
         inet_pton(AF_INET, std::string(text).c_str(), &address) == 1;
}

bool is_formula_error(std::string_view text) {
  return text.starts_with('#') && (text.ends_with('!') || text.ends_with('?'));
}

bool is_placeholder(std::string_view text) {
  constexpr std::string_view kWords[] = {"NA",   "N/A",  "#N/A", "<NA>", "NaN",
                                         "NULL", "None", "\\N",  "-"};
  return text.size() <= 4 && std::ranges::any_of(kWords, [text](std::string_view word) {
           return equals_ignoring_case(text, word);
         });
}

}  // namespace roarkv::client
