#pragma once

#include <cstddef>
#include <cstdint>

// The limits that docs/tables.md states. Logs hold commands that were within them, so each may be
// raised but never lowered.
namespace roarkv::tables {

constexpr size_t kMaxIdSize = 1024;
constexpr size_t kMaxTagSize = 1024;
constexpr size_t kMaxNameSize = 256;  // Of a field, a property or an event.
constexpr int kMaxPlaces = 9;

constexpr size_t kMaxFields = 1024;
constexpr size_t kMaxProperties = 256;
constexpr size_t kMaxDeclarations = 65536;  // Of fields and properties, counting dropped ones.
constexpr size_t kMaxEventNames = 10'000;
constexpr uint64_t kMaxRows = 4'000'000'000;  // Also the distinct values of one tag.
constexpr int64_t kMaxKeptDays = 100'000;

constexpr size_t kMaxBatchValues = 65'535;  // Its lines times its columns, and each of its TAGS.
constexpr size_t kMaxLoadRecords = 10'000;  // A replay must forget the same ones, so this stays.

constexpr size_t kMaxPeriods = 10'000;  // In one question.
constexpr size_t kMaxFilterTerms = 100'000;
constexpr size_t kMaxSteps = 32;
constexpr size_t kMaxGroupings = 8;
constexpr size_t kMaxMeasures = 64;
constexpr int64_t kMaxRollingDays = 1000;
constexpr int64_t kMaxRetentionPeriods = 1000;
constexpr size_t kMaxGroups = 1 << 30;

}  // namespace roarkv::tables
