#include "tools/client/load/column_types.h"

#include <algorithm>
#include <functional>

namespace roarkv::client {
namespace {

using Kind = tables::Column::Kind;

class TypeChooser {
 public:
  TypeChooser(const LoadOptions& options, size_t position, std::span<SurveyedFile> files,
              const TableTags& tags)
      : option_(options.values[position]),
        is_exact_(options.is_exact),
        position_(position),
        files_(files),
        tags_(tags) {}

  Result<ColumnType> choose(const tables::Declaration* existing) {
    tables::Declaration declared{option_.name};
    const bool is_inferred = existing == nullptr && !option_.kind;
    if (is_inferred && !any_file([](const ValueProfile& values) { return !values.empty(); }))
      return ColumnType{.note = "left out, as it has no values"};
    if (existing != nullptr) {
      declared = *existing;
    } else {
      declared.kind = option_.kind ? *option_.kind : TRY(infer_kind());
    }
    if (declared.is_number()) {
      const int places = TRY(settle_numbers());
      if (is_inferred && places != 0) declared.kind = Kind::kDecimal;
      if (existing == nullptr && declared.kind == Kind::kDecimal)
        declared.places = option_.places.value_or(places);
    } else if (!is_exact_) {
      TRY(settle_fractions(existing != nullptr));
    }
    for (SurveyedFile& file : files_) TRY(file.blame(profile(file).check(declared)));
    return ColumnType{declared, existing == nullptr, note_};
  }

 private:
  ValueProfile& profile(SurveyedFile& file) const { return file.values[position_]; }
  bool any_file(const auto& test) const {
    return std::ranges::any_of(
        files_, [&](SurveyedFile& file) { return std::invoke(test, profile(file)); });
  }

  Result<Kind> infer_kind() {
    if (any_file(&ValueProfile::has_lists)) return Kind::kTags;
    if (!any_file(&ValueProfile::has_numbers)) return Kind::kTag;
    for (SurveyedFile& file : files_) {
      const Sighting& reason = profile(file).reason_for_tag();
      if (!reason) continue;
      TRY(file.blame(profile(file).check_is_no_slip()));
      note_ = fmt::format("not a number, because of {} in {}, line {}", reason.text, file.name,
                          reason.line);
      return Kind::kTag;
    }
    return Kind::kInt;
  }

  // The mark that a file's columns of numbers agree on.
  static std::optional<DecimalMark> common_mark(const SurveyedFile& file) {
    std::optional<DecimalMark> common;
    for (const ValueProfile& values : file.values) {
      const std::optional<DecimalMark> mark = values.own_mark();
      if (!mark || values.reason_for_tag()) continue;
      if (common.value_or(*mark) != *mark) return std::nullopt;
      common = mark;
    }
    return common;
  }

  Result<int> settle_numbers() {
    int places = 0;
    for (SurveyedFile& file : files_) {
      const Result<int> needed = profile(file).settle_numbers(common_mark(file), file.dialect);
      TRY(file.blame(needed.status()));
      places = std::max(places, *needed);
      if (const Sighting& gap = profile(file).labels().placeholder)
        note_ = gap.text + " is read as no value";
    }
    return places;
  }

  // The tag 12.0 is 12 among whole numbers, and stays beside 12.1. All the files decide that
  // together, and with what the table has, so that one tag does not become two.
  Status settle_fractions(bool exists) {
    const SurveyedFile* first = nullptr;
    std::vector<std::string> as_written;
    std::vector<std::string> as_whole;
    for (SurveyedFile& file : files_) {
      for (const std::string& tag : profile(file).labels().some_with_fraction) {
        if (first == nullptr) first = &file;
        if (as_written.size() == kMostProbed || std::ranges::count(as_written, tag) != 0) continue;
        as_written.push_back(tag);
        as_whole.emplace_back(whole_number_in(tag));
      }
    }
    if (first == nullptr || (exists && TRY(tags_.has_any(option_, as_written)))) return {};
    const Sighting& example = first->values[position_].labels().with_fraction;
    if (any_file(
            [](const ValueProfile& values) { return static_cast<bool>(values.labels().other); })) {
      if (!exists || tags_.are_partly_of_this_load || !TRY(tags_.has_any(option_, as_whole)))
        return {};
      return first->blame(
          example.fault("ends in .0, and the table has such tags of {} without it. Mend the file, "
                        "or give --exact to keep both spellings",
                        option_.name));
    }
    for (SurveyedFile& file : files_) profile(file).drop_fractions();
    note_ += fmt::format("{}{} is read without its .0, which --exact keeps",
                         note_.empty() ? "" : "; ", example.text);
    return {};
  }

  static constexpr size_t kMostProbed = 200;

  const ValueOption& option_;
  const bool is_exact_;
  const size_t position_;
  const std::span<SurveyedFile> files_;
  const TableTags& tags_;
  std::string note_;
};

}  // namespace

Status check_options_fit(const LoadOptions& options, const Schema& table) {
  if (options.has_int_ids.value_or(table.has_int_ids) != table.has_int_ids)
    return fail("the table has IDS {}, which cannot be changed",
                table.has_int_ids ? "INT" : "TEXT");
  for (const ValueOption& value : options.values) {
    if (table.find(value.name, !value.is_field) != nullptr) {
      return fail("{0} is a {1} of the table. Give --{1} {0}, or another name as NAME={0}",
                  value.name, value.is_field ? "property" : "field");
    }
    const tables::Declaration* existing = table.find(value.name, value.is_field);
    if (existing != nullptr && (value.kind.value_or(existing->kind) != existing->kind ||
                                value.places.value_or(existing->places) != existing->places))
      return fail("{} is {} in the table, which cannot be changed", value.name,
                  existing->type_name());
  }
  return {};
}

Result<std::vector<ColumnType>> choose_types(const LoadOptions& options, const Schema& table,
                                             std::span<SurveyedFile> files, const TableTags& tags) {
  std::vector<ColumnType> types;
  for (const ValueOption& value : options.values) {
    ColumnType type = TRY(TypeChooser(options, types.size(), files, tags)
                              .choose(table.find(value.name, value.is_field)));
    types.push_back(std::move(type));
  }
  return types;
}

}  // namespace roarkv::client
